#include "media/gpu.h"

#include "private/cuda_api.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gpu {
    struct cu_driver cu;
    int device;
    uint8_t uuid[16];
    bool sleeps, is_for_vulkan;

    /* These change under those who were given a constant gpu. Their operations are all sequentially
     * consistent. */
    pthread_mutex_t starting;
    _Atomic cu_context context;
    atomic_bool has_failed;
};

static enum media_result check(struct media_context *context, const struct gpu *gpu,
                               const char *call, cu_result result)
{
    return result ? media_fail(context, "%s gave %s", call, cu_name_of(&gpu->cu, result).text)
                  : MEDIA_OK;
}

static enum media_result leave_and_check(struct media_context *context, const struct gpu *gpu,
                                         const char *call, cu_result result)
{
    gpu_leave(gpu);
    return check(context, gpu, call, result);
}

/* Calls the driver, with the GPU's context current or without it. */
#define CALL_OUTSIDE(context, gpu, name, ...)                                                      \
    check(context, gpu, #name, (gpu)->cu.name(__VA_ARGS__))
#define CALL(context, gpu, name, ...)                                                              \
    (gpu_enter(gpu), leave_and_check(context, gpu, #name, (gpu)->cu.name(__VA_ARGS__)))

/* Half of a context is room for the stacks, heap and printf of kernels. The driver grows the stacks
 * again for a kernel that needs them, and a refusal only costs memory. */
static void shrink(const struct gpu *gpu)
{
    gpu_enter(gpu);
    gpu->cu.cuCtxSetLimit(CU_STACK_SIZE, 0);
    gpu->cu.cuCtxSetLimit(CU_HEAP_SIZE, 0);
    gpu->cu.cuCtxSetLimit(CU_PRINTF_SIZE, 0);
    gpu_leave(gpu);
}

static enum media_result retain_context(struct media_context *context, struct gpu *gpu)
{
    cu_context primary = NULL;

    if ((gpu->sleeps &&
         CALL_OUTSIDE(context, gpu, cuDevicePrimaryCtxSetFlags, gpu->device, CU_CONTEXT_SLEEPS)) ||
        CALL_OUTSIDE(context, gpu, cuDevicePrimaryCtxRetain, &primary, gpu->device))
        return MEDIA_ERROR;
    gpu->context = primary;
    shrink(gpu);
    return MEDIA_OK;
}

enum media_result gpu_start_cuda(struct media_context *context, const struct gpu *gpu)
{
    struct gpu *changing = (struct gpu *)gpu;

    pthread_mutex_lock(&changing->starting);
    enum media_result status = gpu->context ? MEDIA_OK : retain_context(context, changing);
    pthread_mutex_unlock(&changing->starting);
    return status;
}

static enum media_result open_ordinal(struct media_context *context, int ordinal,
                                      const uint8_t *uuid, bool sleeps, bool is_for_vulkan,
                                      struct gpu **result)
{
    struct gpu *gpu = malloc(sizeof *gpu);
    char why[256];

    if (!gpu)
        return media_fail(context, "out of memory");
    *gpu = (struct gpu){
        .sleeps = sleeps, .is_for_vulkan = is_for_vulkan, .starting = PTHREAD_MUTEX_INITIALIZER};
    memcpy(gpu->uuid, uuid, sizeof gpu->uuid);
    enum media_result status = cu_load(&gpu->cu, CU_PROGRAM, why, sizeof why)
                                   ? CALL_OUTSIDE(context, gpu, cuDeviceGet, &gpu->device, ordinal)
                                   : media_fail(context, "%s", why);
    if (!status && !is_for_vulkan)
        status = gpu_start_cuda(context, gpu);
    if (status)
        free(gpu);
    else
        *result = gpu;
    return status;
}

static enum media_result open_named(struct media_context *context, const char *name,
                                    bool is_for_vulkan, struct gpu **gpu)
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};
    enum media_result status =
        media_check(context, (is_for_vulkan ? gpuring_find_gpu : gpuring_probe)(name, &info));

    *gpu = NULL;
    return status ? status
                  : open_ordinal(context, info.ordinal, info.uuid, true, is_for_vulkan, gpu);
}

enum media_result gpu_open(struct media_context *context, const char *name, struct gpu **gpu)
{
    return open_named(context, name, false, gpu);
}

enum media_result gpu_open_for_vulkan(struct media_context *context, const char *name,
                                      struct gpu **gpu)
{
    return open_named(context, name, true, gpu);
}

enum media_result gpu_open_like(struct media_context *context, const struct gpu *model,
                                const struct gpuring_memory *memory, struct gpu **gpu)
{
    char name[48] = "GPU";

    for (size_t i = 0; i < sizeof memory->gpu_uuid; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        size_t end = strlen(name);

        snprintf(name + end, sizeof name - end, "%s%02x", starts_group ? "-" : "",
                 memory->gpu_uuid[i]);
    }
    return open_named(context, name, gpu_is_for_vulkan(model), gpu);
}

enum media_result gpu_open_for_ring(struct media_context *context, struct gpuring *ring,
                                    struct gpu **gpu)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    enum media_result status = media_check(context, gpuring_describe_memory(ring, &memory));

    *gpu = NULL;
    if (status)
        return status;
    if (memory.kind != GPURING_MEMORY_DEVICE)
        return media_fail(context, "the ring lies in host memory");
    if (memory.gpu_ordinal >= 0)
        return open_ordinal(context, memory.gpu_ordinal, memory.gpu_uuid, false, false, gpu);
    return gpu_open_like(context, NULL, &memory, gpu);
}

