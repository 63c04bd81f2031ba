#include "media/ffmpeg/orientation.h"

#include <stdlib.h>
#include <string.h>

/* To see a picture upright, swap its axes and then mirror the result. */
static const struct turn {
    bool swap, mirror_x, mirror_y;
} turns[] = {
    [GPURING_UPRIGHT] = {false, false, false},  [GPURING_FLIP_LEFT_RIGHT] = {false, true, false},
    [GPURING_ROTATE_180] = {false, true, true}, [GPURING_FLIP_TOP_BOTTOM] = {false, false, true},
    [GPURING_TRANSPOSE] = {true, false, false}, [GPURING_ROTATE_90] = {true, true, false},
    [GPURING_TRANSVERSE] = {true, true, true},  [GPURING_ROTATE_270] = {true, false, true},
};

static uint8_t from_turn(struct turn turn)
{
    uint8_t orientation = GPURING_UPRIGHT;

    while (memcmp(&turns[orientation], &turn, sizeof turn) != 0)
        orientation++;
    return orientation;
}

/* The matrix takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). Other angles are rounded. */
static uint8_t from_matrix(const int32_t *m)
{
    bool swap = llabs(m[1]) > llabs(m[0]);

    return from_turn((struct turn){swap, m[swap ? 3 : 0] < 0, m[swap ? 1 : 4] < 0});
}

int orientation_tag(AVStream *stream, uint8_t orientation)
{
    const int32_t one = 1 << 16;

    if (orientation <= GPURING_UPRIGHT || orientation > GPURING_ROTATE_270)
        return 0;
    struct turn turn = turns[orientation];
    int32_t *m = stream_new_display_matrix(stream);
    if (!m)
        return AVERROR(ENOMEM);
    memset(m, 0, 9 * sizeof *m);
    m[turn.swap ? 3 : 0] = turn.mirror_x ? -one : one;
    m[turn.swap ? 1 : 4] = turn.mirror_y ? -one : one;
    m[8] = 1 << 30;
    return 0;
}

uint8_t orientation_then(uint8_t first, uint8_t second)
{
    struct turn a = turns[first], b = turns[second];

    return from_turn((struct turn){a.swap != b.swap,
                                   (b.swap ? a.mirror_y : a.mirror_x) != b.mirror_x,
                                   (b.swap ? a.mirror_x : a.mirror_y) != b.mirror_y});
}

uint8_t orientation_of(const AVStream *stream, const AVFrame *frame)
{
    const AVDictionaryEntry *tag = av_dict_get(frame->metadata, "Orientation", NULL, 0);
    const AVFrameSideData *own = av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    const int32_t *matrix = own ? (const void *)own->data : stream_display_matrix(stream);
    long exif = tag ? strtol(tag->value, NULL, 10) : 0;

    if (exif >= GPURING_UPRIGHT && exif <= GPURING_ROTATE_270)
        return (uint8_t)exif;
    return matrix ? from_matrix(matrix) : GPURING_ORIENTATION_UNKNOWN;
}

AVRational orientation_upright_aspect(const struct gpuring_image *image)
{
    AVRational aspect = {(int)image->aspect_num, (int)image->aspect_den};

    if (!image->aspect_num || !image->aspect_den || image->aspect_num > UINT16_MAX ||
        image->aspect_den > UINT16_MAX)
        return (AVRational){0, 1};
    return image->orientation >= GPURING_TRANSPOSE ? av_inv_q(aspect) : aspect;
}

bool orientation_can_turn(enum AVPixelFormat format)
{
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(format);

    return descriptor->log2_chroma_w == descriptor->log2_chroma_h &&
           !(descriptor->flags & AV_PIX_FMT_FLAG_BAYER);
}

static void copy_turned(const AVFrame *stored, AVFrame *upright, int plane, struct turn turn)
{
    const AVPixFmtDescriptor *descriptor = av_pix_fmt_desc_get(stored->format);
    int shift = plane == 1 || plane == 2 ? descriptor->log2_chroma_w : 0, pixel_sizes[4];
    ptrdiff_t width = AV_CEIL_RSHIFT(upright->width, shift);
    ptrdiff_t height = AV_CEIL_RSHIFT(upright->height, shift);

    av_image_fill_max_pixsteps(pixel_sizes, NULL, descriptor);
    /* The bytes in the stored plane from one upright column, and one upright row, to the next. */
    ptrdiff_t pixel = pixel_sizes[plane], pitch = stored->linesize[plane];
    ptrdiff_t across = turn.swap ? pitch : pixel, down = turn.swap ? pixel : pitch;

    for (ptrdiff_t y = 0; y < height; y++) {
        const uint8_t *from = stored->data[plane] + (turn.mirror_y ? height - 1 - y : y) * down;
        uint8_t *to = upright->data[plane] + y * upright->linesize[plane];

        for (ptrdiff_t x = 0; x < width; x++) {
            const uint8_t *source = from + (turn.mirror_x ? width - 1 - x : x) * across;

            for (ptrdiff_t byte = 0; byte < pixel; byte++)
                *to++ = source[byte];
        }
    }
}

int orientation_turn_upright(AVFrame **frame, uint8_t orientation)
{
    if (orientation <= GPURING_UPRIGHT || orientation > GPURING_ROTATE_270)
        return 0;

    struct turn turn = turns[orientation];
    AVFrame *stored = *frame, *upright = av_frame_alloc();
    if (!upright)
        return AVERROR(ENOMEM);
    upright->format = stored->format;
    upright->width = turn.swap ? stored->height : stored->width;
    upright->height = turn.swap ? stored->width : stored->height;

    int result = av_frame_get_buffer(upright, 0);
    if (result >= 0)
        result = av_frame_copy_props(upright, stored);
    for (int plane = 0; result >= 0 && plane < av_pix_fmt_count_planes(stored->format); plane++)
        copy_turned(stored, upright, plane, turn);
    av_frame_free(&stored);
    *frame = upright;
    return result;
}
