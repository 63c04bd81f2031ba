#include "media/ffmpeg/orientation.h"

#include <gpuring.h>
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

/* The matrix takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y). Other angles are rounded. */
static uint8_t from_matrix(const int32_t *m)
{
    bool swap = llabs(m[1]) > llabs(m[0]);
    struct turn turn = {swap, m[swap ? 3 : 0] < 0, m[swap ? 1 : 4] < 0};
    uint8_t orientation = GPURING_UPRIGHT;

    while (memcmp(&turns[orientation], &turn, sizeof turn) != 0)
        orientation++;
    return orientation;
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

static void copy_turned(const AVFrame *stored, AVFrame *upright, struct turn turn)
{
    ptrdiff_t pixel = av_pix_fmt_desc_get(stored->format)->comp[0].step;

    for (ptrdiff_t y = 0; y < upright->height; y++) {
        for (ptrdiff_t x = 0; x < upright->width; x++) {
            ptrdiff_t across = turn.mirror_x ? upright->width - 1 - x : x;
            ptrdiff_t down = turn.mirror_y ? upright->height - 1 - y : y;
            ptrdiff_t row = turn.swap ? across : down, column = turn.swap ? down : across;

            memcpy(upright->data[0] + y * upright->linesize[0] + x * pixel,
                   stored->data[0] + row * stored->linesize[0] + column * pixel, (size_t)pixel);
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
    if (result >= 0)
        copy_turned(stored, upright, turn);
    av_frame_free(&stored);
    *frame = upright;
    return result;
}
