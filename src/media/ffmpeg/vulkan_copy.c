#include "media/ffmpeg/vulkan_copy.h"

#include <fcntl.h>
#include <libavutil/hwcontext_vulkan.h>
#include <unistd.h>

#define ON_HOST                                                                                    \
    (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |                  \
     VK_MEMORY_PROPERTY_HOST_CACHED_BIT)

enum media_result vulkan_copier_check(struct media_context *context,
                                      const struct vulkan_copier *copier)
{
    if (!copier->work->device->is_lost)
        return MEDIA_OK;
    gpu_mark_failed(copier->lent.gpu);
    return media_fail(context, "this process's Vulkan device has failed: restart the process");
}

static enum media_result check(struct media_context *context, const struct vulkan_copier *copier,
                               const char *action, VkResult result)
{
    if (!result)
        return MEDIA_OK;
    return vulkan_copier_check(context, copier)
               ? MEDIA_ERROR
               : media_fail(context, "Vulkan cannot %s (error %d)", action, result);
}

/* == Buffers == */

static void free_buffer(const struct vulkan_device *device, struct vulkan_buffer *buffer)
{
    if (!device->is_lost) { /* or a copy may still be using it */
        vk.DestroyBuffer(device->handle, buffer->handle, NULL);
        vk.FreeMemory(device->handle, buffer->memory, NULL);
    }
    *buffer = (struct vulkan_buffer){0};
}

static uint32_t memory_type(const struct vulkan_device *device, uint32_t allowed,
                            VkMemoryPropertyFlags wanted)
{
    uint32_t type = 0;

    while (type + 1 < device->memory.memoryTypeCount &&
           !(allowed >> type & 1 &&
             (device->memory.memoryTypes[type].propertyFlags & wanted) == wanted))
        type++;
    return type;
}

/* Replaces a buffer: with the memory of a descriptor, which it takes over, or for -1 with new host
 * memory. */
static VkResult make_buffer(const struct vulkan_device *device, uint64_t size, int fd,
                            struct vulkan_buffer *buffer)
{
    VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VkImportMemoryFdInfoKHR import = {.sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR,
                                      .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
                                      .fd = fd};
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .pNext = fd < 0 ? NULL : &external,
                               .size = size,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;

    free_buffer(device, buffer);
    VkResult result = vk.CreateBuffer(device->handle, &info, NULL, &buffer->handle);
    if (!result) {
        vk.GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
        VkMemoryAllocateInfo memory = {
            .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
            .pNext = fd < 0 ? NULL : &import,
            .allocationSize = needs.size,
            .memoryTypeIndex = memory_type(device, needs.memoryTypeBits,
                                           fd < 0 ? ON_HOST : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)};
        result = vk.AllocateMemory(device->handle, &memory, NULL, &buffer->memory);
    }
    if (result && fd >= 0)
        close(fd);
    if (!result)
        result = vk.BindBufferMemory(device->handle, buffer->handle, buffer->memory, 0);
    buffer->size = result ? 0 : size;
    return result;
}

/* == Copying == */

static void record(const struct vulkan_copier *copier, const struct picture *picture,
                   VkBuffer target, uint64_t offset)
{
    const AVFrame *surface = copier->surface;
    const AVVkFrame *frame = (const AVVkFrame *)surface->data[0];
    const struct gpuring_image *image = &picture->desc.image;
    bool to_host = target == copier->on_host.handle;
    VkBufferImageCopy planes[2];
    VkImageMemoryBarrier before = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                   .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                   .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
                                   .oldLayout = frame->layout[0],
                                   .newLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                                   .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .image = frame->img[0],
                                   .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkBufferMemoryBarrier after = {.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                   .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                   .dstAccessMask = to_host ? VK_ACCESS_HOST_READ_BIT : 0,
                                   .srcQueueFamilyIndex = copier->work->device->family,
                                   .dstQueueFamilyIndex = to_host ? copier->work->device->family
                                                                  : VK_QUEUE_FAMILY_EXTERNAL,
                                   .buffer = target,
                                   .offset = offset,
                                   .size = picture->size};

    for (uint32_t i = 0; i < 2; i++)
        planes[i] = (VkBufferImageCopy){
            .bufferOffset = offset + image->offset[i],
            .imageSubresource = {i ? VK_IMAGE_ASPECT_PLANE_1_BIT : VK_IMAGE_ASPECT_PLANE_0_BIT, 0,
                                 0, 1},
            .imageOffset = {(int32_t)surface->crop_left >> i, (int32_t)surface->crop_top >> i, 0},
            .imageExtent = {image->width >> i, image->height >> i, 1}};
    vk.CmdPipelineBarrier(copier->work->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                          VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &before);
    vk.CmdCopyImageToBuffer(copier->work->commands, frame->img[0], before.newLayout, target, 2,
                            planes);
    vk.CmdPipelineBarrier(copier->work->commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                          to_host ? VK_PIPELINE_STAGE_HOST_BIT
                                  : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                          0, 0, NULL, 1, &after, 0, NULL);
}

