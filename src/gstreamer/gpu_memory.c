/* Slots as GstCudaMemory, and access to other elements' GstCudaMemory. */
#include <gst/cuda/gstcuda.h>

#include "gpu.h"

#define TEXTURE_PITCH_ALIGNMENT 32

/* An allocator of our own, only to replace the copy. GStreamer's gives the new memory the driver's
 * pitch, but fills it at the old one, which garbles every image whose rows are packed. */
typedef GstCudaAllocator GstGpuringAllocator;
typedef GstCudaAllocatorClass GstGpuringAllocatorClass;

GType gst_gpuring_allocator_get_type(void);
G_DEFINE_TYPE(GstGpuringAllocator, gst_gpuring_allocator, GST_TYPE_CUDA_ALLOCATOR)

static GstMemoryCopyFunction copy_part;

static GstMemory *wrap(GstCudaStream *stream, const GstVideoInfo *info, void *data, void *owner,
                       GDestroyNotify free_owner)
{
    GstCudaAllocator *allocator = gst_object_ref_sink(
        g_object_new(gst_gpuring_allocator_get_type(), "name", "gpuring", NULL));
    GstMemory *memory = gst_cuda_allocator_alloc_wrapped(allocator, stream->context, stream, info,
                                                         (uintptr_t)data, owner, free_owner);

    gst_object_unref(allocator);
    return memory;
}

static void free_device_memory(void *data)
{
    CuMemFree((uintptr_t)data);
}

static GstMemory *copy_memory(GstMemory *memory, gssize offset, gssize size)
{
    GstCudaMemory *original = GST_CUDA_MEMORY_CAST(memory);
    GstCudaStream *stream = gst_cuda_memory_get_stream(original);
    CUstream handle = gst_cuda_stream_get_handle(stream);
    GstMemory *copy = NULL;
    CUdeviceptr target;
    GstMapInfo map;

    if (offset != 0 || (size != -1 && (gsize)size != memory->size))
        return copy_part(memory, offset, size);
    if (!gst_memory_map(memory, &map, GST_MAP_READ | GST_MAP_CUDA))
        return NULL;
    gpu_push(original->context);
    if (CuMemAlloc(&target, map.size) == CUDA_SUCCESS) {
        void *data = (void *)(uintptr_t)target; /* NOLINT(performance-no-int-to-ptr) */
        size_t pitch = original->info.stride[0];
        CUDA_MEMCPY2D rows = {
            .srcMemoryType = CU_MEMORYTYPE_DEVICE,
            .srcDevice = (uintptr_t)map.data,
            .srcPitch = pitch,
            .dstMemoryType = CU_MEMORYTYPE_DEVICE,
            .dstDevice = target,
            .dstPitch = pitch,
            .WidthInBytes = pitch,
            .Height = map.size / pitch,
        };

        copy = wrap(stream, &original->info, data, data, free_device_memory);
        if (CuMemcpy2DAsync(&rows, handle) != CUDA_SUCCESS ||
            CuStreamSynchronize(handle) != CUDA_SUCCESS)
            g_clear_pointer(&copy, gst_memory_unref);
    }
    gpu_pop(original->context);
    gst_memory_unmap(memory, &map);
    return copy;
}

static void gst_gpuring_allocator_class_init(GstGpuringAllocatorClass *class G_GNUC_UNUSED)
{
}

static void gst_gpuring_allocator_init(GstGpuringAllocator *self)
{
    g_atomic_pointer_set(&copy_part, self->parent.mem_copy);
    self->parent.mem_copy = copy_memory;
}

/* With no callback, GStreamer would free the slot. */
static void keep_slot(void *owner G_GNUC_UNUSED)
{
}

GstMemory *gpu_wrap(GstCudaStream *stream, const GstVideoInfo *info, void *data)
{
    return wrap(stream, info, data, NULL, keep_slot);
}

void gpu_forget_content(GstMemory *memory)
{
    GST_MINI_OBJECT_FLAG_UNSET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD |
                                           GST_CUDA_MEMORY_TRANSFER_NEED_SYNC);
    GST_MINI_OBJECT_FLAG_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_DOWNLOAD);
}

/* Kernels, encoders and transfers take the image for one array of rows with one pitch. */
gboolean gpu_can_write(const GstVideoInfo *info)
{
    gsize offset = 0;

    for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(info); plane++) {
        if (info->stride[plane] != info->stride[0] || info->offset[plane] != offset)
            return FALSE;
        offset += (gsize)info->stride[0] * GST_VIDEO_INFO_COMP_HEIGHT(info, plane);
    }
    return TRUE;
}

gboolean gpu_can_read(GstCudaStream *stream, const GstVideoInfo *info)
{
    gint alignment = MAX(gst_cuda_context_get_texture_alignment(stream->context), 1);

    for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(info); plane++)
        if (info->offset[plane] % alignment != 0)
            return FALSE;
    return info->stride[0] % TEXTURE_PITCH_ALIGNMENT == 0 && gpu_can_write(info);
}

static GstCudaMemory *cuda_memory_of(GstBuffer *buffer)
{
    GstMemory *memory = gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : NULL;

    return gst_is_cuda_memory(memory) ? GST_CUDA_MEMORY_CAST(memory) : NULL;
}

gboolean gpu_map(GstBuffer *buffer, GstCudaContext *context, GstMapFlags flags, GstMapInfo *map,
                 gpuring_stream *stream)
{
    GstCudaMemory *memory = cuda_memory_of(buffer);

    if (!memory || !context ||
        gst_cuda_context_get_handle(memory->context) != gst_cuda_context_get_handle(context))
        return FALSE;
    gboolean uploads = GST_MEMORY_FLAG_IS_SET(memory, GST_CUDA_MEMORY_TRANSFER_NEED_UPLOAD);
    if (!gst_memory_map(&memory->mem, map, flags | GST_MAP_CUDA))
        return FALSE;
    /* Memory that the CPU wrote is uploaded by mapping it, and no stream holds back the CPU's next
     * write. */
    if (uploads)
        gst_cuda_memory_sync(memory);
    *stream = gst_cuda_stream_get_handle(gst_cuda_memory_get_stream(memory));
    return TRUE;
}

void gpu_wait(GstBuffer *buffer)
{
    GstCudaMemory *memory = cuda_memory_of(buffer);

    if (memory)
        gst_cuda_memory_sync(memory);
}

/* Mapping does it. NVIDIA's encoders map a buffer only when they first meet it, and would otherwise
 * encode that first picture each time the pool gives the buffer again. */
gboolean gpu_upload(GstBuffer *buffer)
{
    GstCudaMemory *memory = cuda_memory_of(buffer);
    GstMapInfo map;

    if (!memory)
        return TRUE;
    if (!gst_memory_map(&memory->mem, &map, GST_MAP_READ | GST_MAP_CUDA))
        return FALSE;
    gst_memory_unmap(&memory->mem, &map);
    return TRUE;
}
