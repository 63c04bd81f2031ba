#include "media/ffmpeg/nvdec.h"

#include <dlfcn.h>
#include <libavutil/hwcontext.h>

/* With these, FFmpeg's header needs no toolkit. */
#define CUDA_VERSION 11070
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
#include <libavutil/hwcontext_cuda.h>

static bool has_driver(void)
{
    void *library = dlopen("libnvcuvid.so.1", RTLD_LAZY | RTLD_NODELETE);

    return library && dlclose(library) == 0;
}

static void free_placeholders(AVHWFramesContext *frames)
{
    av_buffer_pool_uninit(&frames->pool);
}

/* From release 8 on, FFmpeg asks NVDEC for all the chroma of a 4:2:2 JPEG. */
static bool can_lend(enum AVPixelFormat format)
{
    return format == AV_PIX_FMT_NV12 || format == AV_PIX_FMT_P010 || format == AV_PIX_FMT_NV16;
}

/* Left to itself, libavcodec adds three surfaces for filters, each with an output buffer. Frames
 * point into those buffers, so the pool needs only placeholders. */
bool nvdec_give_surfaces(struct nvdec *nvdec, AVCodecContext *codec)
{
    AVBufferRef *reference = NULL;

    if (avcodec_get_hw_frames_parameters(codec, nvdec->device, AV_PIX_FMT_CUDA, &reference))
        return false;

    AVHWFramesContext *frames = (AVHWFramesContext *)reference->data;
    frames->free = free_placeholders;
    frames->pool = av_buffer_pool_init(1, NULL);
    if (!can_lend(frames->sw_format) || !frames->pool || av_hwframe_ctx_init(reference) < 0) {
        av_buffer_unref(&reference);
        return false;
    }
    codec->hw_frames_ctx = reference;
    return true;
}

/* FFmpeg would make a context for each decoder, and refuses a primary one that is in use. */
static bool share_context(struct nvdec *nvdec)
{
    nvdec->device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA);
    if (!nvdec->device)
        return false;

    AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)nvdec->device->data)->hwctx;
    cuda->cuda_ctx = nvdec->queue.context;
    cuda->stream = nvdec->queue.stream;
    return av_hwdevice_ctx_init(nvdec->device) >= 0;
}

struct text nvdec_open(struct nvdec *nvdec, struct media_context *context, const struct gpu *gpu,
                       enum AVCodecID id)
{
    /* The driver finishes a JPEG on the default stream, whichever it was given. A copy that did not
     * wait for that would get the picture before. */
    enum gpu_queue_order order =
        id == AV_CODEC_ID_MJPEG ? GPU_QUEUE_AFTER_DEFAULT_STREAM : GPU_QUEUE_ALONE;
    struct text refusal = {0};

    if (nvdec->device)
        return refusal;
    if (!has_driver())
        refusal = text_format("the driver's libnvcuvid.so.1 is missing (a container needs "
                              "'video' in NVIDIA_DRIVER_CAPABILITIES)");
    else if (gpu_queue_open(context, gpu, order, &nvdec->queue))
        refusal = text_format("%.100s", context->message);
    else if (!share_context(nvdec))
        refusal = text_format("FFmpeg cannot use this NVIDIA driver");
    if (*refusal.chars)
        nvdec_close(nvdec);
    return refusal;
}

void nvdec_close(struct nvdec *nvdec)
{
    av_buffer_unref(&nvdec->device);
    gpu_queue_close(&nvdec->queue);
}

void nvdec_lend(struct nvdec *nvdec, const AVFrame *surface, struct picture *picture)
{
    const AVPixFmtDescriptor *format =
        av_pix_fmt_desc_get(((AVHWFramesContext *)surface->hw_frames_ctx->data)->sw_format);

    picture->queue = &nvdec->queue;
    for (int i = 0; i < 2; i++) {
        size_t pitch = picture->gpu_planes[i].pitch = (size_t)surface->linesize[i]
                                                      << (i && !format->log2_chroma_h);

        picture->gpu_planes[i].start = surface->data[i] + (surface->crop_top >> i) * pitch +
                                       (surface->crop_left >> i) * (size_t)format->comp[i].step;
    }
}
