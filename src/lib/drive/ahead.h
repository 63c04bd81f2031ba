/* Acquiring a frame while a run of the graph waits for it in the stream. */
#ifndef GR_AHEAD_H
#define GR_AHEAD_H

#include "drive/runs.h"
#include "member/acquire.h"

/* One such wait. The caller sets the fields from runs to until. */
struct gr_ahead {
    struct gr_acquiring acquiring; /* first, so that it leads back here */
    struct gr_runs *runs;
    cu_executable graph;
    uint64_t kind; /* of the frames that the graph is built for */
    uint32_t generation;
    bool kind_has_size;
    int64_t until;

    bool is_queued;   /* a run was, since no frame was ready */
    bool was_offered; /* the frame was */
    bool has_run;     /* that run is on the frame */
};

/* As gr_acquire(), with a timeout that ends by until. Nothing waits in the stream afterwards. */
int gr_acquire_ahead(struct gr_ahead *ahead, struct gr_consumer *consumer, int64_t timeout_ns,
                     struct gpuring_frame **frame);

#endif
