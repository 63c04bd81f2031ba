#include "media/ffmpeg/pixels.h"

#include "media/text.h"

#include <string.h>

#define MAX_RING_FORMATS 128
#define UNSPECIFIED 2 /* in each of ITU-T H.273's tables */

/* The "J" formats are plain ones with the full range. */
static enum AVPixelFormat without_range(enum AVPixelFormat format)
{
    switch (format) {
    case AV_PIX_FMT_YUVJ420P:
        return AV_PIX_FMT_YUV420P;
    case AV_PIX_FMT_YUVJ422P:
        return AV_PIX_FMT_YUV422P;
    case AV_PIX_FMT_YUVJ444P:
        return AV_PIX_FMT_YUV444P;
    case AV_PIX_FMT_YUVJ440P:
        return AV_PIX_FMT_YUV440P;
    case AV_PIX_FMT_YUVJ411P:
        return AV_PIX_FMT_YUV411P;
    default:
        return format;
    }
}

static bool is_yuv(enum AVPixelFormat format)
{
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(format);

    return descriptor->nb_components >= 3 && !(descriptor->flags & AV_PIX_FMT_FLAG_RGB);
}

static bool has_full_range(const AVFrame *frame)
{
    if (frame->color_range != AVCOL_RANGE_UNSPECIFIED)
        return frame->color_range == AVCOL_RANGE_JPEG;
    return without_range(frame->format) != frame->format || !is_yuv(frame->format);
}

uint32_t pixels_same_format(enum AVPixelFormat format)
{
    const char *name = av_get_pix_fmt_name(without_range(format));
    int found = name ? gpuring_format_from_name(name) : 0;

    return found > 0 ? (uint32_t)found : 0;
}

enum AVPixelFormat pixels_nearest_format(enum AVPixelFormat format)
{
    enum AVPixelFormat choices[MAX_RING_FORMATS];
    size_t count = 0;

    for (uint32_t i = 1; i < MAX_RING_FORMATS && gpuring_format_name(i); i++) {
        choices[count] = av_get_pix_fmt(gpuring_format_name(i));
        count += sws_isSupportedOutput(choices[count]) > 0;
    }
    choices[count] = AV_PIX_FMT_NONE;

    bool alpha = av_pix_fmt_desc_get(format)->flags & AV_PIX_FMT_FLAG_ALPHA;
    return avcodec_find_best_pix_fmt_of_list(choices, format, alpha, NULL);
}

static uint8_t color_code(int code)
{
    return code == UNSPECIFIED || code > UINT8_MAX ? 0 : (uint8_t)code;
}

static uint8_t interlace_of(const AVFrame *frame)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    bool interlaced = frame->flags & AV_FRAME_FLAG_INTERLACED;
    bool top_first = frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
    bool interlaced = frame->interlaced_frame;
    bool top_first = frame->top_field_first;
#endif
    if (!interlaced)
        return GPURING_PROGRESSIVE;
    return top_first ? GPURING_TOP_FIELD_FIRST : GPURING_BOTTOM_FIELD_FIRST;
}

void pixels_mark_fields(AVFrame *frame, bool top_first)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    frame->flags |= AV_FRAME_FLAG_INTERLACED | (top_first ? AV_FRAME_FLAG_TOP_FIELD_FIRST : 0);
#else
    frame->interlaced_frame = 1;
    frame->top_field_first = top_first;
#endif
}

