#include "media/ffmpeg/hardware.h"

#include <libavutil/hwcontext.h>
#include <pthread.h>
#include <string.h>

#define MOST_REASONS 32

static bool is_wanted(enum AVCodecID id)
{
    return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_VP9 ||
           id == AV_CODEC_ID_AV1 || id == AV_CODEC_ID_MJPEG;
}

/* FFmpeg's own decoder has the codec's name. Its first choice may be a library's, such as dav1d. */
static const AVCodec *find_accelerated(enum AVCodecID id, enum AVHWDeviceType type)
{
    const AVCodec *codec = avcodec_find_decoder_by_name(avcodec_get_name(id));
    const AVCodecHWConfig *config;

    for (int i = 0; codec && (config = avcodec_get_hw_config(codec, i)); i++) {
        if (config->device_type == type)
            return codec;
    }
    return NULL;
}

/* These two give a refusal, or no text. */
static struct text open_vulkan(struct hardware *hardware, enum AVCodecID id)
{
    if (hardware->has_met_fields)
        return text_format("Vulkan is not used for interlaced video");
    if (!find_accelerated(id, AV_HWDEVICE_TYPE_VULKAN))
        return text_format("this FFmpeg has no Vulkan decoder for %s", avcodec_get_name(id));
    return vulkan_open(hardware->context, hardware->gpu, id, &hardware->vulkan);
}

static struct text open_cuda(struct hardware *hardware, enum AVCodecID id)
{
    if (!find_accelerated(id, AV_HWDEVICE_TYPE_CUDA))
        return text_format("this FFmpeg was built without NVDEC for %s", avcodec_get_name(id));
    return nvdec_open(&hardware->nvdec, hardware->context, hardware->gpu, id);
}

/* == Choosing, for each format == */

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

static bool is_offered(const enum AVPixelFormat *choices, enum AVPixelFormat format)
{
    while (*choices != AV_PIX_FMT_NONE && *choices != format)
        choices++;
    return *choices == format;
}

static struct text lacks_decoder(const char *who, const AVCodecContext *codec)
{
    return text_format("%s has no decoder, or no memory, for %s at %dx%d in %s", who,
                       avcodec_get_name(codec->codec_id), codec->width, codec->height,
                       av_get_pix_fmt_name(codec->sw_pix_fmt));
}

/* Gives AV_PIX_FMT_NONE, with a refusal, for pictures that the GPU does not take. */
static enum AVPixelFormat choose_on_gpu(struct hardware *hardware, AVCodecContext *codec,
                                        const enum AVPixelFormat *choices)
{
    if (!suits_output(codec)) {
        hardware->refusal =
            text_format("%s in %s does not fit NV12 or P010", avcodec_get_name(codec->codec_id),
                        av_get_pix_fmt_name(codec->sw_pix_fmt));
        return AV_PIX_FMT_NONE;
    }
    if (codec->coded_width % 2 || codec->coded_height % 2) {
        /* libavcodec would look for the chroma in the wrong place. */
        hardware->refusal = text_format("%dx%d is an odd size", codec->width, codec->height);
        return AV_PIX_FMT_NONE;
    }
    hardware->refusal = (struct text){0};
    if (hardware->vulkan && is_offered(choices, AV_PIX_FMT_VULKAN)) {
        /* Even if it gets none: libavcodec must clear away this try before another, and asks again.
         */
        vulkan_give_surfaces(hardware->vulkan, codec);
        return AV_PIX_FMT_VULKAN;
    }
    if (hardware->vulkan)
        hardware->why_cuda = lacks_decoder("Vulkan", codec);
    hardware->refusal = hardware->choice == DECODE_VULKAN ? hardware->why_cuda
                                                          : open_cuda(hardware, codec->codec_id);
    if (*hardware->refusal.chars)
        return AV_PIX_FMT_NONE;
    if (is_offered(choices, AV_PIX_FMT_CUDA) && nvdec_give_surfaces(&hardware->nvdec, codec))
        return AV_PIX_FMT_CUDA;
    hardware->refusal = lacks_decoder("this GPU", codec);
    return AV_PIX_FMT_NONE;
}

/* Runs at the first picture and at each change of format. If the GPU's decoder then does not start,
 * it runs again, without that choice. */
static enum AVPixelFormat choose_format(AVCodecContext *codec, const enum AVPixelFormat *choices)
{
    struct hardware *hardware = codec->opaque;
    enum AVPixelFormat chosen = choose_on_gpu(hardware, codec, choices);

    if (chosen != AV_PIX_FMT_NONE || hardware_is_required(hardware))
        return chosen;
    while (*choices != AV_PIX_FMT_NONE &&
           av_pix_fmt_desc_get(*choices)->flags & AV_PIX_FMT_FLAG_HWACCEL)
        choices++;
    return *choices;
}

