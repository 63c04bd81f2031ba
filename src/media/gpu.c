#include "media/gpu.h"

#include "media/gpu_driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gpu {
    struct driver cu;
    int device;
    struct CUctx_st *context;
    uint8_t uuid[16];
};

#define SYMBOL(name, suffix, parameters) {#name suffix, offsetof(struct driver, name)},
static const struct {
    const char *name;
    size_t offset;
} symbols[] = {DRIVER_FUNCTIONS(SYMBOL)};

/* The library is never unloaded: the driver has threads of its own. */
static enum media_result load_driver(struct media_context *context, struct driver *driver)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);

    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *function = library ? dlsym(library, symbols[i].name) : NULL;

        if (!function) {
            media_fail(context, "cannot use the NVIDIA driver: %s", dlerror());
            return MEDIA_ERROR;
        }
        memcpy((char *)driver + symbols[i].offset, &function, sizeof function);
    }
    return MEDIA_OK;
}

static enum media_result check(struct media_context *context, const struct gpu *gpu,
                               const char *call, unsigned result)
{
    const char *name = NULL;

    if (!result)
        return MEDIA_OK;
    gpu->cu.cuGetErrorName(result, &name);
    return media_fail(context, "%s gave %s", call, name ? name : "an unknown error");
}

#define CALL(context, gpu, name, ...) check(context, gpu, #name, (gpu)->cu.name(__VA_ARGS__))

/* Half of a context is room for the stacks, heap and printf of kernels. The driver grows the stacks
 * again for a kernel that needs them, and a refusal only costs memory. */
static void shrink(const struct gpu *gpu)
{
    gpu_enter(gpu);
    gpu->cu.cuCtxSetLimit(LIMIT_STACK_SIZE, 0);
    gpu->cu.cuCtxSetLimit(LIMIT_MALLOC_HEAP_SIZE, 0);
    gpu->cu.cuCtxSetLimit(LIMIT_PRINTF_FIFO_SIZE, 0);
    gpu_leave(gpu);
}

static enum media_result open_ordinal(struct media_context *context, int ordinal,
                                      const uint8_t *uuid, bool sleeps, struct gpu **result)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);

    if (!gpu)
        return media_fail(context, "out of memory");
    enum media_result status = load_driver(context, &gpu->cu);
    if (!status)
        status = CALL(context, gpu, cuDeviceGet, &gpu->device, ordinal);
    if (!status && sleeps)
        status =
            CALL(context, gpu, cuDevicePrimaryCtxSetFlags, gpu->device, CTX_SCHED_BLOCKING_SYNC);
    if (!status)
        status = CALL(context, gpu, cuDevicePrimaryCtxRetain, &gpu->context, gpu->device);
    if (status) {
        free(gpu);
        return status;
    }
    memcpy(gpu->uuid, uuid, sizeof gpu->uuid);
    shrink(gpu);
    *result = gpu;
    return MEDIA_OK;
}

enum media_result gpu_open(struct media_context *context, const char *name, struct gpu **gpu)
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};
    enum media_result status = media_check(context, gpuring_probe(name, &info));

    *gpu = NULL;
    return status ? status : open_ordinal(context, info.ordinal, info.uuid, true, gpu);
}

enum media_result gpu_open_for_ring(struct media_context *context, struct gpuring *ring,
                                    struct gpu **gpu)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    enum media_result status = media_check(context, gpuring_get_memory(ring, &memory));
    char name[48] = "GPU";

    *gpu = NULL;
    if (status)
        return status;
    if (memory.kind != GPURING_MEMORY_DEVICE)
        return media_fail(context, "the ring lies in host memory");
    if (memory.gpu_ordinal >= 0)
        return open_ordinal(context, memory.gpu_ordinal, memory.gpu_uuid, false, gpu);

    for (size_t i = 0; i < sizeof memory.gpu_uuid; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        size_t end = strlen(name);

        snprintf(name + end, sizeof name - end, "%s%02x", starts_group ? "-" : "",
                 memory.gpu_uuid[i]);
    }
    return gpu_open(context, name, gpu);
}

void gpu_close(struct gpu *gpu)
{
    if (gpu)
        gpu->cu.cuDevicePrimaryCtxRelease(gpu->device);
    free(gpu);
}

void gpu_enter(const struct gpu *gpu)
{
    if (gpu)
        gpu->cu.cuCtxPushCurrent(gpu->context);
}

void gpu_leave(const struct gpu *gpu)
{
    struct CUctx_st *ours;

    if (gpu)
        gpu->cu.cuCtxPopCurrent(&ours);
}

bool gpu_holds(const struct gpu *gpu, const struct gpuring_memory *memory)
{
    return gpu && memory->kind == GPURING_MEMORY_DEVICE &&
           memcmp(gpu->uuid, memory->gpu_uuid, sizeof gpu->uuid) == 0;
}

enum media_result gpu_queue_open(struct media_context *context, const struct gpu *gpu,
                                 struct gpu_queue *queue)
{
    *queue = (struct gpu_queue){.gpu = gpu, .context = gpu->context};
    gpu_enter(gpu);
    enum media_result status =
        CALL(context, gpu, cuStreamCreate, &queue->stream, STREAM_NON_BLOCKING);
    if (!status)
        status = CALL(context, gpu, cuEventCreate, &queue->mark,
                      EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING);
    gpu_leave(gpu);
    return status;
}

void gpu_queue_close(struct gpu_queue *queue)
{
    gpu_enter(queue->gpu);
    if (queue->mark)
        queue->gpu->cu.cuEventDestroy(queue->mark);
    if (queue->stream)
        queue->gpu->cu.cuStreamDestroy(queue->stream);
    gpu_leave(queue->gpu);
    *queue = (struct gpu_queue){0};
}

static struct copy_side side_of(struct gpu_rows rows)
{
    return (struct copy_side){
        .memory_type = MEMORYTYPE_UNIFIED, .address = (uintptr_t)rows.start, .pitch = rows.pitch};
}

enum media_result gpu_queue_copy(struct media_context *context, const struct gpu_queue *queue,
                                 struct gpu_rows target, struct gpu_rows source,
                                 const struct gpuring_plane *plane)
{
    struct copy_2d copy = {side_of(source), side_of(target), plane->row_size, plane->rows};

    gpu_enter(queue->gpu);
    enum media_result status = CALL(context, queue->gpu, cuMemcpy2DAsync, &copy, queue->stream);
    gpu_leave(queue->gpu);
    return status;
}

enum media_result gpu_queue_mark(struct media_context *context, const struct gpu_queue *queue)
{
    gpu_enter(queue->gpu);
    enum media_result status = CALL(context, queue->gpu, cuEventRecord, queue->mark, queue->stream);
    gpu_leave(queue->gpu);
    return status;
}

enum media_result gpu_queue_wait(struct media_context *context, const struct gpu_queue *queue)
{
    gpu_enter(queue->gpu);
    enum media_result status = CALL(context, queue->gpu, cuEventSynchronize, queue->mark);
    gpu_leave(queue->gpu);
    return status;
}
