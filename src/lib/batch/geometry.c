/* boxes.cu compiles this for the GPU too, so it calls no library. Run make-ptx after changing it.
 */
#include "batch/geometry.h"

#define MOST_PIXELS (INT64_C(1) << 48) /* along an axis, whatever the shape of a pixel */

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

/* The nearest whole number from low to high, which are not negative. NaN gives low. */
static int64_t nearest(double value, int64_t low, int64_t high)
{
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and there is no libm */
    return value > (double)high ? high : value > (double)low ? (int64_t)(value + 0.5) : low;
}

struct gpuring_rectangle gr_geometry_crop_of(const struct gpuring_box *box)
{
    if (!(box->left < box->right && box->top < box->bottom)) /* or one is NaN */
        return (struct gpuring_rectangle){0};
    int32_t x = (int32_t)nearest(box->left, 0, GPURING_MAX_SIDE);
    int32_t y = (int32_t)nearest(box->top, 0, GPURING_MAX_SIDE);

    return (struct gpuring_rectangle){x, y, (int32_t)nearest(box->right, 0, GPURING_MAX_SIDE) - x,
                                      (int32_t)nearest(box->bottom, 0, GPURING_MAX_SIDE) - y};
}

static bool crop_axis(int64_t start, int64_t length, uint32_t whole, struct gr_view_axis *axis)
{
    axis->whole = whole;
    axis->start = clip(start, 0, whole);
    axis->length = clip(start + length, axis->start, whole) - axis->start;
    axis->shown = axis->length;
    return axis->length > 0;
}

bool gr_geometry_view(const struct gpuring_image *image, const struct gpuring_rectangle *crop,
                      struct gr_view *view)
{
    const struct gpuring_rectangle whole = {0, 0, (int32_t)image->width, (int32_t)image->height};
    unsigned orientation =
        image->orientation <= GPURING_ROTATE_270 ? image->orientation : GPURING_UPRIGHT;

    if (!crop)
        crop = &whole;
    view->transposed = orientations[orientation].transposed;
    for (int axis = 0; axis < 2; axis++)
        view->axes[axis].reversed = orientations[orientation].reversed[axis];

    struct gr_view_axis *across = &view->axes[view->transposed];
    if (!crop_axis(crop->x, crop->width, image->width, across) ||
        !crop_axis(crop->y, crop->height, image->height, &view->axes[!view->transposed]))
        return false;
    if (image->aspect_num && image->aspect_den)
        across->shown = across->shown * image->aspect_num / image->aspect_den;
    return true;
}

int64_t gr_geometry_own_size(const struct gr_view *view, int axis)
{
    return nearest(view->axes[axis].shown, 1, MOST_PIXELS);
}

/* The picture's size once it is resized. To cover a row, it may be larger than the row. */
static void resize(const struct gr_view *view, uint32_t fit, const uint32_t size[2],
                   int64_t resized[2])
{
    double width = view->axes[GR_ACROSS].shown, height = view->axes[GR_DOWN].shown;
    bool is_wider = width * size[GR_DOWN] > height * size[GR_ACROSS];
    int filled = is_wider == (fit == GPURING_FIT_LETTERBOX) ? GR_ACROSS : GR_DOWN;
    double other = view->axes[!filled].shown * size[filled] / view->axes[filled].shown;
    /* That size is rounded, which must not leave a border. */
    bool has_own_size = gr_geometry_own_size(view, GR_ACROSS) == size[GR_ACROSS] &&
                        gr_geometry_own_size(view, GR_DOWN) == size[GR_DOWN];

    resized[filled] = size[filled];
    resized[!filled] =
        fit == GPURING_FIT_STRETCH || has_own_size ? size[!filled] : nearest(other, 1, MOST_PIXELS);
}

/* Samples are read as far as the crop's own pixels reach. */
static struct gr_axis subsample(const struct gr_view_axis *axis, struct gr_grid grid, double centre,
                                double step)
{
    static const double scales[] = {1, 0.5, 0.25};
    double scale = scales[grid.shift];
    /* In half pixels from the first sample. */
    int64_t low = 2 * (int64_t)axis->start - grid.position,
            high = low + 2 * ((int64_t)axis->length - 1);
    int64_t spacing = 2 << grid.shift, end = grid.count - 1;
    int32_t first = (int32_t)clip(low >> (grid.shift + 1), 0, end);
    int32_t last = (int32_t)clip((high + spacing - 1) >> (grid.shift + 1), first, end);

    return (struct gr_axis){(float)((centre - grid.position * 0.5) * scale - first),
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

void gr_geometry_fit(const struct gr_view *view, const struct gr_grids *grids, uint32_t fit,
                     const uint32_t size[2], struct gr_item *item, double to_source[6])
{
    int64_t resized[2];

    resize(view, fit, size, resized);
    if (view->transposed)
        transpose(item);
    item->is_plain_nv12 &= !view->transposed && view->axes[GR_ACROSS].length > 2;
    __builtin_memset(to_source, 0, 6 * sizeof *to_source);
    for (size_t a = 0; a < 2; a++) {
        const struct gr_view_axis *axis = &view->axes[a];
        size_t stored = a ^ view->transposed;
        int64_t margin = (size[a] - resized[a]) / 2; /* the odd pixel goes to the far side */
        double step = (axis->reversed ? -1.0 : 1.0) * axis->length / (double)resized[a];
        double edge = axis->start + (axis->reversed ? axis->length : 0) - (double)margin * step;
        struct gr_span picture = {(uint32_t)clip(margin, 0, size[a]),
                                  (uint32_t)clip(resized[a], 0, size[a])};
        double centre = edge + (picture.start + 0.5) * step - 0.5;

        to_source[3 * stored + a] = step;
        to_source[3 * stored + 2] = edge;
        item->picture[a] = picture;
        item->axes[a] = subsample(axis, grids->first[stored], centre, step);
        if (item->is_bayer)
            item->bayer.last[a] = (int32_t)axis->whole - 1;
        else
            item->chroma_axes[a] = subsample(axis, grids->others[stored], centre, step);
    }
}

struct gpuring_box gr_geometry_map(const double to_source[6], struct gpuring_box box)
{
    double low[2] = {0, 0}, high[2] = {0, 0};

    for (size_t a = 0; a < 2; a++) {
        const double *map = &to_source[3 * a];
        bool is_across = map[GR_ACROSS] != 0;
        double step = map[is_across ? GR_ACROSS : GR_DOWN];
        double near = (is_across ? box.left : box.top) * step + map[2];
        double far = (is_across ? box.right : box.bottom) * step + map[2];

        low[a] = step < 0 ? far : near;
        high[a] = step < 0 ? near : far;
    }
    return (struct gpuring_box){low[0], low[1], high[0], high[1]};
}
