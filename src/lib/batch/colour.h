/* Where an image's samples lie, and how they become red, green and blue. */
#ifndef GR_COLOUR_H
#define GR_COLOUR_H

#include <stdbool.h>

#include "batch/launch.h"

/* How a channel's samples lie along one stored axis. */
struct gr_grid {
    uint32_t count;
    uint32_t shift;    /* they are 1 << shift pixels apart */
    uint32_t position; /* of the first, in half pixels from the centre of the first pixel */
};

/* Across and down. */
struct gr_grids {
    struct gr_grid first[2], others[2];
};

/* Fills in an item's channels, matrix and kind of samples, for the image as it is stored. Of an
 * interlaced image, they have only the earlier field. flags are the converter's, and addresses
 * count from the frame's start. Gives false for a matrix that it does not know. */
bool gr_colour_describe(const struct gpuring_image *image, uint32_t flags, struct gr_item *item,
                        struct gr_grids *grids);

#endif
