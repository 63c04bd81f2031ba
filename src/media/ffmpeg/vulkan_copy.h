/* Copies a decoder's surfaces into a ring's slots or host memory, on the queue that decoded them.
 */
#ifndef MEDIA_FFMPEG_VULKAN_COPY_H
#define MEDIA_FFMPEG_VULKAN_COPY_H

#include "media/ffmpeg/compat.h"
#include "media/ffmpeg/vulkan_work.h"

struct vulkan_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    uint64_t size;
};

/* It must not move. */
struct vulkan_copier {
    struct gpu_surface lent; /* first, so that a picture leads back here */
    const AVFrame *surface;
    struct vulkan_work *work;

    struct vulkan_buffer slots; /* of the ring and generation below */
    uint64_t ring_id;
    uint32_t generation;
    struct vulkan_buffer on_host;
    uint8_t *host_bytes;
};

void vulkan_copier_init(struct vulkan_copier *copier, const struct gpu *gpu,
                        struct vulkan_work *work);
void vulkan_copier_close(struct vulkan_copier *copier);

/* Fails, and marks the gpu as failed, if the device is lost. */
enum media_result vulkan_copier_check(struct media_context *context,
                                      const struct vulkan_copier *copier);

#endif
