/* Where an image's samples lie, and how they become red, green and blue. */
#ifndef GR_COLOUR_H
#define GR_COLOUR_H

#include <stdbool.h>

#include "batch/launch.h"

/* How the second and third channels lie along one stored axis. */
struct gr_subsampling {
    uint32_t shift;
    double position; /* of their first sample, in pixels from the centre of the first */
};

/* Fills in an item's channels, matrix and kind of samples, for the image as it is stored.
 * Addresses count from the frame's start. Gives false for a matrix that it does not know. */
bool gr_colour_describe(const struct gpuring_image *image, bool bgr, struct gr_item *item,
                        struct gr_subsampling chroma[2]);

#endif
