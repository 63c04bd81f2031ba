#include "batch/pool.h"

#include <errno.h>
#include <stdlib.h>

#include "base/error.h"

static void destroy(struct gr_batch *batch)
{
    gr_block_free(&batch->tensor);
    gr_block_free(&batch->rows);
    if (batch->written)
        gr_cu.cuEventDestroy(batch->written);
    if (batch->released)
        gr_cu.cuEventDestroy(batch->released);
    free(batch);
}

/* The first that is large enough, or else one to enlarge. */
static struct gr_batch *take_idle(struct gr_pool *pool, bool has_tensor, size_t size)
{
    struct gr_batch **best = NULL;

    pthread_mutex_lock(&pool->lock);
    for (struct gr_batch **link = &pool->idle; *link; link = &(*link)->next)
        if ((*link)->has_tensor == has_tensor &&
            (!best || ((*best)->tensor.size < size && (*best)->tensor.size < (*link)->tensor.size)))
            best = link;
    struct gr_batch *batch = best ? *best : NULL;
    if (batch)
        *best = batch->next;
    pthread_mutex_unlock(&pool->lock);
    return batch;
}

static int prepare_tensor(struct gr_batch *batch, bool on_gpu, size_t size)
{
    int error = 0;

    batch->tensor.kind = on_gpu ? GR_ON_DEVICE : GR_ON_HEAP;
    if (on_gpu && !batch->written)
        error = GR_CU(cuEventCreate, &batch->written, CU_NO_TIMING);
    if (on_gpu && !error && !batch->released)
        error = GR_CU(cuEventCreate, &batch->released, CU_NO_TIMING);
    return error ? error : gr_block_fit(&batch->tensor, size);
}

int gr_pool_take(struct gr_pool *pool, bool on_gpu, bool has_tensor, size_t size,
                 struct gr_batch **result)
{
    struct gr_batch *batch = take_idle(pool, has_tensor, has_tensor ? size : 0);

    if (!batch)
        batch = calloc(1, sizeof *batch);
    if (!batch)
        return gr_fail(ENOMEM, "out of memory");
    batch->has_tensor = has_tensor;
    int error = has_tensor ? prepare_tensor(batch, on_gpu, size) : 0;
    if (error)
        gr_pool_put(pool, batch);
    else
        *result = batch;
    return error;
}

void gr_pool_put(struct gr_pool *pool, struct gr_batch *batch)
{
    struct gr_batch **link = &pool->idle;

    batch->next = NULL;
    pthread_mutex_lock(&pool->lock);
    while (*link)
        link = &(*link)->next;
    *link = batch;
    pthread_mutex_unlock(&pool->lock);
}

void gr_pool_free(struct gr_pool *pool)
{
    while (pool->idle) {
        struct gr_batch *batch = pool->idle;
        pool->idle = batch->next;
        destroy(batch);
    }
    pthread_mutex_destroy(&pool->lock);
}
