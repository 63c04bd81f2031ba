/* Brings a decoded frame to where it is wanted, in the format that is wanted. */
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/pixels.h"

static enum AVPixelFormat wanted_format(const struct source_spec *spec, enum AVPixelFormat format)
{
    if (spec->output_format)
        return av_get_pix_fmt(gpuring_format_name(spec->output_format));
    if (spec->gpu_formats)
        return av_pix_fmt_desc_get(format)->comp[0].depth > 8 ? AV_PIX_FMT_P010 : AV_PIX_FMT_NV12;
    return pixels_same_format(format) ? format : pixels_nearest_format(format);
}

static enum media_result download(struct decoder *decoder, const struct gpuring_image *image,
                                  const struct gpu_rows planes[2])
{
    enum media_result status =
        nvdec_copy(&decoder->nvdec, decoder->context, decoder->decoded, image, planes);

    return status ? status : nvdec_settle(&decoder->nvdec, decoder->context);
}

/* Gives pixels to the frame that describes the decoded surface. */
static enum media_result download_to_frame(struct decoder *decoder, AVFrame *frame)
{
    struct picture picture;
    enum media_result status = media_check(decoder->context, pixels_describe(frame, &picture));

    if (status)
        return status;
    if (av_frame_get_buffer(frame, 0) < 0)
        return media_fail(decoder->context, "out of memory");
    return download(decoder, &picture.desc.image,
                    (struct gpu_rows[]){{frame->data[0], (size_t)frame->linesize[0]},
                                        {frame->data[1], (size_t)frame->linesize[1]}});
}

static const AVFrame *current_frame(const struct decoder *decoder)
{
    return decoder->converted ? decoder->converted : decoder->decoded;
}

static enum media_result convert(struct decoder *decoder, enum AVPixelFormat format)
{
    const AVFrame *source = current_frame(decoder);
    AVFrame *from_gpu = decoder->converted;
    enum media_result status = from_gpu ? download_to_frame(decoder, from_gpu) : MEDIA_OK;

    if (status)
        return status;

    int result = pixels_convert(&decoder->scaler, source, format, &decoder->converted);
    av_frame_free(&from_gpu);
    return result < 0 ? decoder_fail(decoder, "convert the pixels of", result, "") : MEDIA_OK;
}

enum media_result decoder_describe(struct decoder *decoder, struct picture *picture,
                                   struct decoded_frame *decoded)
{
    const struct source_spec *spec = decoder->spec;

    decoder->nvdec.has_decoded = true;
    decoded->by_gpu = decoded->on_gpu = decoder->decoded->format == AV_PIX_FMT_CUDA;
    decoded->why_cpu = decoded->by_gpu ? "" : decoder->nvdec.refusal.chars;
    av_frame_free(&decoder->converted);
    if (decoded->by_gpu && !(decoder->converted = nvdec_describe(decoder->decoded)))
        return media_fail(decoder->context, "out of memory");

    enum AVPixelFormat format = current_frame(decoder)->format;
    enum AVPixelFormat wanted = wanted_format(spec, format);
    if (pixels_same_format(wanted) != pixels_same_format(format)) {
        enum media_result status = convert(decoder, wanted);

        if (status)
            return status;
        decoded->on_gpu = false;
        if (!spec->output_format && !spec->gpu_formats) {
            decoded->converted_from = av_get_pix_fmt_name(format);
            decoded->converted_to = av_get_pix_fmt_name(wanted);
        }
    }
    return media_check(decoder->context, pixels_describe(current_frame(decoder), picture));
}

static void find_planes(const struct gpuring_image *image, uint8_t *bytes,
                        struct gpu_rows planes[2])
{
    for (int i = 0; i < 2; i++)
        planes[i] = (struct gpu_rows){bytes + image->offset[i], image->pitch[i]};
}

enum media_result decoder_read(struct decoder *decoder, const struct picture *picture)
{
    struct gpu_rows planes[2];

    if (current_frame(decoder)->buf[0]) {
        pixels_copy_to_picture(current_frame(decoder), picture);
        return MEDIA_OK;
    }
    find_planes(&picture->desc.image, picture->bytes, planes);
    return download(decoder, &picture->desc.image, planes);
}

enum media_result decoder_copy_to_slot(struct decoder *decoder, struct gpuring_frame *frame,
                                       gpuring_stream *stream)
{
    struct gpu_rows planes[2];

    *stream = decoder->nvdec.queue.stream;
    find_planes(&frame->desc.image, frame->data, planes);
    return nvdec_copy(&decoder->nvdec, decoder->context, decoder->decoded, &frame->desc.image,
                      planes);
}
