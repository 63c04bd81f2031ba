#include "gpu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "error.h"
#include "gpuring.h"

struct gr_uuid_text gr_uuid_text(const uint8_t uuid[16])
{
    struct gr_uuid_text result = {"GPU"};
    char *next = result.text + strlen(result.text);

    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        next += snprintf(next, sizeof "-00", starts_group ? "-%02x" : "%02x", uuid[i]);
    }
    return result;
}

static int current_device(void)
{
    cu_context context = NULL;
    int device;

    if (gr_cu.cuCtxGetCurrent(&context) != CU_OK || !context ||
        gr_cu.cuCtxGetDevice(&device) != CU_OK)
        return -1;
    return device;
}

static bool is_wanted(const struct gr_gpu *gpu, const char *wanted)
{
    const size_t prefix = strlen("GPU-");
    char *end;

    if (!wanted)
        return current_device() < 0 || current_device() == gpu->device;
    if (strncasecmp(wanted, "GPU-", prefix) == 0 || strncasecmp(wanted, "MIG-", prefix) == 0)
        return strcasecmp(wanted + prefix, gr_uuid_text(gpu->uuid.bytes).text + prefix) == 0;
    return strtol(wanted, &end, 10) == gpu->ordinal && end != wanted && !*end;
}

int gr_gpu_find(struct gr_gpu *gpu, const char *wanted)
{
    int count = 0;
    int error = gr_driver_start();

    *gpu = (struct gr_gpu){0};
    if (!error)
        error = GR_CU(cuDeviceGetCount, &count);
    for (; !error && gpu->ordinal < count; gpu->ordinal++) {
        error = GR_CU(cuDeviceGet, &gpu->device, gpu->ordinal);
        if (!error)
            error = GR_CU(cuDeviceGetUuid, &gpu->uuid, gpu->device);
        if (!error && is_wanted(gpu, wanted))
            return GR_CU(cuDeviceGetName, gpu->name, sizeof gpu->name - 1, gpu->device);
    }
    if (error)
        return error;
    return gr_fail(ENODEV,
                   "GPU '%s' is not among the %d that this process sees: check "
                   "CUDA_VISIBLE_DEVICES and nvidia-smi -L",
                   wanted ? wanted : "0", count);
}

int gr_gpu_bind(struct gr_gpu *gpu)
{
    cu_context context = NULL;
    bool primary = current_device() != gpu->device;
    int error = primary ? GR_CU(cuDevicePrimaryCtxRetain, &context, gpu->device)
                        : GR_CU(cuCtxGetCurrent, &context);

    if (error)
        return error;
    gpu->context = context;
    gpu->retained = primary;
    int entered = gr_gpu_enter(gpu);
    if (entered < 0)
        return entered;
    error = GR_CU(cuStreamCreate, &gpu->stream, CU_NON_BLOCKING);
    if (!error)
        error = GR_CU(cuStreamCreate, &gpu->follower, CU_NON_BLOCKING);
    gr_gpu_leave(entered);
    return error;
}

void gr_gpu_unbind(struct gr_gpu *gpu)
{
    int entered = gpu->stream ? gr_gpu_enter(gpu) : 0;

    if (gpu->stream)
        gr_cu.cuStreamDestroy(gpu->stream);
    if (gpu->follower)
        gr_cu.cuStreamDestroy(gpu->follower);
    gr_gpu_leave(entered);
    if (gpu->retained)
        gr_cu.cuDevicePrimaryCtxRelease(gpu->device);
    *gpu = (struct gr_gpu){0};
}

int gr_gpu_enter(const struct gr_gpu *gpu)
{
    cu_context current = NULL;

    if (gr_cu.cuCtxGetCurrent(&current) == CU_OK && current == gpu->context)
        return 0;
    int error = GR_CU(cuCtxPushCurrent, gpu->context);
    return error ? error : 1;
}

void gr_gpu_leave(int entered)
{
    cu_context ours;

    if (entered > 0)
        gr_cu.cuCtxPopCurrent(&ours);
}

int gr_gpu_check_health(const struct gr_gpu *gpu)
{
    unsigned mode = CU_CAPTURE_RELAXED;
    int entered = gr_gpu_enter(gpu);

    /* In any other mode, a query would spoil a graph that some thread is capturing. */
    bool relaxed = gr_cu.cuThreadExchangeStreamCaptureMode(&mode) == CU_OK;
    cu_result result = gr_cu.cuStreamQuery(gpu->stream);
    if (relaxed)
        gr_cu.cuThreadExchangeStreamCaptureMode(&mode);
    gr_gpu_leave(entered);

    if (result == CU_OK || result == CU_NOT_READY || gr_driver_is_capture_error(result))
        return 0;
    if (entered >= 0)
        gr_driver_check(result, "cuStreamQuery");
    return gr_fail(EIO, "this process's CUDA context has failed (%s): restart the process",
                   gpuring_error());
}

int gr_gpu_check_export(const struct gr_gpu *gpu)
{
    int supported = 0;
    int error = GR_CU(cuDeviceGetAttribute, &supported, CU_HAS_POSIX_FD, gpu->device);

    if (error || supported)
        return error;
    return gr_fail(ENOTSUP, "%s cannot share memory as POSIX descriptors: use host memory",
                   gpu->name);
}
