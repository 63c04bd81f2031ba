/* FFmpeg takes all its Vulkan functions from us, and a few of them are ours. Left to itself, it
 * uses two of the engines, sizes each session for the largest picture there is, has a semaphore for
 * each surface, submits each step by itself, and waits for ever.
 */
#include "media/ffmpeg/vulkan.h"

#include "media/ffmpeg/vulkan_copy.h"

#include <libavutil/hwcontext_vulkan.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_BLOCK 64 /* of H.264 and HEVC, in pixels */

/* A GPU with no CUDA context lowers its clocks, and then decodes little more than half as fast. An
 * idle context keeps them up, and beyond this many decoders its memory is worth that. */
#define MOST_DECODERS_WITH_NO_CONTEXT 64

struct vulkan_decoder {
    struct vulkan_work work;
    struct vulkan_copier copier;
    AVBufferRef *device;
    VkExtent2D largest; /* picture of the next session, or zero for any */
    bool has_met_fields;
};

static const struct {
    enum AVCodecID id;
    VkVideoCodecOperationFlagsKHR operation;
    const char *name;
} known_codecs[] = {
    {AV_CODEC_ID_H264, VK_VIDEO_CODEC_OPERATION_DECODE_H264_BIT_KHR, "H.264"},
    {AV_CODEC_ID_HEVC, VK_VIDEO_CODEC_OPERATION_DECODE_H265_BIT_KHR, "HEVC"},
    {AV_CODEC_ID_AV1, VK_VIDEO_CODEC_OPERATION_DECODE_AV1_BIT_KHR, "AV1"},
};

/* == What FFmpeg calls == */

static _Thread_local struct vulkan_decoder *current;

void vulkan_enter(struct vulkan_decoder *decoder)
{
    current = decoder;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo2 *info, VkFence fence)
{
    (void)queue;
    if (count != 1 || info->commandBufferInfoCount != 1)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    return vulkan_work_add(&current->work,
                           (struct vulkan_step){info->pCommandBufferInfos->commandBuffer, fence});
}

/* Its semaphores only put the work in order, which vulkan_work does without them. */
static VkResult create_semaphore(VkDevice device, const VkSemaphoreCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkSemaphore *semaphore)
{
    static char anything;

    (void)device, (void)info, (void)allocator;
    *semaphore = (VkSemaphore)&anything;
    return VK_SUCCESS;
}

static void destroy_semaphore(VkDevice device, VkSemaphore semaphore,
                              const VkAllocationCallbacks *allocator)
{
    (void)device, (void)semaphore, (void)allocator;
}

static VkResult wait_for_semaphores(VkDevice device, const VkSemaphoreWaitInfo *wait,
                                    uint64_t timeout)
{
    (void)device, (void)wait, (void)timeout;
    return vulkan_work_finish(&current->work);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences,
                                VkBool32 all, uint64_t timeout)
{
    (void)device, (void)all, (void)timeout;
    for (uint32_t i = 0; i < count; i++)
        if (vulkan_work_has(&current->work, fences[i]))
            return vulkan_work_finish(&current->work);
    return VK_SUCCESS;
}

static VkResult get_fence_status(VkDevice device, VkFence fence)
{
    (void)device;
    return vulkan_work_has(&current->work, fence) ? VK_NOT_READY : VK_SUCCESS;
}

static VkResult reset_fences(VkDevice device, uint32_t count, const VkFence *fences)
{
    (void)device, (void)count, (void)fences;
    return VK_SUCCESS;
}

static VkResult create_session(VkDevice device, const VkVideoSessionCreateInfoKHR *asked,
                               const VkAllocationCallbacks *allocator, VkVideoSessionKHR *session)
{
    VkVideoSessionCreateInfoKHR info = *asked;

    if (current->largest.width) {
        info.maxCodedExtent.width = FFMIN(info.maxCodedExtent.width, current->largest.width);
        info.maxCodedExtent.height = FFMIN(info.maxCodedExtent.height, current->largest.height);
    }
    return vk.CreateVideoSessionKHR(device, &info, allocator, session);
}

