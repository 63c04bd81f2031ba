#include "media/ffmpeg/video_encoder.h"

#include "media/ffmpeg/orientation.h"
#include "media/text.h"

#include <libavutil/opt.h>
#include <string.h>

#define TICKS_PER_SECOND 60000 /* MPEG-4 takes no more than 65,535 */
#define DEFAULT_RATE 30
#define KEY_FRAME_INTERVAL 60
#define BITS_PER_PIXEL 0.15

static const char *const default_encoders[] = {"libx264", "libopenh264", "mpeg4"};

/* Frames that an encoder holds back would be lost in a kill. */
static const struct {
    const char *name, *options;
} presets[] = {
    {"libx264", "preset=veryfast:tune=zerolatency"},
    {"libx265", "preset=veryfast:tune=zerolatency:x265-params=log-level=none"},
    {"mpeg4", "flags=+qscale:global_quality=354"}, /* a quantiser of 3 */
    {"mjpeg", "flags=+qscale:global_quality=354"},
};

static const AVCodec *find_encoder(const char *choice)
{
    const AVCodec *codec = NULL;

    if (choice)
        return avcodec_find_encoder_by_name(
            text_format("%.*s", (int)strcspn(choice, ":"), choice).chars);
    for (size_t i = 0; !codec && i < sizeof default_encoders / sizeof *default_encoders; i++)
        codec = avcodec_find_encoder_by_name(default_encoders[i]);
    return codec;
}

static int set_options(AVCodecContext *codec, const char *text)
{
    AVDictionary *options = NULL;
    int result = av_dict_parse_string(&options, text, "=", ":", 0);

    if (result >= 0)
        result = av_opt_set_dict2(codec, &options, AV_OPT_SEARCH_CHILDREN);
    if (result >= 0 && av_dict_count(options))
        result = AVERROR_OPTION_NOT_FOUND;
    av_dict_free(&options);
    return result;
}

enum media_result video_encoder_choose(struct video_encoder *encoder, struct media_context *context,
                                       const char *choice)
{
    const AVCodec *codec = find_encoder(choice);
    const char *options = choice ? strchr(choice, ':') : NULL;

    if (!codec && !choice)
        return media_fail(context, "FFmpeg's libraries have no H.264 or MPEG-4 encoder; name "
                                   "another with --encoder");
    if (!codec || codec->type != AVMEDIA_TYPE_VIDEO)
        return media_fail_usage(
            context, "there is no video encoder '%s'; 'ffmpeg -encoders' lists them", choice);
    encoder->name = codec->name;
    encoder->codec = avcodec_alloc_context3(codec);
    if (!encoder->codec)
        return media_fail(context, "out of memory");

    /* An encoder that has no constant quality starts at a rate that takes no account of size.
     * libopenh264 has such a rate too, but shows it as 0. */
    encoder->needs_bit_rate =
        encoder->codec->bit_rate > 0 || strcmp(codec->name, "libopenh264") == 0;
    encoder->codec->bit_rate = 0;
    encoder->codec->gop_size = KEY_FRAME_INTERVAL;
    encoder->codec->thread_count = 0;
    for (size_t i = 0; i < sizeof presets / sizeof *presets; i++) {
        if (strcmp(codec->name, presets[i].name) == 0)
            set_options(encoder->codec, presets[i].options);
    }
    if (options && set_options(encoder->codec, options + 1) < 0)
        return media_fail_usage(context,
                                "%s does not take '%s'; 'ffmpeg -h encoder=%s' lists its options",
                                codec->name, options + 1, codec->name);
    return MEDIA_OK;
}

/* Every player shows yuv420p. A lossless encoder gets what loses least. */
static enum AVPixelFormat choose_format(const AVCodecContext *codec, enum AVPixelFormat source)
{
    const AVCodecDescriptor *descriptor = avcodec_descriptor_get(codec->codec_id);
    const enum AVPixelFormat *formats = encoder_formats(codec->codec);
    bool is_lossy = descriptor && descriptor->props & AV_CODEC_PROP_LOSSY;

    if (codec->pix_fmt != AV_PIX_FMT_NONE)
        return codec->pix_fmt;
    if (codec->codec_id == AV_CODEC_ID_MJPEG)
        return AV_PIX_FMT_YUVJ420P;
    if (!formats)
        return AV_PIX_FMT_YUV420P;
    for (const enum AVPixelFormat *format = formats; *format != AV_PIX_FMT_NONE; format++) {
        if (*format == (is_lossy ? AV_PIX_FMT_YUV420P : source))
            return *format;
    }
    return avcodec_find_best_pix_fmt_of_list(formats, source, true, NULL);
}

static AVRational rate_of(const struct gpuring_image *image)
{
    AVRational rate = {DEFAULT_RATE, 1};

    if (image->rate_num && image->rate_den)
        av_reduce(&rate.num, &rate.den, image->rate_num, image->rate_den, INT32_MAX);
    return rate;
}

/* Turning leaves no fields. */
static bool has_fields(const struct gpuring_image *image)
{
    return image->orientation <= GPURING_UPRIGHT &&
           (image->interlace == GPURING_TOP_FIELD_FIRST ||
            image->interlace == GPURING_BOTTOM_FIELD_FIRST);
}

