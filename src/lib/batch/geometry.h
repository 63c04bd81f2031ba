/* Which samples of an image each pixel of a row comes from. */
#ifndef GR_GEOMETRY_H
#define GR_GEOMETRY_H

#include "batch/colour.h"

struct gr_view_axis {
    uint32_t start, length; /* of the crop */
    uint32_t whole;         /* the image's length */
    double shown;           /* the crop's length in square pixels, as high as the stored ones */
    bool reversed;
};

/* The part of an image to take, along the tensor's axes. */
struct gr_view {
    bool transposed; /* the tensor's across is the stored image's down */
    struct gr_view_axis axes[2];
};

/* The pixels nearest to a box's edges. */
struct gpuring_rectangle gr_geometry_crop_of(const struct gpuring_box *box);

/* Maps a box as a row's to_source says. */
struct gpuring_box gr_geometry_map(const double to_source[6], struct gpuring_box box);

/* crop may be NULL. Gives false if it leaves nothing. */
bool gr_geometry_view(const struct gpuring_image *image, const struct gpuring_rectangle *crop,
                      struct gr_view *view);

/* The view's own length along an axis, in whole square pixels. */
int64_t gr_geometry_own_size(const struct gr_view *view, int axis);

/* Completes an item from gr_colour_describe() for a row of some size, across and down. */
void gr_geometry_fit(const struct gr_view *view, const struct gr_grids *grids, uint32_t fit,
                     const uint32_t size[2], struct gr_item *item, double to_source[6]);

#endif