/* FFmpeg makes a session before it knows whether an H.264 stream has fields, and so the wrong kind.
 */
static VkResult create_parameters(VkDevice device,
                                  const VkVideoSessionParametersCreateInfoKHR *info,
                                  const VkAllocationCallbacks *allocator,
                                  VkVideoSessionParametersKHR *result)
{
    const VkVideoDecodeH264SessionParametersCreateInfoKHR *h264 = info->pNext;
    bool is_h264 =
        h264 &&
        h264->sType == VK_STRUCTURE_TYPE_VIDEO_DECODE_H264_SESSION_PARAMETERS_CREATE_INFO_KHR;
    const VkVideoDecodeH264SessionParametersAddInfoKHR *sets =
        is_h264 ? h264->pParametersAddInfo : NULL;

    for (uint32_t i = 0; sets && i < sets->stdSPSCount; i++)
        current->has_met_fields |= !sets->pStdSPSs[i].flags.frame_mbs_only_flag;
    return current->has_met_fields
               ? VK_ERROR_INITIALIZATION_FAILED
               : vk.CreateVideoSessionParametersKHR(device, info, allocator, result);
}

static PFN_vkVoidFunction device_function(VkDevice device, const char *name)
{
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } ours[] = {
        {"vkQueueSubmit2", (PFN_vkVoidFunction)submit},
        {"vkCreateSemaphore", (PFN_vkVoidFunction)create_semaphore},
        {"vkDestroySemaphore", (PFN_vkVoidFunction)destroy_semaphore},
        {"vkWaitSemaphores", (PFN_vkVoidFunction)wait_for_semaphores},
        {"vkWaitForFences", (PFN_vkVoidFunction)wait_for_fences},
        {"vkGetFenceStatus", (PFN_vkVoidFunction)get_fence_status},
        {"vkResetFences", (PFN_vkVoidFunction)reset_fences},
        {"vkCreateVideoSessionKHR", (PFN_vkVoidFunction)create_session},
        {"vkCreateVideoSessionParametersKHR", (PFN_vkVoidFunction)create_parameters},
    };

    for (size_t i = 0; i < FF_ARRAY_ELEMS(ours); i++)
        if (strcmp(name, ours[i].name) == 0)
            return ours[i].function;
    return vk.GetDeviceProcAddr(device, name);
}

static PFN_vkVoidFunction instance_function(VkInstance instance, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)device_function
                                                    : vk.GetInstanceProcAddr(instance, name);
}

/* == Decoders == */

enum media_result vulkan_start(struct media_context *context, const struct gpu *gpu,
                               struct text *codecs)
{
    enum AVHWDeviceType type = av_hwdevice_iterate_types(AV_HWDEVICE_TYPE_NONE);

    while (type != AV_HWDEVICE_TYPE_NONE && type != AV_HWDEVICE_TYPE_VULKAN)
        type = av_hwdevice_iterate_types(type);
    *codecs = (struct text){0};
    if (type == AV_HWDEVICE_TYPE_NONE)
        return media_fail(context, "this FFmpeg was built without Vulkan");

    const struct vulkan_device *device = vulkan_device_of(context, gpu);
    for (size_t i = 0; device && i < FF_ARRAY_ELEMS(known_codecs); i++)
        if (device->codecs & known_codecs[i].operation)
            *codecs = text_format("%s%s%s", codecs->chars, *codecs->chars ? ", " : "",
                                  known_codecs[i].name);
    return device ? MEDIA_OK : MEDIA_ERROR;
}

