/* One decoder's work on a device, all of which runs in order.
 *
 * Its steps are collected until somebody must wait for one, and then go to the least used queue
 * together, with barriers between them. The driver takes one submission at a time, and each takes
 * longer for every semaphore that exists. This way a frame needs one, and no semaphore. */
#ifndef MEDIA_FFMPEG_VULKAN_WORK_H
#define MEDIA_FFMPEG_VULKAN_WORK_H

#include "media/ffmpeg/vulkan_device.h"

#define VULKAN_MAX_STEPS 8

struct vulkan_work {
    struct vulkan_device *device;
    VkCommandPool pool;
    VkCommandBuffer barrier;
    VkCommandBuffer commands; /* for the caller to record */
    VkFence fence;

    struct vulkan_step {
        VkCommandBuffer commands;
        VkFence name; /* the driver never sees it */
    } steps[VULKAN_MAX_STEPS];
    uint32_t step_count;
};

/* Close it whatever the result. */
VkResult vulkan_work_open(struct vulkan_work *work, struct vulkan_device *device);
void vulkan_work_close(struct vulkan_work *work);

VkResult vulkan_work_add(struct vulkan_work *work, struct vulkan_step step);
bool vulkan_work_has(const struct vulkan_work *work, VkFence name);

/* Runs the steps, and waits for them. Many seconds count as the loss of the device, after which
 * nothing runs. */
VkResult vulkan_work_finish(struct vulkan_work *work);

#endif
