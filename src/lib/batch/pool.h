/* Batches, and the reuse of their memory. Where there is a GPU, the caller has entered its context.
 */
#ifndef GR_POOL_H
#define GR_POOL_H

#include <pthread.h>

#include "batch/block.h"
#include "cuda/gpu.h"
#include "gpuring_batch.h"

struct gr_batch {
    struct gpuring_batch public; /* first, so that it leads back here */
    struct gpuring_converter *converter;
    struct gr_batch *next; /* while it is idle */
    _Atomic bool lent;
    bool has_tensor;
    struct gr_block tensor, rows;
    /* For a tensor on the GPU. A batch may be given back on a stream that never waited for the
     * kernel, so the next writer waits for both. */
    cu_event written, released;
};

struct gr_pool {
    pthread_mutex_t lock;
    struct gr_batch *idle; /* oldest first, which is the least likely to be still in use */
};

/* Gives a batch with a tensor of some size, or with none. It may be new, and then has no converter.
 */
int gr_pool_take(struct gr_pool *pool, bool on_gpu, bool has_tensor, size_t size,
                 struct gr_batch **result);
void gr_pool_put(struct gr_pool *pool, struct gr_batch *batch);
void gr_pool_free(struct gr_pool *pool);

#endif
