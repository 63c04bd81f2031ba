#include "media/ffmpeg/encode.h"

#include "media/ffmpeg/log.h"
#include "media/ffmpeg/orientation.h"
#include "media/ffmpeg/pixels.h"

#include <stdlib.h>
#include <string.h>

#define JPEG_QUANTISER 2 /* from 2, the finest, to 31 */

static enum AVPixelFormat png_format(enum AVPixelFormat source)
{
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(source);
    bool deep = descriptor->comp[0].depth > 8;

    if (descriptor->nb_components == 1)
        return deep ? AV_PIX_FMT_GRAY16BE : AV_PIX_FMT_GRAY8;
    if (descriptor->flags & AV_PIX_FMT_FLAG_ALPHA)
        return deep ? AV_PIX_FMT_RGBA64BE : AV_PIX_FMT_RGBA;
    return deep ? AV_PIX_FMT_RGB48BE : AV_PIX_FMT_RGB24;
}

static int encode_frame(AVFrame *frame, enum AVCodecID id, AVPacket *packet)
{
    const AVCodec *codec = avcodec_find_encoder(id);
    AVCodecContext *context = codec ? avcodec_alloc_context3(codec) : NULL;

    if (!context)
        return codec ? AVERROR(ENOMEM) : AVERROR_ENCODER_NOT_FOUND;
    context->width = frame->width;
    context->height = frame->height;
    context->pix_fmt = frame->format;
    context->color_range = frame->color_range;
    context->sample_aspect_ratio = frame->sample_aspect_ratio;
    context->time_base = (AVRational){1, 25};
    context->flags |= AV_CODEC_FLAG_QSCALE;
    context->global_quality = frame->quality = JPEG_QUANTISER * FF_QP2LAMBDA;

    int result = avcodec_open2(context, codec, NULL);
    if (result >= 0)
        result = avcodec_send_frame(context, frame);
    if (result >= 0)
        result = avcodec_send_frame(context, NULL);
    if (result >= 0)
        result = avcodec_receive_packet(context, packet);
    avcodec_free_context(&context);
    return result;
}

/* Replaces a frame with the same picture in another format. */
static int change_format(AVFrame **frame, enum AVPixelFormat format)
{
    struct SwsContext *scaler = NULL;
    AVFrame *source = *frame;
    int result = pixels_convert(&scaler, source, format, frame);

    sws_freeContext(scaler);
    av_frame_free(&source);
    return result;
}

static int encode(const struct picture *picture, enum image_type type, AVPacket *packet)
{
    const struct gpuring_image *image = &picture->desc.image;
    AVFrame *frame;
    int result = pixels_from_picture(picture, &frame);

    /* JPEG goes by way of RGB too, which is where the matrix changes to its own. */
    if (result >= 0)
        result = change_format(&frame, png_format(frame->format));
    if (result >= 0)
        result = orientation_turn_upright(&frame, image->orientation);
    if (result >= 0 && type == IMAGE_JPEG)
        result = change_format(&frame, AV_PIX_FMT_YUVJ444P);
    if (result >= 0) {
        frame->sample_aspect_ratio = orientation_upright_aspect(image);
        result =
            encode_frame(frame, type == IMAGE_JPEG ? AV_CODEC_ID_MJPEG : AV_CODEC_ID_PNG, packet);
    }
    av_frame_free(&frame);
    return result;
}

enum media_result encode_image(struct media_context *context, const struct picture *picture,
                               enum image_type type, uint8_t **bytes, size_t *size)
{
    const struct gpuring_image *image = &picture->desc.image;
    struct text what = text_desc(&picture->desc, 0);
    struct log_capture log = {0};

    *bytes = NULL;
    if (pixels_is_odd_mosaic(image))
        return media_fail(context, "cannot encode %s: a Bayer mosaic needs even sides", what.chars);

    AVPacket *packet = av_packet_alloc();
    log_capture_begin(&log);
    int result = packet ? encode(picture, type, packet) : AVERROR(ENOMEM);
    log_capture_end();
    if (result >= 0) {
        *size = (size_t)packet->size;
        *bytes = malloc(*size);
        if (*bytes)
            memcpy(*bytes, packet->data, *size);
        else
            result = AVERROR(ENOMEM);
    }
    av_packet_free(&packet);
    return result < 0 ? media_fail(context, "cannot encode %s: %s", what.chars,
                                   log_explain(&log, result).chars)
                      : MEDIA_OK;
}
