#include "batch/geometry.h"

#include <string.h>

static const struct {
    bool transposed, reversed[2];
} orientations[] = {
    [GPURING_FLIP_LEFT_RIGHT] = {false, {true, false}},
    [GPURING_ROTATE_180] = {false, {true, true}},
    [GPURING_FLIP_TOP_BOTTOM] = {false, {false, true}},
    [GPURING_TRANSPOSE] = {true, {false, false}},
    [GPURING_ROTATE_90] = {true, {true, false}},
    [GPURING_TRANSVERSE] = {true, {true, true}},
    [GPURING_ROTATE_270] = {true, {false, true}},
};

static int64_t clip(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

static bool crop_axis(int64_t start, int64_t length, uint32_t whole, struct gr_view_axis *axis)
{
    axis->whole = whole;
    axis->start = clip(start, 0, whole);
    axis->length = clip(start + length, axis->start, whole) - axis->start;
    return axis->length > 0;
}

bool gr_geometry_view(const struct gpuring_image *image, const struct gpuring_rectangle *crop,
                      struct gr_view *view)
{
    const struct gpuring_rectangle whole = {0, 0, (int32_t)image->width, (int32_t)image->height};
    unsigned orientation =
        image->orientation <= GPURING_ROTATE_270 ? image->orientation : GPURING_UPRIGHT;

    if (!crop || !(crop->x || crop->y || crop->width || crop->height))
        crop = &whole;
    view->transposed = orientations[orientation].transposed;
    for (int axis = 0; axis < 2; axis++)
        view->axes[axis].reversed = orientations[orientation].reversed[axis];
    return crop_axis(crop->x, crop->width, image->width, &view->axes[view->transposed]) &&
           crop_axis(crop->y, crop->height, image->height, &view->axes[!view->transposed]);
}

/* The picture's size once it is resized. To cover a row, it may be larger than the row. */
static void resize(const struct gr_view *view, uint32_t fit, const uint32_t size[2],
                   int64_t resized[2])
{
    int64_t width = view->axes[GR_ACROSS].length, height = view->axes[GR_DOWN].length;
    bool is_wider = width * size[GR_DOWN] > height * size[GR_ACROSS];
    int filled = is_wider == (fit == GPURING_FIT_LETTERBOX) ? GR_ACROSS : GR_DOWN;
    int64_t length = view->axes[filled].length, other = view->axes[!filled].length;

    resized[filled] = size[filled];
    resized[!filled] = fit == GPURING_FIT_STRETCH
                           ? size[!filled]
                           : clip((2 * other * size[filled] + length) / (2 * length), 1, INT64_MAX);
}

/* Chroma is read as far as the crop's own pixels reach. */
static struct gr_axis subsample(const struct gr_view_axis *axis, struct gr_subsampling chroma,
                                double centre, double step)
{
    double scale = chroma.shift ? 0.5 : 1;
    int64_t end = (axis->whole - 1) >> chroma.shift;
    int64_t last_pixel = axis->start + axis->length - 1;
    int32_t first = (int32_t)((axis->start - chroma.position) * scale);
    int32_t last = (int32_t)clip((last_pixel + chroma.shift) >> chroma.shift, first, end);

    return (struct gr_axis){(float)((centre - chroma.position) * scale - first),
                            (float)(step * scale), first, last};
}

static void transpose(struct gr_item *item)
{
    int32_t red = item->bayer.red[GR_ACROSS];

    item->bayer.red[GR_ACROSS] = item->bayer.red[GR_DOWN];
    item->bayer.red[GR_DOWN] = red;
    for (struct gr_channel *it = item->channels; it < item->channels + 3; it++)
        *it = (struct gr_channel){it->address, {it->stride[GR_DOWN], it->stride[GR_ACROSS]}};
}

void gr_geometry_fit(const struct gr_view *view, const struct gr_subsampling chroma[2],
                     uint32_t fit, const uint32_t size[2], struct gr_item *item,
                     double to_source[6])
{
    int64_t resized[2];

    resize(view, fit, size, resized);
    if (view->transposed)
        transpose(item);
    memset(to_source, 0, 6 * sizeof *to_source);
    for (size_t a = 0; a < 2; a++) {
        const struct gr_view_axis *axis = &view->axes[a];
        size_t stored = a ^ view->transposed;
        int64_t margin = (size[a] - resized[a]) / 2; /* the odd pixel goes to the far side */
        double step = (axis->reversed ? -1.0 : 1.0) * axis->length / (double)resized[a];
        double edge = axis->start + (axis->reversed ? axis->length : 0) - (double)margin * step;
        struct gr_span picture = {clip(margin, 0, size[a]), clip(resized[a], 0, size[a])};
        double centre = edge + (picture.start + 0.5) * step - 0.5;

        to_source[3 * stored + a] = step;
        to_source[3 * stored + 2] = edge;
        item->picture[a] = picture;
        item->axes[a] = subsample(axis, (struct gr_subsampling){0}, centre, step);
        if (item->is_bayer)
            item->bayer.last[a] = (int32_t)axis->whole - 1;
        else
            item->chroma_axes[a] = subsample(axis, chroma[stored], centre, step);
    }
}
