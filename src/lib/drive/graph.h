/* Building the graph that a drive launches: deliver, and if there is a frame, convert it and run
 * the caller's graph. The caller of each function has entered the context. */
#ifndef GR_GRAPH_H
#define GR_GRAPH_H

#include "drive/feed.h"

/* It starts as zeroes. */
struct gr_graph {
    cu_module module;
    cu_function deliver;
    unsigned blocks;        /* never changes, since the kernel counts its runs by it */
    cu_graph inner;         /* a copy of the caller's, if it can be part of ours */
    cu_executable separate; /* the caller's, if it cannot */
    cu_executable executable;
};

int gr_graph_start(struct gr_graph *graph, const struct gr_gpu *gpu,
                   const struct gpuring_drive_options *options);

/* Replaces the executable, which is NULL after a failure. Queued runs of the old one go on. */
int gr_graph_build(struct gr_graph *graph, const struct gr_gpu *gpu, const struct gr_feed *feed);

void gr_graph_free(struct gr_graph *graph);

#endif
