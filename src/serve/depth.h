/* Shows measurements, such as millimetres, which use so little of 16 bits that they look black. */
#ifndef SERVE_DEPTH_H
#define SERVE_DEPTH_H

#include <gpuring.h>
#include <stdbool.h>

/* The samples that are darkest and lightest. Both are 0 if there is no scale. */
struct depth_scale {
    uint16_t low, high;
};

/* Whether it is 16-bit grey, and does not say that it is light. */
bool is_depth(const struct gpuring_image *image);

/* Turns levels from 0 to 1 into RGB greys, over the range that most of them have. 0 means that
 * nothing was measured, and only it is black. Gives false when out of memory. */
bool depth_to_rgb(const float *levels, size_t count, uint8_t *rgb, struct depth_scale *scale);

#endif
