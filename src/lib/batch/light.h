/* Which images are not SDR BT.709, and what the kernel needs to make them so. */
#ifndef GR_LIGHT_H
#define GR_LIGHT_H

#include <stdbool.h>

#include "batch/launch.h"

/* A kind is a curve with a set of primaries. The frames of one launch are of one kind. */
enum { GR_PLAIN_LIGHT = 0, GR_UNKNOWN_LIGHT = -1 };

/* Gives a number below 31, or GR_UNKNOWN_LIGHT for HDR with primaries that it does not know. */
int gr_light_kind(const struct gpuring_image *image);

void gr_light_describe(int kind, bool bgr, struct gr_light *light);

#endif
