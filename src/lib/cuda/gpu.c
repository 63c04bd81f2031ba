#include "cuda/gpu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"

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

int gr_gpu_current_device(void)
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
        return gr_gpu_current_device() < 0 || gr_gpu_current_device() == gpu->device;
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

int gr_gpu_check_export(const struct gr_gpu *gpu)
{
    int supported = 0;
    int error = GR_CU(cuDeviceGetAttribute, &supported, CU_HAS_POSIX_FD, gpu->device);

    if (error || supported)
        return error;
    return gr_fail(ENOTSUP, "%s cannot share memory as POSIX descriptors: use host memory",
                   gpu->name);
}