static int open_codec(struct video_encoder *encoder, const struct gpuring_image *image,
                      const AVFrame *upright)
{
    static const enum AVChromaLocation sitings[] = {AVCHROMA_LOC_UNSPECIFIED, AVCHROMA_LOC_LEFT,
                                                    AVCHROMA_LOC_CENTER, AVCHROMA_LOC_TOPLEFT};
    AVCodecContext *codec = encoder->codec;
    struct pixels_target *target = &encoder->target;

    *target = pixels_target_for_video(upright, choose_format(codec, upright->format));
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(target->format);
    codec->width = target->width = FFALIGN(target->width, 1 << descriptor->log2_chroma_w);
    codec->height = target->height = FFALIGN(target->height, 1 << descriptor->log2_chroma_h);
    codec->pix_fmt = target->format;
    codec->color_range = target->range;
    codec->colorspace = descriptor->flags & AV_PIX_FMT_FLAG_RGB ? AVCOL_SPC_RGB : target->matrix;
    if (image->primaries && av_color_primaries_name(image->primaries))
        codec->color_primaries = image->primaries;
    if (image->transfer && av_color_transfer_name(image->transfer))
        codec->color_trc = image->transfer;
    if (image->siting <= GPURING_SITING_TOP_LEFT && image->orientation <= GPURING_UPRIGHT)
        codec->chroma_sample_location = sitings[image->siting];
    codec->sample_aspect_ratio = orientation_upright_aspect(image);
    codec->time_base = (AVRational){1, TICKS_PER_SECOND};
    codec->framerate = rate_of(image);
    codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER; /* as MP4 and Matroska both need */
    if (has_fields(image)) {
        codec->field_order =
            image->interlace == GPURING_TOP_FIELD_FIRST ? AV_FIELD_TT : AV_FIELD_BB;
        /* H.264 marks only fields that are coded as such, and those need pairs of chroma rows. */
        if (codec->codec_id == AV_CODEC_ID_H264 && codec->height % 4 == 0)
            codec->flags |= AV_CODEC_FLAG_INTERLACED_DCT;
    }
    if (encoder->needs_bit_rate && !codec->bit_rate)
        codec->bit_rate = (int64_t)FFMIN(
            BITS_PER_PIXEL * codec->width * codec->height * av_q2d(codec->framerate), INT32_MAX);
    return avcodec_open2(codec, NULL, NULL);
}

/* Replaces a frame with the same picture in RGB, or in YUV with whole pixels. */
static int spread(struct SwsContext **scaler, AVFrame **frame, bool as_rgb)
{
    static const enum AVPixelFormat formats[2][2] = {{AV_PIX_FMT_YUV444P, AV_PIX_FMT_YUV444P16},
                                                     {AV_PIX_FMT_RGB24, AV_PIX_FMT_RGB48}};
    bool is_deep = av_pix_fmt_desc_get((*frame)->format)->comp[0].depth > 8;

    return pixels_convert(scaler, frame, formats[as_rgb][is_deep]);
}

static int turn_upright(struct video_encoder *encoder, AVFrame **frame, uint8_t orientation)
{
    bool is_rgb = av_pix_fmt_desc_get((*frame)->format)->flags & AV_PIX_FMT_FLAG_RGB;
    int result = 0;

    if (orientation > GPURING_UPRIGHT && !orientation_can_turn((*frame)->format))
        result = spread(&encoder->turning_scaler, frame, is_rgb);
    return result < 0 ? result : orientation_turn_upright(frame, orientation);
}

int video_encoder_prepare(struct video_encoder *encoder, const struct picture *picture,
                          AVFrame **frame)
{
    const struct gpuring_image *image = &picture->desc.image;
    AVCodecContext *codec = encoder->codec;
    int result = pixels_from_picture(picture, frame);

    /* A matrix that is not known follows from the height, which turning may change. */
    if (result >= 0 && gpuring_image_matrix(image))
        (*frame)->colorspace = gpuring_image_matrix(image);
    if (result >= 0)
        result = turn_upright(encoder, frame, image->orientation);
    if (result >= 0 && !avcodec_is_open(codec))
        result = open_codec(encoder, image, *frame);
    if (result >= 0 && pixels_must_pass_rgb(*frame, &encoder->target))
        result = spread(&encoder->rgb_scaler, frame, true);
    if (result >= 0)
        result = pixels_scale(&encoder->scaler, frame, &encoder->target);
    if (result < 0)
        return result;
    if (has_fields(image))
        pixels_mark_fields(*frame, image->interlace == GPURING_TOP_FIELD_FIRST);
    (*frame)->color_primaries = codec->color_primaries;
    (*frame)->color_trc = codec->color_trc;
    (*frame)->sample_aspect_ratio = codec->sample_aspect_ratio;
    (*frame)->quality = codec->global_quality;
    return 0;
}

void video_encoder_close(struct video_encoder *encoder)
{
    avcodec_free_context(&encoder->codec);
    sws_freeContext(encoder->turning_scaler);
    sws_freeContext(encoder->rgb_scaler);
    sws_freeContext(encoder->scaler);
}
