#include "media/ffmpeg/nvdec.h"

#include <dlfcn.h>
#include <libavutil/hwcontext.h>

/* With these, FFmpeg's header needs no toolkit. */
#define CUDA_VERSION 11070
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
#include <libavutil/hwcontext_cuda.h>

static bool is_wanted(enum AVCodecID id)
{
    return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_VP9 ||
           id == AV_CODEC_ID_AV1 || id == AV_CODEC_ID_MJPEG;
}

/* FFmpeg's own decoder has the codec's name. Its first choice may be a library's, such as dav1d. */
static const AVCodec *find_accelerated(enum AVCodecID id)
{
    const AVCodec *codec = avcodec_find_decoder_by_name(avcodec_get_name(id));
    const AVCodecHWConfig *config;

    for (int i = 0; codec && (config = avcodec_get_hw_config(codec, i)); i++) {
        if (config->device_type == AV_HWDEVICE_TYPE_CUDA)
            return codec;
    }
    return NULL;
}

static bool has_driver(void)
{
    void *library = dlopen("libnvcuvid.so.1", RTLD_LAZY | RTLD_NODELETE);

    return library && dlclose(library) == 0;
}

/* NV12 and P010 hold these whole, but for the 4:2:2 JPEG of USB cameras, which NVDEC subsamples. */
static bool suits_output(const AVCodecContext *codec)
{
    switch (codec->sw_pix_fmt) {
    case AV_PIX_FMT_YUV420P:
    case AV_PIX_FMT_YUVJ420P:
    case AV_PIX_FMT_YUV420P10:
        return true;
    case AV_PIX_FMT_YUV422P:
    case AV_PIX_FMT_YUVJ422P:
        return codec->codec_id == AV_CODEC_ID_MJPEG;
    default:
        return false;
    }
}

static void free_placeholders(AVHWFramesContext *frames)
{
    av_buffer_pool_uninit(&frames->pool);
}

/* Left to itself, libavcodec adds three surfaces for filters, each with an output buffer. Frames
 * point into those buffers, so the pool needs only placeholders. */
static bool ask_for_surfaces(AVCodecContext *codec)
{
    AVBufferRef *reference = NULL;

    if (avcodec_get_hw_frames_parameters(codec, codec->hw_device_ctx, AV_PIX_FMT_CUDA, &reference))
        return false;

    AVHWFramesContext *frames = (AVHWFramesContext *)reference->data;
    frames->free = free_placeholders;
    frames->pool = av_buffer_pool_init(1, NULL);
    if ((frames->sw_format != AV_PIX_FMT_NV12 && frames->sw_format != AV_PIX_FMT_P010) ||
        !frames->pool || av_hwframe_ctx_init(reference) < 0) {
        av_buffer_unref(&reference);
        return false;
    }
    codec->hw_frames_ctx = reference;
    return true;
}

/* Runs at the first picture and at each change of format. If the GPU's decoder then does not start,
 * it runs again, without that choice. */
static enum AVPixelFormat choose_format(AVCodecContext *codec, const enum AVPixelFormat *choices)
{
    struct nvdec *nvdec = codec->opaque;
    const char *name = avcodec_get_name(codec->codec_id);
    const char *format = av_get_pix_fmt_name(codec->sw_pix_fmt);
    bool possible = false;

    for (const enum AVPixelFormat *choice = choices; *choice != AV_PIX_FMT_NONE; choice++)
        possible |= *choice == AV_PIX_FMT_CUDA;

    if (!suits_output(codec)) {
        nvdec->refusal = text_format("%s in %s does not fit NV12 or P010", name, format);
    } else if (codec->coded_width % 2 || codec->coded_height % 2) {
        /* libavcodec would look for the chroma in the wrong place. */
        nvdec->refusal = text_format("%dx%d is an odd size", codec->width, codec->height);
    } else if (!possible || !ask_for_surfaces(codec)) {
        nvdec->refusal = text_format("this GPU has no decoder, or no memory, for %s at %dx%d in %s",
                                     name, codec->width, codec->height, format);
    } else {
        nvdec->refusal = (struct text){0};
        return AV_PIX_FMT_CUDA;
    }

