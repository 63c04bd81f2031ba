/* A libvulkan.so.1 for the test driver's GPU. It decodes and copies nothing, so it shows only which
 * way frames take. Once the file "vulkan-fails" exists, its device is lost. If that file has any
 * bytes, its work never ends instead. */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

#define SMALLEST_PICTURE 48
#define QUEUES 2

struct object {
    VkDeviceSize size;
    char bytes[];
};

static char anything;

static VkResult do_nothing(void)
{
    return VK_SUCCESS;
}

static void *find(void *chain, VkStructureType type)
{
    VkBaseOutStructure *link = chain;

    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

static VkResult create_instance(const void *info, const void *allocator, void **result)
{
    (void)info, (void)allocator;
    *result = &anything;
    return VK_SUCCESS;
}

static VkResult create(void *parent, const void *info, const void *allocator, void **result)
{
    (void)parent;
    return create_instance(info, allocator, result);
}

static VkResult list_gpus(VkInstance instance, uint32_t *count, void **gpus)
{
    *count = 1;
    return create(instance, NULL, NULL, gpus);
}

static void describe_gpu(VkPhysicalDevice gpu, VkPhysicalDeviceProperties2 *all)
{
    VkPhysicalDeviceIDProperties *id = find(all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
    int (*get_uuid)(void *, int) =
        (int (*)(void *, int))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDeviceGetUuid_v2");

    (void)gpu;
    all->properties = (VkPhysicalDeviceProperties){
        .apiVersion = VK_API_VERSION_1_3,
        .limits = {.minMemoryMapAlignment = 64, .nonCoherentAtomSize = 64}};
    if (id && get_uuid)
        get_uuid(id->deviceUUID, 0);
}

static void list_families(VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties2 *families)
{
    (void)gpu;
    *count = 1;
    if (families)
        families->queueFamilyProperties = (VkQueueFamilyProperties){
            .queueFlags = VK_QUEUE_VIDEO_DECODE_BIT_KHR | VK_QUEUE_TRANSFER_BIT,
            .queueCount = QUEUES};
}

static VkResult list_extensions(VkPhysicalDevice gpu, const char *layer, uint32_t *count,
                                VkExtensionProperties *list)
{
    static const VkExtensionProperties all[] = {
        {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, 1}, {VK_KHR_VIDEO_QUEUE_EXTENSION_NAME, 1},
        {VK_KHR_VIDEO_DECODE_QUEUE_EXTENSION_NAME, 1}, {VK_KHR_VIDEO_DECODE_H264_EXTENSION_NAME, 1},
        {VK_KHR_VIDEO_DECODE_H265_EXTENSION_NAME, 1},
    };

    (void)gpu, (void)layer;
    *count = sizeof all / sizeof *all;
    if (list)
        memcpy(list, all, sizeof all);
    return VK_SUCCESS;
}

static void describe_memory(VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties *memory)
{
    (void)gpu;
    *memory = (VkPhysicalDeviceMemoryProperties){.memoryHeapCount = 1,
                                                 .memoryHeaps[0].size = VK_WHOLE_SIZE,
                                                 .memoryTypeCount = 1,
                                                 .memoryTypes[0].propertyFlags = 0xf};
}

static void describe_format(VkPhysicalDevice gpu, VkFormat format, VkFormatProperties2 *all)
{
    VkFormatProperties3 *wide = find(all, VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3);

    (void)gpu, (void)format;
    all->formatProperties = (VkFormatProperties){~0U, ~0U, ~0U};
    if (wide)
        wide->linearTilingFeatures = wide->optimalTilingFeatures = ~0U;
}

static VkResult describe_video(VkPhysicalDevice gpu, const void *profile,
                               VkVideoCapabilitiesKHR *video)
{
    VkVideoDecodeCapabilitiesKHR *decoding =
        find(video, VK_STRUCTURE_TYPE_VIDEO_DECODE_CAPABILITIES_KHR);

    (void)gpu, (void)profile;
    video->flags = VK_VIDEO_CAPABILITY_SEPARATE_REFERENCE_IMAGES_BIT_KHR;
    video->minBitstreamBufferOffsetAlignment = video->minBitstreamBufferSizeAlignment = 256;
    video->minCodedExtent = (VkExtent2D){SMALLEST_PICTURE, SMALLEST_PICTURE};
    video->maxCodedExtent = (VkExtent2D){4096, 4096};
    video->maxDpbSlots = video->maxActiveReferencePictures = 17;
    decoding->flags = VK_VIDEO_DECODE_CAPABILITY_DPB_AND_OUTPUT_COINCIDE_BIT_KHR;
    return VK_SUCCESS;
}

static VkResult list_video_formats(VkPhysicalDevice gpu, const void *info, uint32_t *count,
                                   VkVideoFormatPropertiesKHR *formats)
{
    (void)gpu, (void)info;
    *count = 1;
    if (formats)
        formats->format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    return VK_SUCCESS;
}

static VkResult allocate_commands(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                  void **commands)
{
    for (uint32_t i = 0; i < info->commandBufferCount; i++)
        create(device, info, NULL, &commands[i]);
    return VK_SUCCESS;
}

static VkResult allocate_memory(VkDevice device, VkMemoryAllocateInfo *info, const void *allocator,
                                struct object **memory)
{
    const VkImportMemoryFdInfoKHR *import = find(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);

    (void)device, (void)allocator;
    if (import)
        close(import->fd);
    *memory = calloc(1, sizeof **memory + (import ? 0 : info->allocationSize));
    return *memory ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                              const void *allocator, struct object **buffer)
{
    (void)device, (void)allocator;
    *buffer = malloc(sizeof **buffer);
    if (*buffer)
        (*buffer)->size = info->size;
    return *buffer ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

static void free_object(VkDevice device, struct object *object)
{
    (void)device;
    free(object);
}

static VkResult map(VkDevice device, struct object *memory, VkDeviceSize offset, VkDeviceSize size,
                    VkFlags flags, void **bytes)
{
    (void)device, (void)size, (void)flags;
    *bytes = memory->bytes + offset;
    return VK_SUCCESS;
}

static void buffer_needs(VkDevice device, const struct object *buffer, VkMemoryRequirements *needs)
{
    (void)device;
    *needs = (VkMemoryRequirements){buffer->size, 1, 1};
}

static void buffer_needs_2(VkDevice device, const VkBufferMemoryRequirementsInfo2 *info,
                           VkMemoryRequirements2 *needs)
{
    buffer_needs(device, (const struct object *)info->buffer, &needs->memoryRequirements);
}

static void image_needs(VkDevice device, const void *info, VkMemoryRequirements2 *needs)
{
    (void)info;
    buffer_needs(device, &(struct object){1}, &needs->memoryRequirements);
}

static VkResult wait_for_work(void)
{
    struct stat file;

    if (stat("vulkan-fails", &file) < 0)
        return VK_SUCCESS;
    return file.st_size ? VK_TIMEOUT : VK_ERROR_DEVICE_LOST;
}

__attribute__((visibility("default"))) PFN_vkVoidFunction vkGetInstanceProcAddr(void *parent,
                                                                                const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(void *parent, const char *name)
{
#define GIVE(wanted, function)                                                                     \
    if (strcmp(name, "vk" wanted) == 0)                                                            \
    return (PFN_vkVoidFunction)(function)
    (void)parent;
    GIVE("GetDeviceProcAddr", vkGetInstanceProcAddr);
    GIVE("CreateInstance", create_instance);
    GIVE("EnumeratePhysicalDevices", list_gpus);
    GIVE("GetPhysicalDeviceProperties2", describe_gpu);
    GIVE("GetPhysicalDeviceQueueFamilyProperties", list_families); /* only asked for the count */
    GIVE("GetPhysicalDeviceQueueFamilyProperties2", list_families);
    GIVE("EnumerateDeviceExtensionProperties", list_extensions);
    GIVE("GetPhysicalDeviceMemoryProperties", describe_memory);
    GIVE("GetPhysicalDeviceFormatProperties2", describe_format);
    GIVE("GetPhysicalDeviceVideoCapabilitiesKHR", describe_video);
    GIVE("GetPhysicalDeviceVideoFormatPropertiesKHR", list_video_formats);
    GIVE("AllocateCommandBuffers", allocate_commands);
    GIVE("AllocateMemory", allocate_memory);
    GIVE("FreeMemory", free_object);
    GIVE("MapMemory", map);
    GIVE("CreateBuffer", create_buffer);
    GIVE("DestroyBuffer", free_object);
    GIVE("GetBufferMemoryRequirements", buffer_needs);
    GIVE("GetBufferMemoryRequirements2", buffer_needs_2);
    GIVE("GetImageMemoryRequirements2", image_needs);
    GIVE("WaitForFences", wait_for_work);
    return strncmp(name, "vkCreate", strlen("vkCreate")) == 0 ? (PFN_vkVoidFunction)create
                                                              : (PFN_vkVoidFunction)do_nothing;
}