int pixels_describe(const AVFrame *frame, struct picture *picture)
{
    struct gpuring_image *image = &picture->desc.image;

    *image = (struct gpuring_image){
        .width = (uint32_t)frame->width,
        .height = (uint32_t)frame->height,
        .matrix = color_code(frame->colorspace),
        .primaries = color_code(frame->color_primaries),
        .transfer = color_code(frame->color_trc),
        .interlace = interlace_of(frame),
    };
    if (frame->color_range == AVCOL_RANGE_MPEG)
        image->range = GPURING_RANGE_LIMITED;
    if (frame->color_range == AVCOL_RANGE_JPEG || without_range(frame->format) != frame->format)
        image->range = GPURING_RANGE_FULL;
    if (frame->chroma_location == AVCHROMA_LOC_LEFT)
        image->siting = GPURING_SITING_LEFT;
    if (frame->chroma_location == AVCHROMA_LOC_CENTER)
        image->siting = GPURING_SITING_CENTER;
    if (frame->chroma_location == AVCHROMA_LOC_TOPLEFT)
        image->siting = GPURING_SITING_TOP_LEFT;
    return picture_pack(picture, pixels_same_format(frame->format));
}

static void copy_planes(const AVFrame *frame, const struct picture *picture, bool to_picture)
{
    for (uint32_t i = 0; i < picture->desc.image.planes; i++) {
        struct gpuring_plane plane = picture_plane(picture, i);
        uint8_t *packed = picture->bytes + picture->desc.image.offset[i];
        int size = (int)plane.row_size, rows = (int)plane.rows;

        if (to_picture)
            av_image_copy_plane(packed, size, frame->data[i], frame->linesize[i], size, rows);
        else
            av_image_copy_plane(frame->data[i], frame->linesize[i], packed, size, size, rows);
    }
}

void pixels_copy_to_picture(const AVFrame *frame, const struct picture *picture)
{
    copy_planes(frame, picture, true);
}

static int allocate(enum AVPixelFormat format, int width, int height, AVFrame **frame)
{
    *frame = av_frame_alloc();
    if (!*frame)
        return AVERROR(ENOMEM);
    (*frame)->format = format;
    (*frame)->width = width;
    (*frame)->height = height;

    int result = av_frame_get_buffer(*frame, 0);
    if (result < 0)
        av_frame_free(frame);
    return result;
}

int pixels_from_picture(const struct picture *picture, AVFrame **frame)
{
    const struct gpuring_image *image = &picture->desc.image;
    int result = allocate(av_get_pix_fmt(gpuring_format_name(image->format)), (int)image->width,
                          (int)image->height, frame);

    if (result < 0)
        return result;
    copy_planes(*frame, picture, false);
    if (image->range != GPURING_RANGE_UNKNOWN)
        (*frame)->color_range =
            image->range == GPURING_RANGE_FULL ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (image->matrix)
        (*frame)->colorspace = image->matrix;
    else if (gpuring_image_matrix(image) == AVCOL_SPC_BT2020_NCL) /* by tags that it is not given */
        (*frame)->colorspace = AVCOL_SPC_BT2020_NCL;
    return 0;
}

/* The library's rule fills in a matrix that the frame lacks. */
static int effective_matrix(const AVFrame *frame)
{
    struct gpuring_image image = {.format = GPURING_YUV444P,
                                  .width = (uint32_t)frame->width,
                                  .height = (uint32_t)frame->height,
                                  .matrix = color_code(frame->colorspace),
                                  .primaries = color_code(frame->color_primaries),
                                  .transfer = color_code(frame->color_trc)};

    return gpuring_image_matrix(&image);
}

/* YUV stays in its range and matrix, unless it is bound for a JPEG file. */
static struct pixels_target target_for(const AVFrame *source, enum AVPixelFormat format)
{
    bool for_jpeg = without_range(format) != format;
    bool stays_yuv = is_yuv(source->format) && is_yuv(format) && !for_jpeg;
    bool full = is_yuv(format) && !for_jpeg ? stays_yuv && has_full_range(source) : true;
    struct pixels_target target = {format, source->width, source->height,
                                   full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG,
                                   AVCOL_SPC_UNSPECIFIED};

    if (is_yuv(format))
        target.matrix = stays_yuv ? source->colorspace : AVCOL_SPC_BT470BG;
    return target;
}

