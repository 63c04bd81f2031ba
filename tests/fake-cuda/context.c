/* Devices and contexts. */
#include "internal.h"

#include <stdio.h>
#include <string.h>

#define MAX_CONTEXTS 64
#define MAX_DEPTH 32

/* The entry at a device's ordinal is its primary context. */
static struct CUctx_st contexts[MAX_CONTEXTS];

static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

int gpu_of(CUdevice device)
{
    return device >= 0 && device < driver.visible_count ? driver.visible[device] : -1;
}

#define DEVICE_CALL(needs, work)                                                                   \
    CALL(needs, gpu_of(device) < 0 ? CUDA_ERROR_INVALID_DEVICE : (work))

CUresult cuDeviceGetCount(int *count)
{
    return CALL(NEEDS_INIT, ANSWER(count, driver.visible_count));
}

CUresult cuDeviceGet(CUdevice *found, int device)
{
    return DEVICE_CALL(NEEDS_INIT, ANSWER(found, device));
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    return DEVICE_CALL(NEEDS_INIT,
                       (snprintf(name, (size_t)size, "Test GPU %d", gpu_of(device)), CUDA_SUCCESS));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    return DEVICE_CALL(NEEDS_INIT,
                       (memset(uuid, 0xa0 + gpu_of(device), sizeof(*uuid)), CUDA_SUCCESS));
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return ANSWER(value, 1);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return ANSWER(value, 2048);
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        return ANSWER(value, driver.can_export);
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
        return ANSWER(value, driver.stream_ops);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
        return ANSWER(value, driver.rdma);
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        return driver.tells_mps ? ANSWER(value, driver.mps) : CUDA_ERROR_INVALID_VALUE;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    return DEVICE_CALL(NEEDS_INIT, get_attribute(value, attribute));
}

static CUresult retain(CUcontext context, CUdevice device, CUcontext *retained)
{
    if (!context->retains++) {
        *context =
            (struct CUctx_st){.live = true, .gpu = gpu_of(device), .device = device, .retains = 1};
        driver.counts[TEST_DRIVER_CONTEXTS][context->gpu]++;
    }
    return ANSWER(retained, context);
}

static CUresult release(CUcontext context)
{
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context->retains == 1)
        streams_drain(context);
    if (!--context->retains) {
        streams_close(context);
        ranges_remove_owned(context);
        context->live = false;
        driver.counts[TEST_DRIVER_CONTEXTS][context->gpu]--;
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    return DEVICE_CALL(NEEDS_INIT, retain(&contexts[device], device, context));
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return DEVICE_CALL(NEEDS_INIT | GIVES_BACK, release(&contexts[device]));
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    (void)flags;
    return DEVICE_CALL(NEEDS_INIT, CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    *flags = 0;
    return DEVICE_CALL(NEEDS_INIT, ANSWER(active, contexts[device].live));
}

static CUresult push(CUcontext context)
{
    if (!context || depth == MAX_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(&stack[depth++], context);
}

static CUresult pop(CUcontext *context)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    return context ? ANSWER(context, stack[depth]) : CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device)
{
    for (int i = MAX_GPUS; i < MAX_CONTEXTS; i++)
        if (!contexts[i].live) {
            retain(&contexts[i], device, context);
            return push(*context);
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags;
    return DEVICE_CALL(NEEDS_INIT, create(context, device));
}

static CUresult destroy(CUcontext context)
{
    if (!context || context < &contexts[MAX_GPUS])
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context == context_current())
        pop(NULL);
    return release(context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    return CALL(NEEDS_INIT | GIVES_BACK, destroy(context));
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    return CALL(NEEDS_INIT, push(context));
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    return CALL(NEEDS_INIT | GIVES_BACK, pop(context));
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    return CALL(NEEDS_INIT, (pop(NULL), context ? push(context) : CUDA_SUCCESS));
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    return CALL(NEEDS_INIT, ANSWER(context, context_current()));
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return CALL(NEEDS_CONTEXT, ANSWER(device, context_current()->device));
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    (void)limit, (void)value;
    return CALL(NEEDS_CONTEXT, CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void)
{
    return CALL(NEEDS_HEALTH, streams_are_capturing(context_current())
                                  ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                                  : streams_drain(context_current()));
}
