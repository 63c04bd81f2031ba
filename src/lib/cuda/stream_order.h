/* Ordering work on CUDA streams. The caller has entered the GPU's context. */
#ifndef GR_STREAM_ORDER_H
#define GR_STREAM_ORDER_H

#include "cuda/context.h"
#include "protocol/layout.h"

struct gr_fence_table {
    struct gr_fence_row *host; /* NULL until registered */
    cu_pointer device;
};

/* Lets the GPU reach a table of fences, and proves with a real call that it can write there.
 * Gives -ENOTSUP if it cannot. */
int gr_fence_table_register(struct gr_fence_table *fences, const struct gr_gpu *gpu,
                            struct gr_fence_row *rows, size_t size);
void gr_fence_table_unregister(struct gr_fence_table *fences, const struct gr_gpu *gpu);

/* Where the GPU finds a fence. */
cu_pointer gr_fence_address(const struct gr_fence_table *fences, uint32_t slot, uint32_t member);

/* Queues a write that nobody reads. It brings the driver's code back into the CPU's caches. */
int gr_fence_table_touch(const struct gr_fence_table *fences, const struct gr_gpu *gpu);

/* Refuses a capturing stream: a graph would replay one fence for ever. */
int gr_stream_check(cu_stream stream);

/* Counts the calls of other threads that a wait in a stream would have held up: those on all
 * streams, and on the legacy stream if it is that one. It needs no context. */
uint64_t gr_stream_uses_by_others(cu_stream stream);

/* Waits for a stream, or for GPURING_ALL_STREAMS. */
int gr_stream_sync(cu_stream stream);

/* Records an event behind a stream, or behind GPURING_ALL_STREAMS, which an older driver can only
 * wait for. */
int gr_stream_record(const struct gr_gpu *gpu, cu_stream stream, cu_event event);

/* As gr_stream_chain(), for two plain streams that have been checked, with an event to reuse. */
int gr_stream_link(cu_event event, cu_stream first, cu_stream then);

/* Makes then wait for what is queued on first. Either may be GPURING_ALL_STREAMS. */
int gr_stream_chain(struct gr_gpu *gpu, cu_stream first, cu_stream then);

/* The driver takes fewer than 256 at once. */
#define GR_MOST_SIGNALS 128

/* The signals of several fences, which one driver call queues. Start with count at 0. */
struct gr_signals {
    unsigned count;
    union cu_memory_operation operations[GR_MOST_SIGNALS];
};

void gr_signals_add(struct gr_signals *signals, const struct gr_fence_table *fences, uint32_t slot,
                    uint32_t member, uint64_t fence);
int gr_signals_queue(struct gr_signals *signals, cu_stream stream);

/* Queues the signal of a fence, or a wait for one. */
int gr_stream_signal_fence(const struct gr_fence_table *fences, cu_stream stream, uint32_t slot,
                           uint32_t member, uint64_t fence);
int gr_stream_wait_fence(const struct gr_fence_table *fences, cu_stream stream, uint32_t slot,
                         uint32_t member, uint64_t fence);

#endif
