#include "cuda/context.h"

#include <errno.h>

#include "base/cancel.h"
#include "base/error.h"
#include "gpuring.h"

int gr_context_bind(struct gr_gpu *gpu)
{
    cu_context context = NULL;
    bool primary = gr_gpu_current_device() != gpu->device;
    int error = primary ? GR_CU(cuDevicePrimaryCtxRetain, &context, gpu->device)
                        : GR_CU(cuCtxGetCurrent, &context);

    if (error)
        return error;
    gpu->context = context;
    gpu->retained = primary;
    int entered = gr_context_enter(gpu);
    if (entered < 0)
        return entered;
    error = GR_CU(cuStreamCreate, &gpu->stream, CU_NON_BLOCKING);
    if (!error)
        error = GR_CU(cuStreamCreate, &gpu->follower, CU_NON_BLOCKING);
    gr_context_leave(entered);
    return error;
}

void gr_context_unbind(struct gr_gpu *gpu)
{
    int entered = gpu->stream ? gr_context_enter(gpu) : 0;

    if (gpu->stream)
        gr_cu.cuStreamDestroy(gpu->stream);
    if (gpu->follower)
        gr_cu.cuStreamDestroy(gpu->follower);
    if (gpu->spare_event)
        gr_cu.cuEventDestroy(gpu->spare_event);
    gr_context_leave(entered);
    if (gpu->retained)
        gr_cu.cuDevicePrimaryCtxRelease(gpu->device);
    *gpu = (struct gr_gpu){0};
}

enum { PUSHED = 1 << 0, WAS_CANCELLABLE = 1 << 1 };

int gr_context_enter(const struct gr_gpu *gpu)
{
    int entered = gr_cancel_disable() == PTHREAD_CANCEL_ENABLE ? WAS_CANCELLABLE : 0;
    cu_context current = NULL;

    if (gr_cu.cuCtxGetCurrent(&current) == CU_OK && current == gpu->context)
        return entered;
    int error = GR_CU(cuCtxPushCurrent, gpu->context);
    if (error)
        gr_context_leave(entered);
    return error ? error : entered | PUSHED;
}

void gr_context_leave(int entered)
{
    cu_context ours;

    if (entered > 0 && entered & PUSHED)
        gr_cu.cuCtxPopCurrent(&ours);
    if (entered > 0 && entered & WAS_CANCELLABLE)
        gr_cancel_restore(PTHREAD_CANCEL_ENABLE);
}

unsigned gr_context_relax_capture(void)
{
    unsigned mode = CU_CAPTURE_RELAXED;

    return gr_cu.cuThreadExchangeStreamCaptureMode(&mode) == CU_OK ? mode : CU_CAPTURE_RELAXED;
}

void gr_context_restore_capture(unsigned mode)
{
    if (mode != CU_CAPTURE_RELAXED)
        gr_cu.cuThreadExchangeStreamCaptureMode(&mode);
}

int gr_context_query(const struct gr_gpu *gpu)
{
    int entered = gr_context_enter(gpu);
    unsigned mode = gr_context_relax_capture();
    cu_result result = gr_cu.cuStreamQuery(gpu->stream);

    gr_context_restore_capture(mode);
    gr_context_leave(entered);

    if (result == CU_OK || result == CU_NOT_READY || gr_driver_is_capture_error(result))
        return 0;
    if (entered >= 0)
        gr_driver_check(result, "cuStreamQuery");
    return gr_fail(EIO, "this process's CUDA context has failed (%s): restart the process",
                   gpuring_error());
}
