/* Opens a Video4Linux camera. */
#include "media/ffmpeg/decoder.h"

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

static int open_mode(struct decoder *decoder, input_format *v4l2, const char *format)
{
    const struct source_spec *spec = decoder->spec;
    AVDictionary *settings = NULL;
    int result = decoder_new_container(decoder);

    if (result < 0)
        return result;
    av_dict_set(&settings, "input_format", format, 0);
    if (spec->size.width)
        av_dict_set(&settings, "video_size",
                    text_format("%ux%u", spec->size.width, spec->size.height).chars, 0);
    decoder_add_rate(decoder, &settings);
    /* A blocking read of a camera would not answer an interrupt. */
    decoder->container->flags |= AVFMT_FLAG_NONBLOCK;
    return decoder_open_container(decoder, spec->path, v4l2, settings);
}

/* A driver does not refuse a mode that it lacks: it gives the nearest one. */
struct mode {
    const char *format;
    struct dimensions size;
    double rate;
};

static struct mode present_mode(const struct decoder *decoder)
{
    const AVStream *stream = decoder->container->streams[0];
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
static int open_best_mode(struct decoder *decoder, input_format *v4l2, struct mode wish)
{
    static const char *const formats[] = {NULL, "mjpeg", "h264"};
    const char *best_format = NULL;
    double best = -1;

    for (size_t i = 0; i < FF_ARRAY_ELEMS(formats); i++) {
        int result = open_mode(decoder, v4l2, formats[i]);

        if (result < 0 && !formats[i])
            return result;
        double met = result < 0 ? -1 : merit(present_mode(decoder), wish);
        if (met >= FULL_MERIT)
            return result;
        if (met > best) {
            best = met;
            best_format = formats[i];
        }
    }
    return open_mode(decoder, v4l2, best_format);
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

static void report_difference(struct decoder *decoder, struct mode wish)
{
    struct mode mode = present_mode(decoder);
    bool faster = wish.rate > 0 && mode.rate > wish.rate * (1 + RATE_TOLERANCE);

    if (merit(mode, wish) < FULL_MERIT || faster ||
        (wish.format && strcmp(wish.format, mode.format) != 0))
        media_say(decoder->context, MEDIA_EVENT, "%s does not offer %s, and gives %s",
                  decoder->name, describe(wish).chars, describe(mode).chars);
}

static enum media_result finish(struct decoder *decoder)
{
    return decoder_finish_remote(decoder, false);
}

static enum media_result open_camera(struct decoder *decoder, input_format *v4l2)
{
    const struct source_spec *spec = decoder->spec;
    struct mode wish = {
        .format = spec->format ? gpuring_format_name(spec->format) : spec->compressed_format,
        .size = spec->size,
        .rate = spec->rate.num ? (double)spec->rate.num / spec->rate.den : 0,
    };
    int result =
        wish.format ? open_mode(decoder, v4l2, wish.format) : open_best_mode(decoder, v4l2, wish);

    if (result < 0)
        return decoder_fail(decoder, "open", result, "");
    report_difference(decoder, wish);
    /* The driver's own word for its rate needs no measuring. */
    AVRational rate = decoder->container->streams[0]->avg_frame_rate;
    if (rate.num > 0)
        decoder->live_rate = rate;
    return decoder_find_video(decoder, false);
}

enum media_result decoder_open_v4l2(const struct decoder_options *options, struct decoder **result)
{
    enum media_result status = decoder_new(options, result);

    if (!status)
        status = register_devices(options->context);
    if (status)
        return status;
    input_format *v4l2 = av_find_input_format("v4l2");
    if (!v4l2)
        return media_fail(options->context, "this FFmpeg cannot read Video4Linux cameras");

    struct decoder *decoder = *result;
    decoder->finish = finish;
    decoder->live = decoder->timed_by_driver = decoder->damage.drops_silently = true;
    decoder_limit_silence(decoder);
    log_capture_begin(&decoder->log);
    status = open_camera(decoder, v4l2);
    log_capture_end();
    return status;
}
