#include "media/ffmpeg/vulkan_device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_GPUS 64
#define MAX_FAMILIES 16

#define NO_DRIVER                                                                                  \
    "Vulkan does not find this GPU (a container needs 'graphics' and 'video' in "                  \
    "NVIDIA_DRIVER_CAPABILITIES, and libegl1)"

struct vulkan_functions vk;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER; /* for vk, and these two */
static VkInstance instance;
static struct vulkan_device *devices;

static enum media_result open_instance(struct media_context *context)
{
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = "gpuring",
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    VkInstance made;

    vk.GetInstanceProcAddr =
        loader ? (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr") : NULL;
    if (!vk.GetInstanceProcAddr)
        return media_fail(context,
                          "the Vulkan loader, libvulkan.so.1, is missing (install libvulkan1)");

    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)vk.GetInstanceProcAddr(NULL, "vkCreateInstance");
    if (!create || create(&info, NULL, &made))
        return media_fail(context, NO_DRIVER);

    bool has_all = true;
#define LOAD(name)                                                                                 \
    has_all &= (vk.name = (PFN_vk##name)vk.GetInstanceProcAddr(made, "vk" #name)) != NULL;
    VULKAN_FUNCTIONS(LOAD)
    if (!has_all)
        return media_fail(context, "the Vulkan loader or the driver is too old for Vulkan Video");
    instance = made;
    return MEDIA_OK;
}

static bool find_gpu(struct vulkan_device *device)
{
    VkPhysicalDevice gpus[MAX_GPUS];
    uint32_t count = MAX_GPUS;

    if (vk.EnumeratePhysicalDevices(instance, &count, gpus) < 0)
        return false;
    for (uint32_t i = 0; i < count && !device->physical; i++) {
        VkPhysicalDeviceIDProperties id = {.sType =
                                               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                           .pNext = &id};

        vk.GetPhysicalDeviceProperties2(gpus[i], &all);
        if (memcmp(id.deviceUUID, device->uuid, VK_UUID_SIZE) == 0 &&
            all.properties.apiVersion >= VK_API_VERSION_1_3)
            device->physical = gpus[i];
    }
    return device->physical;
}

static bool find_family(struct vulkan_device *device)
{
    const VkQueueFlags wanted = VK_QUEUE_VIDEO_DECODE_BIT_KHR | VK_QUEUE_TRANSFER_BIT;
    VkQueueFamilyProperties2 families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;

    for (uint32_t i = 0; i < count; i++)
        families[i] =
            (VkQueueFamilyProperties2){.sType = VK_STRUCTURE_TYPE_QUEUE_FAMILY_PROPERTIES_2};
    vk.GetPhysicalDeviceQueueFamilyProperties2(device->physical, &count, families);
    for (uint32_t i = 0; i < count && !device->queue_count; i++) {
        const VkQueueFamilyProperties *family = &families[i].queueFamilyProperties;

        device->family = i;
        if ((family->queueFlags & wanted) == wanted)
            device->queue_count = MIN(family->queueCount, VULKAN_MAX_QUEUES);
    }
    return device->queue_count;
}

static bool choose_extensions(struct vulkan_device *device)
{
    static const struct {
        const char *name;
        VkVideoCodecOperationFlagsKHR codec; /* 0 for one that is required */
    } wanted[] = {
        {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, 0},
        {VK_KHR_VIDEO_QUEUE_EXTENSION_NAME, 0},
        {VK_KHR_VIDEO_DECODE_QUEUE_EXTENSION_NAME, 0},
        {VK_KHR_VIDEO_DECODE_H264_EXTENSION_NAME, VK_VIDEO_CODEC_OPERATION_DECODE_H264_BIT_KHR},
        {VK_KHR_VIDEO_DECODE_H265_EXTENSION_NAME, VK_VIDEO_CODEC_OPERATION_DECODE_H265_BIT_KHR},
        {VK_KHR_VIDEO_DECODE_AV1_EXTENSION_NAME, VK_VIDEO_CODEC_OPERATION_DECODE_AV1_BIT_KHR},
    };
    uint32_t count = 0;

    vk.EnumerateDeviceExtensionProperties(device->physical, NULL, &count, NULL);
    VkExtensionProperties *offered = calloc(count + 1, sizeof *offered);
    bool has_required =
        offered && !vk.EnumerateDeviceExtensionProperties(device->physical, NULL, &count, offered);
    for (size_t i = 0; has_required && i < sizeof wanted / sizeof *wanted; i++) {
        uint32_t at = 0;

        while (at < count && strcmp(offered[at].extensionName, wanted[i].name) != 0)
            at++;
        has_required = at < count || wanted[i].codec;
        if (at < count) {
            device->extensions[device->extension_count++] = wanted[i].name;
            device->codecs |= wanted[i].codec;
        }
    }
    free(offered);
    return has_required && device->codecs;
}

static enum media_result create(struct media_context *context, struct vulkan_device *device)
{
    static const float priorities[VULKAN_MAX_QUEUES] = {0};

    if (!find_gpu(device))
        return media_fail(context, NO_DRIVER);
    if (!find_family(device) || !choose_extensions(device))
        return media_fail(context,
                          "this GPU or its driver has no Vulkan Video queue that can also copy");

    device->features_1_3 = (VkPhysicalDeviceVulkan13Features){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .synchronization2 = VK_TRUE};
    device->features_1_2 = (VkPhysicalDeviceVulkan12Features){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .pNext = &device->features_1_3,
        .timelineSemaphore = VK_TRUE};
    device->features_1_1 = (VkPhysicalDeviceVulkan11Features){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
        .pNext = &device->features_1_2,
        .samplerYcbcrConversion = VK_TRUE};
    VkDeviceQueueCreateInfo queues = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = device->family,
                                      .queueCount = device->queue_count,
                                      .pQueuePriorities = priorities};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &device->features_1_1,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queues,
                               .enabledExtensionCount = device->extension_count,
                               .ppEnabledExtensionNames = device->extensions};
    VkResult result = vk.CreateDevice(device->physical, &info, NULL, &device->handle);
    if (result)
        return media_fail(context, "vkCreateDevice gave %d", result);

    vk.GetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    for (uint32_t i = 0; i < device->queue_count; i++) {
        vk.GetDeviceQueue(device->handle, device->family, i, &device->queues[i].handle);
        pthread_mutex_init(&device->queues[i].lock, NULL);
        STAILQ_INIT(&device->queues[i].line);
    }
    return MEDIA_OK;
}

static struct vulkan_device *add_device(struct media_context *context, const struct gpu *gpu)
{
    if (!instance && open_instance(context))
        return NULL;

    struct vulkan_device *device = calloc(1, sizeof *device);
    if (!device) {
        media_fail(context, "out of memory");
        return NULL;
    }
    memcpy(device->uuid, gpu_uuid(gpu), VK_UUID_SIZE);
    device->instance = instance;
    if (create(context, device)) {
        free(device);
        return NULL;
    }
    device->next = devices;
    return devices = device;
}

struct vulkan_device *vulkan_device_of(struct media_context *context, const struct gpu *gpu)
{
    pthread_mutex_lock(&opening);
    struct vulkan_device *device = devices;
    while (device && memcmp(device->uuid, gpu_uuid(gpu), VK_UUID_SIZE) != 0)
        device = device->next;
    if (!device)
        device = add_device(context, gpu);
    pthread_mutex_unlock(&opening);
    return device;
}
