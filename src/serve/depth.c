#include "serve/depth.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define H273_UNSPECIFIED 2
#define OUTLIERS 0.02 /* the share at each end that is beyond the scale */
#define DARKEST 40

bool is_depth(const struct gpuring_image *image)
{
    return image->format == GPURING_GRAY16 && image->range != GPURING_RANGE_LIMITED &&
           (!image->transfer || image->transfer == H273_UNSPECIFIED);
}

static uint16_t sample_of(float level)
{
    return level >= 1 ? UINT16_MAX : level > 0 ? (uint16_t)lrintf(level * UINT16_MAX) : 0;
}

/* The sample that has a rank among those above 0. */
static uint16_t ranked(const uint32_t *counts, size_t rank)
{
    uint16_t sample = 1;

    for (size_t seen = counts[1]; seen <= rank;)
        seen += counts[++sample];
    return sample;
}

bool depth_to_rgb(const float *levels, size_t count, uint8_t *rgb, struct depth_scale *scale)
{
    uint32_t *counts = calloc(UINT16_MAX + 1, sizeof *counts);

    if (!counts)
        return false;
    for (size_t i = 0; i < count; i++)
        counts[sample_of(levels[i])]++;
    size_t measured = count - counts[0], outliers = (size_t)((double)measured * OUTLIERS);
    *scale = (struct depth_scale){0};
    if (measured)
        *scale =
            (struct depth_scale){ranked(counts, outliers), ranked(counts, measured - 1 - outliers)};
    free(counts);

    for (size_t i = 0; i < count; i++) {
        int sample = sample_of(levels[i]), grey = DARKEST;

        if (!sample)
            grey = 0;
        else if (sample >= scale->high)
            grey = UINT8_MAX;
        else if (sample > scale->low)
            grey += (sample - scale->low) * (UINT8_MAX - DARKEST) / (scale->high - scale->low);
        memset(rgb + 3 * i, grey, 3);
    }
    return true;
}
