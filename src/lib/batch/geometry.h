/* Which samples of an image each pixel of a row comes from. */
#ifndef GR_GEOMETRY_H
#define GR_GEOMETRY_H

#include "batch/colour.h"

/* The part of an image to take, along the tensor's axes. */
struct gr_view {
    bool transposed; /* the tensor's across is the stored image's down */
    struct gr_view_axis {
        uint32_t start, length; /* of the crop */
        uint32_t whole;         /* the image's length */
        bool reversed;
    } axes[2];
};

/* crop may be NULL. Gives false if it leaves nothing. */
bool gr_geometry_view(const struct gpuring_image *image, const struct gpuring_rectangle *crop,
                      struct gr_view *view);

/* Completes an item from gr_colour_describe() for a row of some size, across and down. */
void gr_geometry_fit(const struct gr_view *view, const struct gr_subsampling chroma[2],
                     uint32_t fit, const uint32_t size[2], struct gr_item *item,
                     double to_source[6]);

#endif
