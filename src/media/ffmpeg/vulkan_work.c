#include "media/ffmpeg/vulkan_work.h"

#include "media/clock.h"

/* In several waits, since one may pass while the process is stopped. */
#define WAITS 5
#define EACH_WAIT (2 * SECOND)

struct vulkan_waiter {
    pthread_cond_t is_first;
    STAILQ_ENTRY(vulkan_waiter) link;
};

static VkResult record_barrier(VkCommandBuffer commands)
{
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    VkMemoryBarrier everything = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                  .dstAccessMask =
                                      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    VkResult result = vk.BeginCommandBuffer(commands, &begin);

    if (result)
        return result;
    vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                          VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &everything, 0, NULL, 0, NULL);
    return vk.EndCommandBuffer(commands);
}

VkResult vulkan_work_open(struct vulkan_work *work, struct vulkan_device *device)
{
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = device->family};

    *work = (struct vulkan_work){.device = device};

    VkResult result = vk.CreateCommandPool(device->handle, &pool, NULL, &work->pool);
    VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandPool = work->pool,
                                       .commandBufferCount = 1};
    if (!result)
        result = vk.AllocateCommandBuffers(device->handle, &one, &work->commands);
    if (!result)
        result = vk.AllocateCommandBuffers(device->handle, &one, &work->barrier);
    if (!result)
        result = vk.CreateFence(device->handle, &fence, NULL, &work->fence);
    return result ? result : record_barrier(work->barrier);
}

void vulkan_work_close(struct vulkan_work *work)
{
    vulkan_work_finish(work);
    if (work->device->is_lost) /* and they may still be in use */
        return;
    vk.DestroyFence(work->device->handle, work->fence, NULL);
    vk.DestroyCommandPool(work->device->handle, work->pool, NULL);
}

static struct vulkan_queue *least_used(struct vulkan_device *device)
{
    uint32_t first = device->next_queue++; /* so that those who choose at once choose apart */
    struct vulkan_queue *best = &device->queues[first % device->queue_count];

    for (uint32_t i = 1; i < device->queue_count; i++) {
        struct vulkan_queue *queue = &device->queues[(first + i) % device->queue_count];

        if (queue->users < best->users)
            best = queue;
    }
    return best;
}

static VkResult submit(const struct vulkan_work *work, VkQueue queue)
{
    VkCommandBufferSubmitInfo parts[2 * VULKAN_MAX_STEPS];
    VkSubmitInfo2 info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                          .commandBufferInfoCount = 2 * work->step_count - 1,
                          .pCommandBufferInfos = parts};

    for (uint32_t i = 0; i < info.commandBufferInfoCount; i++)
        parts[i] = (VkCommandBufferSubmitInfo){
            .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
            .commandBuffer = i % 2 ? work->barrier : work->steps[i / 2].commands};
    return work->device->is_lost ? VK_ERROR_DEVICE_LOST
                                 : vk.QueueSubmit2(queue, 1, &info, work->fence);
}

static VkResult wait_for_fence(const struct vulkan_work *work)
{
    VkResult result = VK_TIMEOUT;

    for (int i = 0; i < WAITS && result == VK_TIMEOUT && !work->device->is_lost; i++)
        result = vk.WaitForFences(work->device->handle, 1, &work->fence, VK_TRUE, EACH_WAIT);
    return result;
}

/* The driver wakes all its waiters whenever any work ends. A queue's work ends in order, so only
 * the first in its line waits there. */
static VkResult run(const struct vulkan_work *work, struct vulkan_queue *queue)
{
    struct vulkan_waiter waiter = {.is_first = PTHREAD_COND_INITIALIZER};

    pthread_mutex_lock(&queue->lock);
    VkResult result = submit(work, queue->handle);
    STAILQ_INSERT_TAIL(&queue->line, &waiter, link);
    while (STAILQ_FIRST(&queue->line) != &waiter)
        pthread_cond_wait(&waiter.is_first, &queue->lock);
    pthread_mutex_unlock(&queue->lock);

    if (!result)
        result = wait_for_fence(work);
    if (result)
        work->device->is_lost = true;

    pthread_mutex_lock(&queue->lock);
    STAILQ_REMOVE_HEAD(&queue->line, link);
    if (!STAILQ_EMPTY(&queue->line))
        pthread_cond_signal(&STAILQ_FIRST(&queue->line)->is_first);
    pthread_mutex_unlock(&queue->lock);
    return result;
}

VkResult vulkan_work_finish(struct vulkan_work *work)
{
    if (work->step_count) {
        struct vulkan_queue *queue = least_used(work->device);

        queue->users++;
        if (!run(work, queue) && vk.ResetFences(work->device->handle, 1, &work->fence))
            work->device->is_lost = true;
        queue->users--;
        work->step_count = 0;
    }
    return work->device->is_lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

VkResult vulkan_work_add(struct vulkan_work *work, struct vulkan_step step)
{
    if (work->step_count == VULKAN_MAX_STEPS)
        vulkan_work_finish(work);
    if (work->device->is_lost)
        return VK_ERROR_DEVICE_LOST;
    work->steps[work->step_count++] = step;
    return VK_SUCCESS;
}

bool vulkan_work_has(const struct vulkan_work *work, VkFence name)
{
    for (uint32_t i = 0; i < work->step_count; i++)
        if (work->steps[i].name == name)
            return true;
    return false;
}