struct pixels_target pixels_target_for_video(const AVFrame *source, enum AVPixelFormat format)
{
    struct pixels_target target = target_for(source, format);

    if (is_yuv(format) && without_range(format) == format)
        target.matrix = is_yuv(source->format) ? effective_matrix(source) : AVCOL_SPC_BT709;
    return target;
}

bool pixels_must_pass_rgb(const AVFrame *source, const struct pixels_target *target)
{
    if (!is_yuv(target->format))
        return false;
    if (!is_yuv(source->format))
        return av_pix_fmt_desc_get(source->format)->flags & AV_PIX_FMT_FLAG_BAYER;
    return has_full_range(source) != (target->range == AVCOL_RANGE_JPEG) ||
           effective_matrix(source) != (int)target->matrix;
}

enum media_result pixels_refuse_odd_mosaic(struct media_context *context, const char *action,
                                           const struct picture *picture)
{
    const struct gpuring_image *image = &picture->desc.image;

    if (!strstr(gpuring_format_name(image->format), "bayer") ||
        !((image->width | image->height) & 1))
        return MEDIA_OK;
    return media_fail(context, "cannot %s %s: a Bayer mosaic needs even sides", action,
                      text_desc(&picture->desc, 0).chars);
}

int pixels_convert(struct SwsContext **scaler, AVFrame **frame, enum AVPixelFormat format)
{
    struct pixels_target target = target_for(*frame, format);

    return pixels_scale(scaler, frame, &target);
}

int pixels_scale(struct SwsContext **scaler, AVFrame **frame, const struct pixels_target *target)
{
    const int flags = SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT;
    const AVFrame *source = *frame;
    int width = source->width, height = source->height;
    AVFrame *scaled;

    *scaler = sws_getCachedContext(*scaler, width, height, without_range(source->format),
                                   target->width, target->height, without_range(target->format),
                                   flags, NULL, NULL, NULL);
    int result = *scaler ? allocate(target->format, target->width, target->height, &scaled)
                         : AVERROR(ENOSYS);
    if (result < 0)
        return result;

    result = av_frame_copy_props(scaled, source);
    scaled->color_range = target->range;
    scaled->colorspace = target->matrix;
    scaled->chroma_location = AVCHROMA_LOC_UNSPECIFIED;
    sws_setColorspaceDetails(*scaler, sws_getCoefficients(effective_matrix(source)),
                             has_full_range(source), sws_getCoefficients(effective_matrix(scaled)),
                             has_full_range(scaled), 0, 1 << 16, 1 << 16);
    if (result >= 0)
        result = sws_scale(*scaler, (const uint8_t *const *)source->data, source->linesize, 0,
                           height, scaled->data, scaled->linesize);
    av_frame_free(frame);
    *frame = scaled;
    return result;
}

enum media_result pixels_convert_picture(struct media_context *context, struct SwsContext **scaler,
                                         struct picture *picture, uint32_t format)
{
    struct gpuring_image *image = &picture->desc.image;
    const char *from = gpuring_format_name(image->format), *to = gpuring_format_name(format);
    AVFrame *frame;

    if (pixels_refuse_odd_mosaic(context, "convert", picture))
        return MEDIA_ERROR;
    int error = pixels_from_picture(picture, &frame);
    if (error >= 0)
        error = pixels_convert(scaler, &frame, av_get_pix_fmt(to));

    enum media_result status =
        error < 0 ? media_fail(context, "cannot convert %s to %s: %s", from, to, av_err2str(error))
                  : media_check(context, picture_pack(picture, format));
    if (!status)
        status = picture_allocate(context, picture);
    if (!status) {
        image->range = has_full_range(frame) ? GPURING_RANGE_FULL : GPURING_RANGE_LIMITED;
        image->matrix = color_code(frame->colorspace);
        pixels_copy_to_picture(frame, picture);
    }
    av_frame_free(&frame);
    return status;
}
