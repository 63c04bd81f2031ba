#include "media/ffmpeg/convert.h"

#include "media/ffmpeg/pixels.h"

#include <stdlib.h>

struct converter {
    struct SwsContext *scaler;
    AVFrame *frame;
};

/* Only the layout, the range and the matrix change. */
static enum media_result describe(struct media_context *context, const AVFrame *frame,
                                  const struct picture *source, struct picture *result)
{
    struct picture converted;
    enum media_result status = media_check(context, pixels_describe(frame, &converted));

    if (status)
        return status;
    result->desc = source->desc;
    result->desc.image.range = converted.desc.image.range;
    result->desc.image.matrix = converted.desc.image.matrix;
    return media_check(context, picture_pack(result, converted.desc.image.format));
}

enum media_result converter_run(struct converter **converter, struct media_context *context,
                                const struct picture *source, uint32_t format,
                                struct picture *result)
{
    const char *name = gpuring_format_name(format);
    AVFrame *original;

    if (!*converter && !(*converter = calloc(1, sizeof **converter)))
        return media_fail(context, "out of memory");
    av_frame_free(&(*converter)->frame);

    int error = pixels_from_picture(source, &original);
    if (error >= 0)
        error = pixels_convert(&(*converter)->scaler, original, av_get_pix_fmt(name),
                               &(*converter)->frame);
    av_frame_free(&original);
    if (error < 0)
        return media_fail(context, "cannot convert %s to %s: %s",
                          gpuring_format_name(source->desc.image.format), name, av_err2str(error));
    return describe(context, (*converter)->frame, source, result);
}

void converter_read(const struct converter *converter, const struct picture *picture)
{
    pixels_copy_to_picture(converter->frame, picture);
}

void converter_free(struct converter *converter)
{
    sws_freeContext(converter->scaler);
    av_frame_free(&converter->frame);
    free(converter);
}
