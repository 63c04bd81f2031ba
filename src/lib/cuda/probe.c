#include "cuda/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/struct_size.h"
#include "cuda/stream_order.h"

#define SCRATCH_SIZE 65536 /* whole pages on any system */

static int try_stream_ops(const struct gr_gpu *gpu, struct gpuring_gpu_info *info)
{
    struct gr_fence_row *scratch = aligned_alloc(SCRATCH_SIZE, SCRATCH_SIZE);
    struct gr_fence_table fences = {0};

    if (!scratch)
        return gr_fail(ENOMEM, "out of memory");
    int error = gr_fence_table_register(&fences, gpu, scratch, SCRATCH_SIZE);
    gr_fence_table_unregister(&fences, gpu);
    free(scratch);
    info->stream_ops = !error;
    return error;
}

static int try_context(const struct gr_gpu *gpu, struct gpuring_gpu_info *info)
{
    size_t available = 0, total = 0;
    int mps = 0;
    int entered = gr_context_enter(gpu);

    if (entered < 0)
        return entered;
    /* Drivers before CUDA 12.3 do not know this attribute. */
    info->mps_known = gr_cu.cuDeviceGetAttribute(&mps, CU_HAS_MPS, gpu->device) == CU_OK;
    info->mps = info->mps_known && mps;
    int error = GR_CU(cuMemGetInfo, &available, &total);
    info->memory_free = available;
    info->memory_total = total;
    if (!error)
        error = try_stream_ops(gpu, info);
    gr_context_leave(entered);
    return error;
}

int gr_probe_without_context(struct gr_gpu *gpu, const char *wanted, struct gpuring_gpu_info *info)
{
    int error = gr_driver_load();

    if (error)
        return error;
    gr_cu.cuDriverGetVersion(&info->driver_version);
    error = gr_gpu_find(gpu, wanted);
    if (error)
        return error;
    info->ordinal = gpu->ordinal;
    memcpy(info->uuid, &gpu->uuid, sizeof info->uuid);
    memcpy(info->name, gpu->name, sizeof info->name);
    error = gr_gpu_check_export(gpu);
    info->can_export = !error;
    return error;
}

int gr_probe(struct gr_gpu *gpu, const char *wanted, struct gpuring_gpu_info *info)
{
    int error = gr_probe_without_context(gpu, wanted, info);

    if (!error)
        error = gr_context_bind(gpu);
    return error ? error : try_context(gpu, info);
}

static int probe(const char *gpu, bool makes_context, struct gpuring_gpu_info *info)
{
    struct gpuring_gpu_info found = {.ordinal = -1};
    struct gr_gpu tried = {0};

    if (info && gr_struct_size_write(info, &found, sizeof found))
        return -EINVAL;
    int cancel_state = gr_cancel_disable();
    int error = (makes_context ? gr_probe : gr_probe_without_context)(&tried, gpu, &found);
    gr_context_unbind(&tried);
    gr_cancel_restore(cancel_state);
    if (info)
        gr_struct_size_write(info, &found, sizeof found);
    return error;
}

int gpuring_probe(const char *gpu, struct gpuring_gpu_info *info)
{
    return probe(gpu, true, info);
}

int gpuring_find_gpu(const char *gpu, struct gpuring_gpu_info *info)
{
    return probe(gpu, false, info);
}