void gpu_close(struct gpu *gpu)
{
    if (gpu && gpu->context)
        gpu->cu.cuDevicePrimaryCtxRelease(gpu->device);
    free(gpu);
}

bool gpu_is_for_vulkan(const struct gpu *gpu)
{
    return gpu && gpu->is_for_vulkan;
}

const uint8_t *gpu_uuid(const struct gpu *gpu)
{
    return gpu->uuid;
}

const struct gpu *gpu_of_picture(const struct picture *picture)
{
    if (picture->surface)
        return picture->surface->gpu;
    return picture->queue ? picture->queue->gpu : NULL;
}

void gpu_mark_failed(const struct gpu *gpu)
{
    ((struct gpu *)gpu)->has_failed = true;
}

bool gpu_has_failed(const struct gpu *gpu)
{
    return gpu && gpu->has_failed;
}

void gpu_enter(const struct gpu *gpu)
{
    if (gpu && gpu->context)
        gpu->cu.cuCtxPushCurrent(gpu->context);
}

void gpu_leave(const struct gpu *gpu)
{
    cu_context ours;

    if (gpu && gpu->context)
        gpu->cu.cuCtxPopCurrent(&ours);
}

bool gpu_holds(const struct gpu *gpu, const struct gpuring_memory *memory)
{
    return gpu && memory->kind == GPURING_MEMORY_DEVICE &&
           memcmp(gpu->uuid, memory->gpu_uuid, sizeof gpu->uuid) == 0;
}

enum media_result gpu_queue_open(struct media_context *context, const struct gpu *gpu,
                                 enum gpu_queue_order order, struct gpu_queue *queue)
{
    *queue = (struct gpu_queue){0};
    if (gpu_start_cuda(context, gpu))
        return MEDIA_ERROR;
    *queue = (struct gpu_queue){.gpu = gpu, .context = gpu->context};
    enum media_result status = CALL(context, gpu, cuStreamCreate, &queue->stream,
                                    order == GPU_QUEUE_ALONE ? CU_NON_BLOCKING : 0);
    if (!status)
        status = CALL(context, gpu, cuEventCreate, &queue->mark, CU_EVENT_SLEEPS | CU_NO_TIMING);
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

enum media_result gpu_queue_mark(struct media_context *context, struct gpu_queue *queue)
{
    queue->marked = true;
    return CALL(context, queue->gpu, cuEventRecord, queue->mark, queue->stream);
}

enum media_result gpu_queue_wait(struct media_context *context, struct gpu_queue *queue)
{
    if (!queue->marked)
        return MEDIA_OK;
    queue->marked = false;
    return CALL(context, queue->gpu, cuEventSynchronize, queue->mark);
}

static struct cu_copy_side side_of(const uint8_t *start, size_t pitch)
{
    return (struct cu_copy_side){
        .memory_type = CU_UNIFIED, .device = (uintptr_t)start, .pitch = pitch};
}

enum media_result gpu_copy_picture(struct media_context *context, const struct picture *picture,
                                   void *target)
{
    const struct gpuring_image *image = &picture->desc.image;
    struct gpu_queue *queue = picture->queue;
    enum media_result status = MEDIA_OK;

    for (uint32_t i = 0; !status && i < image->planes; i++) {
        struct gpuring_plane plane = picture_plane(picture, i);
        struct cu_copy copy = {side_of(picture->gpu_planes[i].start, picture->gpu_planes[i].pitch),
                               side_of((uint8_t *)target + image->offset[i], image->pitch[i]),
                               plane.row_size, plane.rows};

        status = CALL(context, queue->gpu, cuMemcpy2DAsync, &copy, queue->stream);
    }

    enum media_result marked = gpu_queue_mark(context, queue);
    return status ? status : marked;
}

enum media_result gpu_download(struct media_context *context, const struct picture *picture)
{
    if (picture->surface)
        return picture->surface->download(context, picture);

    enum media_result status = gpu_copy_picture(context, picture, picture->bytes);
    return status ? status : gpu_queue_wait(context, picture->queue);
}