/* == The codec == */

const AVCodec *hardware_attach(struct hardware *hardware, AVCodecContext *codec)
{
    enum AVCodecID id = codec->codec_id;

    hardware->in_use = av_frame_alloc();
    if (!is_wanted(id) || !hardware->in_use) {
        hardware->refusal =
            text_format("it is %s, not H.264, HEVC, VP9, AV1 or MJPEG", avcodec_get_name(id));
        return NULL;
    }
    if (gpu_is_for_vulkan(hardware->gpu))
        hardware->refusal = hardware->why_cuda = open_vulkan(hardware, id);
    if (!hardware->vulkan && hardware->choice != DECODE_VULKAN)
        hardware->refusal = open_cuda(hardware, id);
    if (*hardware->refusal.chars)
        return NULL;
    hardware->is_attached = true;
    codec->opaque = hardware;
    codec->get_format = choose_format;
    codec->thread_count = 1;
#ifdef AV_HWACCEL_FLAG_UNSAFE_OUTPUT
    codec->hwaccel_flags |= AV_HWACCEL_FLAG_UNSAFE_OUTPUT; /* or CUDA copies each frame twice */
#endif
    return avcodec_find_decoder_by_name(avcodec_get_name(id));
}

enum media_result hardware_settle(struct hardware *hardware)
{
    vulkan_enter(hardware->vulkan);
    if (!hardware->in_use || !hardware->in_use->buf[0])
        return MEDIA_OK;

    enum media_result status = gpu_queue_wait(hardware->context, &hardware->nvdec.queue);
    av_frame_unref(hardware->in_use);
    return status;
}

void hardware_close(struct hardware *hardware, AVCodecContext **codec)
{
    hardware_settle(hardware);
    avcodec_free_context(codec);
    av_frame_free(&hardware->in_use);
    nvdec_close(&hardware->nvdec);
    vulkan_close(hardware->vulkan);
    hardware->vulkan = NULL;
    hardware->is_attached = false;
}

bool hardware_must_restart(struct hardware *hardware)
{
    bool must = hardware->vulkan && vulkan_has_met_fields(hardware->vulkan);

    hardware->has_met_fields |= must;
    return must;
}

enum media_result hardware_check(struct hardware *hardware)
{
    if (hardware->vulkan && vulkan_check(hardware->context, hardware->vulkan))
        return MEDIA_ERROR;
    return hardware->nvdec.device ? gpu_queue_mark(hardware->context, &hardware->nvdec.queue)
                                  : MEDIA_OK;
}

/* == Frames == */

uint32_t hardware_api_of(const AVFrame *frame)
{
    if (frame->format == AV_PIX_FMT_VULKAN)
        return GPURING_DECODER_API_VULKAN;
    return frame->format == AV_PIX_FMT_CUDA ? GPURING_DECODER_API_CUDA : 0;
}

/* Cameras tend to be alike, so a process gives each reason once. */
static void say_why_cuda(struct hardware *hardware)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct text said[MOST_REASONS];
    int i = 0;

    pthread_mutex_lock(&lock);
    while (i < MOST_REASONS && *said[i].chars &&
           strcmp(said[i].chars, hardware->why_cuda.chars) != 0)
        i++;
    bool is_new = i < MOST_REASONS && !*said[i].chars;
    if (is_new)
        said[i] = hardware->why_cuda;
    pthread_mutex_unlock(&lock);
    if (is_new)
        media_say(hardware->context, MEDIA_EVENT, "decoding through CUDA: %s",
                  hardware->why_cuda.chars);
    hardware->why_cuda = (struct text){0};
}

enum media_result hardware_take(struct hardware *hardware, AVFrame *frame, struct picture *picture)
{
    const AVFrame *surface = hardware->in_use;
    enum media_result status = hardware_settle(hardware);

    if (status)
        return status;
    av_frame_move_ref(hardware->in_use, frame);
    if (av_frame_copy_props(frame, surface) < 0)
        return media_fail(hardware->context, "out of memory");

    /* libavcodec crops a surface only at its right and bottom. */
    frame->format = ((AVHWFramesContext *)surface->hw_frames_ctx->data)->sw_format;
    frame->width = surface->width - (int)surface->crop_left;
    frame->height = surface->height - (int)surface->crop_top;
    frame->crop_left = frame->crop_top = 0;

    if (surface->format == AV_PIX_FMT_VULKAN) {
        vulkan_lend(hardware->vulkan, surface, picture);
        return MEDIA_OK;
    }
    if (*hardware->why_cuda.chars)
        say_why_cuda(hardware);
    nvdec_lend(&hardware->nvdec, surface, picture);
    return MEDIA_OK;
}
