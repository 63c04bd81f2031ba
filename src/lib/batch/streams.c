/* Stream calls on a converter and its batches, for callers with no CUDA code of their own. */
#include <string.h>

#include "batch/converter.h"
#include "cuda/stream_order.h"

int gpuring_converter_order(struct gpuring_converter *converter, gpuring_stream first,
                            gpuring_stream then)
{
    int error = gr_converter_check(converter);

    if (error || !converter->gpu.context || first == GPURING_NO_STREAM || first == then)
        return error;
    if (then == GPURING_NO_STREAM)
        return gr_fail(EINVAL, "only a stream can wait without blocking");
    int entered = gr_converter_enter(converter);
    error = entered < 0 ? entered : gr_stream_chain(&converter->gpu, first, then);
    gr_context_leave(entered);
    return gr_converter_blame(converter, error);
}

static int download(const struct gpuring_converter *converter, void *target, const void *source,
                    size_t size, gpuring_stream stream)
{
    int entered = gr_converter_enter(converter);

    if (entered < 0)
        return entered;
    unsigned mode = gr_context_relax_capture();
    int error = gr_stream_check(stream);
    if (!error)
        error = GR_CU(cuMemcpyAsync, (uintptr_t)target, (uintptr_t)source, size, stream);
    if (!error)
        error = gr_stream_sync(stream);
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
    return gr_converter_blame(converter, error);
}

int gpuring_batch_download(const struct gpuring_batch *batch, void *target, size_t size,
                           gpuring_stream stream)
{
    const struct gr_batch *ours = (const struct gr_batch *)batch;

    if (!ours || !ours->lent)
        return gr_fail(EINVAL, "the batch is NULL, or was given back");
    const struct gpuring_converter *converter = ours->converter;
    int error = gr_converter_check(converter);
    size_t needed = batch->tensor.bits / 8;

    for (uint32_t axis = 0; axis < batch->tensor.ndim; axis++)
        needed *= batch->tensor.shape[axis];
    if (error || !needed)
        return error;
    if (!target || size < needed)
        return gr_fail(EINVAL, "the batch needs a buffer of %zu bytes, and this has %zu", needed,
                       target ? size : 0);
    if (!converter->gpu.context) {
        memcpy(target, batch->data, needed);
        return 0;
    }
    if (stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "a copy runs on one stream: not GPURING_ALL_STREAMS");
    return download(converter, target, batch->data, needed,
                    stream == GPURING_NO_STREAM ? converter->gpu.stream : stream);
}
