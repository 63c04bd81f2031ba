#include "media/gpu.h"

#include "private/cuda_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct gpu {
    struct cu_driver cu;
    int device;
    cu_context context;
    uint8_t uuid[16];
};

static enum media_result leave_and_check(struct media_context *context, const struct gpu *gpu,
                                         const char *call, cu_result result)
{
    gpu_leave(gpu);
    return result ? media_fail(context, "%s gave %s", call, cu_name_of(&gpu->cu, result).text)
                  : MEDIA_OK;
}

/* Calls the driver, with the GPU's context current if it has one yet. */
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

static enum media_result open_ordinal(struct media_context *context, int ordinal,
                                      const uint8_t *uuid, bool sleeps, struct gpu **result)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    cu_context primary = NULL;
    char why[256];

    if (!gpu)
        return media_fail(context, "out of memory");
    if (!cu_load(&gpu->cu, CU_PROGRAM, why, sizeof why)) {
        free(gpu);
        return media_fail(context, "%s", why);
    }
    enum media_result status = CALL(context, gpu, cuDeviceGet, &gpu->device, ordinal);
    if (!status && sleeps)
        status = CALL(context, gpu, cuDevicePrimaryCtxSetFlags, gpu->device, CU_CONTEXT_SLEEPS);
    if (!status)
        status = CALL(context, gpu, cuDevicePrimaryCtxRetain, &primary, gpu->device);
    if (status) {
        free(gpu);
        return status;
    }
    gpu->context = primary;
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
    enum media_result status = media_check(context, gpuring_describe_memory(ring, &memory));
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
                                 struct gpu_queue *queue)
{
    *queue = (struct gpu_queue){.gpu = gpu, .context = gpu->context};
    enum media_result status = CALL(context, gpu, cuStreamCreate, &queue->stream, CU_NON_BLOCKING);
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
    enum media_result status = gpu_copy_picture(context, picture, picture->bytes);

    return status ? status : gpu_queue_wait(context, picture->queue);
}
