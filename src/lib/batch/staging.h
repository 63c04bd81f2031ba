/* Bringing the frames of host rings to the GPU. They are uploaded whole, since a kernel that read
 * them across the bus would keep the GPU's processors waiting for as long. */
#ifndef GR_STAGING_H
#define GR_STAGING_H

#include "batch/block.h"
#include "batch/job.h"

/* How many jobs' copies may be queued before the CPU waits for the oldest. */
#define GR_PINNED_BLOCKS 3

struct gr_staged_block {
    struct gr_block block;
    cu_event unused; /* behind the last work that reads it */
};

/* A stream of our own, for work beside the caller's, and an event to link the two. */
struct gr_side_stream {
    cu_stream stream;
    cu_event link;
};

struct gr_staging {
    struct gr_staged_block device, pinned[GR_PINNED_BLOCKS];
    unsigned next_pinned;
};

/* Queues a job's uploads, and points its entries at the results. Whatever it gives, call
 * gr_staging_end() behind the kernel. The caller has entered the context. */
int gr_staging_begin(struct gr_staging *staging, struct gr_job *job, cu_stream stream,
                     struct gr_side_stream side);
int gr_staging_end(struct gr_staging *staging, cu_stream stream);

void gr_staging_free(struct gr_staging *staging);

#endif
