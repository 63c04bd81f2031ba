/* Stream calls for callers with no CUDA code of their own. */
#include "ring/ring.h"

int gpuring_stream_sync(struct gpuring *ring, gpuring_stream stream)
{
    int error = gr_ring_check(ring);

    if (!error)
        error = gr_ring_check_stream(ring, &stream);
    if (error || stream == GPURING_NO_STREAM)
        return error;
    int entered = gr_context_enter(&ring->gpu);
    error = entered < 0 ? entered : gr_stream_sync(stream);
    gr_context_leave(entered);
    return error;
}

int gpuring_stream_order(struct gpuring *ring, gpuring_stream first, gpuring_stream then)
{
    int error = gr_ring_check(ring);

    if (!error)
        error = gr_ring_check_stream(ring, &first);
    if (!error)
        error = gr_ring_check_stream(ring, &then);
    if (error || first == GPURING_NO_STREAM || first == then)
        return error;
    if (then == GPURING_NO_STREAM)
        return gr_fail(EINVAL,
                       "only a stream can wait without blocking: use gpuring_stream_sync()");
    int entered = gr_context_enter(&ring->gpu);
    error = entered < 0 ? entered : gr_stream_chain(&ring->gpu, first, then);
    gr_context_leave(entered);
    return error;
}
