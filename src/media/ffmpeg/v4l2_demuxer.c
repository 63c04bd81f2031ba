/* A Video4Linux camera. */
#include "media/ffmpeg/demuxer.h"

#include <dlfcn.h>
#include <string.h>

#define RATE_TOLERANCE 0.01 /* 29.97 will do for 30 */
#define FULL_MERIT 2

/* libavdevice brings some 150 more shared objects, so it is loaded only for cameras. Its major
 * version is always libavformat's. */
#define AVDEVICE_SONAME "libavdevice.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR)

static enum media_result register_devices(struct media_context *context)
{
    void *handle = dlopen(AVDEVICE_SONAME, RTLD_LAZY);
    void (*register_all)(void) = NULL;

    if (handle)
        *(void **)&register_all = dlsym(handle, "avdevice_register_all");
    if (!register_all)
        return media_fail(context, "cameras need FFmpeg's libavdevice: %s", dlerror());
    register_all();
    return MEDIA_OK;
}

static int open_mode(struct demuxer *demuxer, input_format *v4l2, const char *format)
{
    const struct source_spec *spec = &demuxer->source->spec;
    AVDictionary *settings = NULL;
    int result = demuxer_new_container(demuxer);

    if (result < 0)
        return result;
    av_dict_set(&settings, "input_format", format, 0);
    if (spec->size.width)
        av_dict_set(&settings, "video_size",
                    text_format("%ux%u", spec->size.width, spec->size.height).chars, 0);
    /* A blocking read of a camera would not answer an interrupt. */
    demuxer->container->flags |= AVFMT_FLAG_NONBLOCK;
    return demuxer_open_container(demuxer, spec->path, v4l2, settings);
}

/* A driver does not refuse a mode that it lacks: it gives the nearest one. */
struct mode {
    const char *format;
    struct dimensions size;
    double rate;
};

static struct mode present_mode(const struct demuxer *demuxer)
{
    const AVStream *stream = demuxer->container->streams[0];
    const AVCodecParameters *video = stream->codecpar;
    const char *raw = av_get_pix_fmt_name(video->format);

    return (struct mode){
        .format = raw ? raw : avcodec_get_name(video->codec_id),
        .size = {(uint32_t)video->width, (uint32_t)video->height},
        .rate = stream->avg_frame_rate.den ? av_q2d(stream->avg_frame_rate) : 0,
    };
}

/* How much of a wish a mode meets. The size counts for more than the rate, and a higher rate will
 * do, since frames can be left out. */
static double merit(struct mode mode, struct mode wish)
{
    bool sized = !wish.size.width ||
                 (mode.size.width == wish.size.width && mode.size.height == wish.size.height);
    bool fast = mode.rate <= 0 || mode.rate >= wish.rate * (1 - RATE_TOLERANCE);

    return (sized ? 1 : 0) + (fast ? 1 : mode.rate / wish.rate);
}

/* USB 2 cannot carry large raw frames at full rate, so webcams offer those only compressed. */
static int open_best_mode(struct demuxer *demuxer, input_format *v4l2, struct mode wish)
{
    static const char *const formats[] = {NULL, "mjpeg", "h264"};
    const char *best_format = NULL;
    double best = -1;

    for (size_t i = 0; i < FF_ARRAY_ELEMS(formats); i++) {
        int result = open_mode(demuxer, v4l2, formats[i]);

        if (result < 0 && !formats[i])
            return result;
        double met = result < 0 ? -1 : merit(present_mode(demuxer), wish);
        if (met >= FULL_MERIT)
            return result;
        if (met > best) {
            best = met;
            best_format = formats[i];
        }
    }
    return open_mode(demuxer, v4l2, best_format);
}

static struct text describe(struct mode mode)
{
    struct text text = text_format("%s", mode.format ? mode.format : "");

    if (mode.size.width)
        text = text_format("%s%s%ux%u", text.chars, *text.chars ? " " : "", mode.size.width,
                           mode.size.height);
    if (mode.rate > 0)
        text = text_format("%s%s%.4g frames/s", text.chars, *text.chars ? " at " : "", mode.rate);
    return text;
}

static void report_difference(struct demuxer *demuxer, struct mode wish)
{
    struct mode mode = present_mode(demuxer);
    bool faster = wish.rate > 0 && mode.rate > wish.rate * (1 + RATE_TOLERANCE);

    if (merit(mode, wish) < FULL_MERIT || faster ||
        (wish.format && strcmp(wish.format, mode.format) != 0))
        media_say(demuxer->source->context, MEDIA_EVENT, "%s does not offer %s, and gives %s",
                  demuxer->source->name, describe(wish).chars, describe(mode).chars);
}

static enum media_result finish(struct demuxer *demuxer)
{
    return demuxer_finish_remote(demuxer, false);
}

static enum media_result open_camera(struct demuxer *demuxer)
{
    struct source *source = demuxer->source;
    const struct source_spec *spec = &source->spec;
    struct mode wish = {
        .format = spec->format ? gpuring_format_name(spec->format) : spec->compressed_format,
        .size = spec->size,
        .rate = spec->rate.num ? (double)spec->rate.num / spec->rate.den : 0,
    };

    if (register_devices(source->context))
        return MEDIA_ERROR;
    input_format *v4l2 = av_find_input_format("v4l2");
    if (!v4l2)
        return media_fail(source->context, "this FFmpeg cannot read Video4Linux cameras");

    source->live = source->is_camera = true;
    demuxer_limit_silence(demuxer);
    int result =
        wish.format ? open_mode(demuxer, v4l2, wish.format) : open_best_mode(demuxer, v4l2, wish);
    if (result < 0)
        return demuxer_fail(demuxer, "open", result, "");
    report_difference(demuxer, wish);
    return demuxer_find_video(demuxer, false);
}

const struct demuxer_kind v4l2_demuxer = {
    .size = sizeof(struct demuxer), .open = open_camera, .finish = finish};