/* Each decoder has its own view of the device, so that FFmpeg's locks are not shared. */
static bool show_device_to_ffmpeg(struct vulkan_decoder *decoder)
{
    struct vulkan_device *device = decoder->work.device;

    decoder->device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_VULKAN);
    if (!decoder->device)
        return false;

    AVVulkanDeviceContext *shown = ((AVHWDeviceContext *)decoder->device->data)->hwctx;
    shown->get_proc_addr = instance_function;
    shown->inst = device->instance;
    shown->phys_dev = device->physical;
    shown->act_dev = device->handle;
    shown->device_features = (VkPhysicalDeviceFeatures2){
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &device->features_1_1};
    /* Without the first, it does not make its surfaces exportable. */
    shown->enabled_dev_extensions = device->extensions + 1;
    shown->nb_enabled_dev_extensions = (int)device->extension_count - 1;
    /* It asks for a compute queue, but only to set a new surface's layout, which any queue can do.
     */
    shown->qf[shown->nb_qf++] = (AVVulkanDeviceQueueFamily){
        .idx = (int)device->family,
        .num = 1,
        .flags = VK_QUEUE_VIDEO_DECODE_BIT_KHR | VK_QUEUE_TRANSFER_BIT | VK_QUEUE_COMPUTE_BIT,
        .video_caps = device->codecs};
    return av_hwdevice_ctx_init(decoder->device) >= 0;
}

static bool decodes(const struct vulkan_device *device, enum AVCodecID id)
{
    for (size_t i = 0; i < FF_ARRAY_ELEMS(known_codecs); i++)
        if (known_codecs[i].id == id)
            return device->codecs & known_codecs[i].operation;
    return false;
}

struct text vulkan_open(struct media_context *context, const struct gpu *gpu, enum AVCodecID id,
                        struct vulkan_decoder **result)
{
    struct vulkan_device *device = vulkan_device_of(context, gpu);

    *result = NULL;
    if (!device)
        return text_format("%.120s", context->message);
    if (!decodes(device, id))
        return text_format("Vulkan does not decode %s on this GPU", avcodec_get_name(id));

    struct vulkan_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return text_format("out of memory");
    if (device->decoders++ == MOST_DECODERS_WITH_NO_CONTEXT)
        gpu_start_cuda(context, gpu); /* a failure only costs speed */
    vulkan_enter(decoder);
    vulkan_copier_init(&decoder->copier, gpu, &decoder->work);
    if (vulkan_work_open(&decoder->work, device) || !show_device_to_ffmpeg(decoder)) {
        vulkan_close(decoder);
        return text_format("FFmpeg cannot use this Vulkan driver");
    }
    *result = decoder;
    return (struct text){0};
}

void vulkan_close(struct vulkan_decoder *decoder)
{
    if (!decoder)
        return;
    av_buffer_unref(&decoder->device);
    vulkan_work_close(&decoder->work);
    vulkan_copier_close(&decoder->copier);
    decoder->work.device->decoders--;
    vulkan_enter(NULL);
    free(decoder);
}

void vulkan_give_surfaces(struct vulkan_decoder *decoder, AVCodecContext *codec)
{
    AVBufferRef *reference = NULL;

    if (avcodec_get_hw_frames_parameters(codec, decoder->device, AV_PIX_FMT_VULKAN, &reference))
        return;

    enum AVPixelFormat format = ((AVHWFramesContext *)reference->data)->sw_format;
    if ((format != AV_PIX_FMT_NV12 && format != AV_PIX_FMT_P010) ||
        av_hwframe_ctx_init(reference) < 0) {
        av_buffer_unref(&reference);
        return;
    }
    codec->hw_frames_ctx = reference;
    /* AV1 may change its size within a session. */
    if (codec->codec_id != AV_CODEC_ID_AV1)
        decoder->largest = (VkExtent2D){FFALIGN(codec->coded_width, LARGEST_BLOCK),
                                        FFALIGN(codec->coded_height, LARGEST_BLOCK)};
}

bool vulkan_has_met_fields(const struct vulkan_decoder *decoder)
{
    return decoder->has_met_fields;
}

enum media_result vulkan_check(struct media_context *context, const struct vulkan_decoder *decoder)
{
    return vulkan_copier_check(context, &decoder->copier);
}

void vulkan_lend(struct vulkan_decoder *decoder, const AVFrame *surface, struct picture *picture)
{
    decoder->copier.surface = surface;
    picture->surface = &decoder->copier.lent;
}
