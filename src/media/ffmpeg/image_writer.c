#include "media/ffmpeg/image_writer.h"

#include "media/ffmpeg/log.h"
#include "media/ffmpeg/orientation.h"
#include "media/ffmpeg/pixels.h"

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

static int encode(const struct picture *picture, bool png, AVPacket *packet)
{
    const struct gpuring_image *image = &picture->desc.image;
    struct SwsContext *scaler = NULL;
    AVFrame *frame;
    int result = pixels_from_picture(picture, &frame);

    /* JPEG goes by way of RGB too, which is where the matrix changes to its own. */
    if (result >= 0)
        result = pixels_convert(&scaler, &frame, png_format(frame->format));
    if (result >= 0)
        result = orientation_turn_upright(&frame, image->orientation);
    if (result >= 0 && !png)
        result = pixels_convert(&scaler, &frame, AV_PIX_FMT_YUVJ444P);
    if (result >= 0) {
        frame->sample_aspect_ratio = orientation_upright_aspect(image);
        result = encode_frame(frame, png ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG, packet);
    }
    av_frame_free(&frame);
    sws_freeContext(scaler);
    return result;
}

enum media_result image_write(struct output *output, const struct picture *picture)
{
    struct media_context *context = output->context;
    struct text what = text_desc(&picture->desc, picture->size);
    bool png = has_extension(output->file.name, ".png");
    struct log_capture log = {0};

    if (picture->desc.content != GPURING_IMAGE)
        return media_fail(context, "the frame is %s, not an image; name a .raw file", what.chars);
    if (pixels_refuse_odd_mosaic(context, "encode", picture))
        return MEDIA_ERROR;

    AVPacket *packet = av_packet_alloc();
    log_capture_begin(&log);
    int result = packet ? encode(picture, png, packet) : AVERROR(ENOMEM);
    log_capture_end();
    if (result >= 0)
        media_say(context, MEDIA_EVENT, "writing %s to %s as %s", what.chars, output->file.name,
                  png ? "PNG" : "JPEG");

    enum media_result status = result >= 0
                                   ? output_write_bytes(output, packet->data, (size_t)packet->size)
                                   : media_fail(context, "cannot encode %s: %s", what.chars,
                                                log_explain(&log, result).chars);
    av_packet_free(&packet);
    return status;
}