/* Copies a tightly packed picture, and waits. The codec has one thread, so the frame needs no lock.
 */
static VkResult copy(struct vulkan_copier *copier, const struct picture *picture, VkBuffer target,
                     uint64_t offset)
{
    AVVkFrame *frame = (AVVkFrame *)copier->surface->data[0];
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkResult result = vk.BeginCommandBuffer(copier->work->commands, &begin);

    if (result)
        return result;
    record(copier, picture, target, offset);
    result = vk.EndCommandBuffer(copier->work->commands);
    if (result)
        return result;
    frame->layout[0] = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    frame->access[0] = VK_ACCESS_TRANSFER_READ_BIT;
    vulkan_work_add(copier->work, (struct vulkan_step){.commands = copier->work->commands});
    return vulkan_work_finish(copier->work);
}

/* A reserved slot lies in its ring's newest memory, so one import at a time is enough. */
static enum media_result copy_to_slot(struct media_context *context, const struct picture *picture,
                                      uint64_t ring_id, const struct gpuring_frame *slot)
{
    struct vulkan_copier *copier = (struct vulkan_copier *)picture->surface;
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    if (!copier->slots.size || ring_id != copier->ring_id ||
        slot->generation != copier->generation) {
        if (media_check(context, gpuring_frame_memory(slot, &memory)))
            return MEDIA_ERROR;

        int fd = fcntl(memory.fd, F_DUPFD_CLOEXEC, 0);
        if (check(context, copier, "import the slots",
                  fd < 0 ? VK_ERROR_TOO_MANY_OBJECTS
                         : make_buffer(copier->work->device, memory.size, fd, &copier->slots)))
            return MEDIA_ERROR;
        copier->ring_id = ring_id;
        copier->generation = slot->generation;
    }
    return check(context, copier, "copy a picture",
                 copy(copier, picture, copier->slots.handle, slot->offset));
}

static VkResult fit_host_buffer(struct vulkan_copier *copier, uint64_t size)
{
    const struct vulkan_device *device = copier->work->device;

    if (copier->host_bytes && copier->on_host.size >= size)
        return VK_SUCCESS;
    copier->host_bytes = NULL;

    VkResult result = make_buffer(device, size, -1, &copier->on_host);
    return result ? result
                  : vk.MapMemory(device->handle, copier->on_host.memory, 0, VK_WHOLE_SIZE, 0,
                                 (void **)&copier->host_bytes);
}

static enum media_result download(struct media_context *context, const struct picture *picture)
{
    struct vulkan_copier *copier = (struct vulkan_copier *)picture->surface;
    const struct gpuring_image *image = &picture->desc.image;
    struct picture tight = *picture;

    if (media_check(context, picture_pack(&tight, image->format)) ||
        check(context, copier, "get host memory", fit_host_buffer(copier, tight.size)) ||
        check(context, copier, "copy a picture", copy(copier, &tight, copier->on_host.handle, 0)))
        return MEDIA_ERROR;
    for (uint32_t i = 0; i < image->planes; i++) {
        struct gpuring_plane plane = picture_plane(&tight, i);

        av_image_copy_plane(picture->bytes + image->offset[i], (int)image->pitch[i],
                            copier->host_bytes + tight.desc.image.offset[i], (int)plane.row_size,
                            (int)plane.row_size, (int)plane.rows);
    }
    return MEDIA_OK;
}

void vulkan_copier_init(struct vulkan_copier *copier, const struct gpu *gpu,
                        struct vulkan_work *work)
{
    *copier = (struct vulkan_copier){.lent = {gpu, copy_to_slot, download}, .work = work};
}

void vulkan_copier_close(struct vulkan_copier *copier)
{
    const struct vulkan_device *device = copier->work->device;

    free_buffer(device, &copier->slots);
    free_buffer(device, &copier->on_host);
}
