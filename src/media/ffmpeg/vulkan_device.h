/* The one Vulkan device that a process has on a GPU, which lasts as long as the process. It has
 * only the queues of the video engines, and those can also copy. Any thread may use it. */
#ifndef MEDIA_FFMPEG_VULKAN_DEVICE_H
#define MEDIA_FFMPEG_VULKAN_DEVICE_H

#include "media/gpu.h"

#define VK_NO_PROTOTYPES
#include <pthread.h>
#include <sys/queue.h>
#include <vulkan/vulkan_core.h>

#define VULKAN_MAX_QUEUES 16
#define VULKAN_MAX_EXTENSIONS 8

// clang-format off
#define VULKAN_FUNCTIONS(X) \
    X(AllocateCommandBuffers) X(AllocateMemory) X(BeginCommandBuffer) X(BindBufferMemory) \
    X(CmdCopyImageToBuffer) X(CmdPipelineBarrier) X(CreateBuffer) \
    X(CreateCommandPool) X(CreateDevice) X(CreateFence) \
    X(CreateVideoSessionKHR) X(CreateVideoSessionParametersKHR) X(DestroyBuffer) \
    X(DestroyCommandPool) X(DestroyFence) X(EndCommandBuffer) \
    X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) X(FreeMemory) \
    X(GetBufferMemoryRequirements) X(GetDeviceProcAddr) X(GetDeviceQueue) \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties2) \
    X(GetPhysicalDeviceQueueFamilyProperties2) X(MapMemory) X(QueueSubmit2) X(ResetFences) \
    X(WaitForFences)
// clang-format on

/* Filled in once a device has been opened. */
extern struct vulkan_functions {
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
#define DECLARE(name) PFN_vk##name name;
    VULKAN_FUNCTIONS(DECLARE)
#undef DECLARE
} vk;

/* One video engine's. */
struct vulkan_queue {
    VkQueue handle;
    pthread_mutex_t lock;              /* for both */
    STAILQ_HEAD(, vulkan_waiter) line; /* in the order of their work */
    atomic_uint users; /* decoders that have unfinished work on it; only a guide for choosing */
};

struct vulkan_device {
    struct vulkan_device *next;
    uint8_t uuid[VK_UUID_SIZE];
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice handle;
    VkPhysicalDeviceMemoryProperties memory;

    /* What it was made with. The first extension is for the slots, and the rest are for decoding.
     */
    VkPhysicalDeviceVulkan11Features features_1_1;
    VkPhysicalDeviceVulkan12Features features_1_2;
    VkPhysicalDeviceVulkan13Features features_1_3;
    const char *extensions[VULKAN_MAX_EXTENSIONS];
    uint32_t extension_count;
    VkVideoCodecOperationFlagsKHR codecs;

    uint32_t family, queue_count;
    struct vulkan_queue queues[VULKAN_MAX_QUEUES];
    atomic_uint next_queue; /* likewise */
    atomic_uint decoders;
    atomic_bool is_lost; /* or its work has stopped ending; sequentially consistent */
};

/* Gives the device, or NULL and a message that says what is missing. */
struct vulkan_device *vulkan_device_of(struct media_context *context, const struct gpu *gpu);

#endif