    for (; !nvdec->required && *choices != AV_PIX_FMT_NONE; choices++) {
        if (!(av_pix_fmt_desc_get(*choices)->flags & AV_PIX_FMT_FLAG_HWACCEL))
            return *choices;
    }
    return AV_PIX_FMT_NONE;
}

/* FFmpeg would make a context for each decoder, and refuses a primary one that is in use. */
static bool share_context(struct nvdec *nvdec, AVCodecContext *codec)
{
    nvdec->in_use = av_frame_alloc();
    nvdec->device = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA);
    if (!nvdec->in_use || !nvdec->device)
        return false;

    AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)nvdec->device->data)->hwctx;
    cuda->cuda_ctx = nvdec->queue.context;
    cuda->stream = nvdec->queue.stream;
    if (av_hwdevice_ctx_init(nvdec->device) < 0)
        return false;
    codec->hw_device_ctx = av_buffer_ref(nvdec->device);
    return codec->hw_device_ctx;
}

const AVCodec *nvdec_attach(struct nvdec *nvdec, struct media_context *context,
                            const struct gpu *gpu, AVCodecContext *codec)
{
    const char *name = avcodec_get_name(codec->codec_id);
    const AVCodec *found = find_accelerated(codec->codec_id);

    if (!is_wanted(codec->codec_id)) {
        nvdec->refusal = text_format("it is %s, not H.264, HEVC, VP9, AV1 or MJPEG", name);
    } else if (!found) {
        nvdec->refusal = text_format("this FFmpeg was built without NVDEC for %s", name);
    } else if (!has_driver()) {
        nvdec->refusal = text_format("the driver's libnvcuvid.so.1 is missing (a container needs "
                                     "'video' in NVIDIA_DRIVER_CAPABILITIES)");
    } else if (gpu_queue_open(context, gpu, &nvdec->queue)) {
        nvdec->refusal = text_format("%.100s", context->message);
    } else if (!share_context(nvdec, codec)) {
        nvdec->refusal = text_format("FFmpeg cannot use this NVIDIA driver");
    } else {
        codec->opaque = nvdec;
        codec->get_format = choose_format;
        codec->thread_count = 1;
#ifdef AV_HWACCEL_FLAG_UNSAFE_OUTPUT
        codec->hwaccel_flags |= AV_HWACCEL_FLAG_UNSAFE_OUTPUT; /* or each frame is copied twice */
#endif
        return found;
    }
    return NULL;
}

enum media_result nvdec_settle(struct nvdec *nvdec, struct media_context *context)
{
    if (!nvdec->in_use || !nvdec->in_use->buf[0])
        return MEDIA_OK;

    enum media_result status = gpu_queue_wait(context, &nvdec->queue);
    av_frame_unref(nvdec->in_use);
    return status;
}

void nvdec_close(struct nvdec *nvdec, struct media_context *context)
{
    nvdec_settle(nvdec, context);
    av_frame_free(&nvdec->in_use);
    av_buffer_unref(&nvdec->device);
    gpu_queue_close(&nvdec->queue);
}

enum media_result nvdec_take(struct nvdec *nvdec, struct media_context *context, AVFrame *frame,
                             struct picture *picture)
{
    const AVFrame *surface = nvdec->in_use;
    enum media_result status = nvdec_settle(nvdec, context);

    if (status)
        return status;
    av_frame_move_ref(nvdec->in_use, frame);
    if (av_frame_copy_props(frame, surface) < 0)
        return media_fail(context, "out of memory");

    /* libavcodec crops a surface only at its right and bottom. */
    frame->format = ((AVHWFramesContext *)surface->hw_frames_ctx->data)->sw_format;
    frame->width = surface->width - (int)surface->crop_left;
    frame->height = surface->height - (int)surface->crop_top;
    frame->crop_left = frame->crop_top = 0;

    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    picture->queue = &nvdec->queue;
    for (int i = 0; i < 2; i++) {
        size_t pitch = picture->gpu_planes[i].pitch = (size_t)surface->linesize[i];

        picture->gpu_planes[i].start = surface->data[i] + (surface->crop_top >> i) * pitch +
                                       (surface->crop_left >> i) * (size_t)format->comp[i].step;
    }
    return MEDIA_OK;
}
