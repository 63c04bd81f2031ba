/* Pixel formats, for the rest of the library. */
#ifndef GR_FORMAT_H
#define GR_FORMAT_H

#include "gpuring.h"

/* Checks a format and a size, and gives the number of planes. */
int gr_format_planes(uint32_t format, uint32_t width, uint32_t height);

/* One plane of an image that passed that check. */
struct gpuring_plane gr_format_plane(const struct gpuring_image *image, uint32_t index);

#endif
