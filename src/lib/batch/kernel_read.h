/* The kernel's input: from an image's samples to levels of red, green and blue. */
#ifndef GR_KERNEL_READ_H
#define GR_KERNEL_READ_H

#include <stdbool.h>

#include "batch/kernel_numbers.h"
#include "batch/launch.h"

/* == Reading samples == */

GR_INLINE float gr_load(uint64_t address, unsigned sample_size)
{
    return sample_size == 1 ? (float)GR_AT(const uint8_t, address)
                            : (float)GR_AT(const uint16_t, address);
}

GR_INLINE uint64_t gr_offset(const struct gr_channel *channel, int axis, uint32_t sample)
{
    return (uint64_t)channel->stride[axis] * sample;
}

GR_INLINE float gr_sample(const struct gr_channel *channel, unsigned sample_size, int32_t x,
                          int32_t y)
{
    return gr_load(channel->address + gr_offset(channel, GR_ACROSS, x) +
                       gr_offset(channel, GR_DOWN, y),
                   sample_size);
}

/* Mirrors at the edge, which keeps a neighbour's colour. */
GR_INLINE int32_t gr_neighbour(int32_t at, int32_t by, int32_t last)
{
    if (last == 0)
        return 0;
    return at + by < 0 || at + by > last ? at - by : at + by;
}

/* Each colour that a pixel lacks is the mean of the nearest samples of it. */
GR_INLINE void gr_demosaic(const struct gr_item *item, int32_t x, int32_t y, float rgb[3])
{
    const struct gr_channel *raw = &item->channels[0];
    int32_t last_x = item->bayer.last[GR_ACROSS], last_y = item->bayer.last[GR_DOWN];
    int32_t left = gr_neighbour(x, -1, last_x), right = gr_neighbour(x, 1, last_x);
    int32_t above = gr_neighbour(y, -1, last_y), below = gr_neighbour(y, 1, last_y);
    unsigned size = item->sample_size;
    bool red_column = (x & 1) == item->bayer.red[GR_ACROSS];
    bool red_row = (y & 1) == item->bayer.red[GR_DOWN];

    float own = gr_sample(raw, size, x, y);
    float across = (gr_sample(raw, size, left, y) + gr_sample(raw, size, right, y)) / 2;
    float down = (gr_sample(raw, size, x, above) + gr_sample(raw, size, x, below)) / 2;
    float corners = (gr_sample(raw, size, left, above) + gr_sample(raw, size, right, above) +
                     gr_sample(raw, size, left, below) + gr_sample(raw, size, right, below)) /
                    4;
    float in_row = red_column == red_row ? own : across; /* red or blue, whichever this row has */
    float not_in_row = red_column == red_row ? corners : down;

    rgb[0] = red_row ? in_row : not_in_row;
    rgb[1] = red_column == red_row ? (across + down) / 2 : own;
    rgb[2] = red_row ? not_in_row : in_row;
}

/* == Bilinear, from the nearest four samples == */

struct gr_taps {
    uint32_t low, high;
    float weight; /* of high */
};

/* A sample with no weight is not read, which saves memory traffic at whole ratios. */
GR_INLINE struct gr_taps gr_taps_at(const struct gr_axis *axis, float pixel)
{
    float at = gr_clamp(axis->origin + pixel * axis->step, 0, (float)(axis->last - axis->first));
    int32_t whole = (int32_t)at;
    struct gr_taps taps;

    taps.weight = at - (float)whole;
    taps.low = axis->first + whole;
    taps.high = taps.low + (taps.weight > 0);
    return taps;
}

GR_INLINE float gr_mix(float low, float high, float weight)
{
    return low + (high - low) * weight;
}

GR_INLINE float gr_bilinear(const struct gr_channel *channel, unsigned sample_size,
                            struct gr_taps x, struct gr_taps y)
{
    uint64_t left = channel->address + gr_offset(channel, GR_ACROSS, x.low);
    uint64_t right = channel->address + gr_offset(channel, GR_ACROSS, x.high);
    uint64_t above = gr_offset(channel, GR_DOWN, y.low);
    uint64_t below = gr_offset(channel, GR_DOWN, y.high);

    return gr_mix(
        gr_mix(gr_load(left + above, sample_size), gr_load(right + above, sample_size), x.weight),
        gr_mix(gr_load(left + below, sample_size), gr_load(right + below, sample_size), x.weight),
        y.weight);
}

/* == The same for NV12, which decoders give. Neighbouring samples share an address register. == */

/* The high tap always follows the low one. */
GR_INLINE struct gr_taps gr_adjacent_taps_at(const struct gr_axis *axis, float pixel)
{
    float end = (float)(axis->last - axis->first);
    float at = gr_clamp(axis->origin + pixel * axis->step, 0, end);
    int32_t whole = (int32_t)gr_clamp(at, 0, end - 1);
    struct gr_taps taps = {(uint32_t)(axis->first + whole), (uint32_t)(axis->first + whole + 1),
                           at - (float)whole};

    return taps;
}

/* Between a sample and the next of its channel, which is step bytes on. */
GR_INLINE float gr_mix_adjacent(uint64_t address, unsigned step, float weight)
{
    return gr_mix(gr_load(address, 1), gr_load(address + step, 1), weight);
}

GR_INLINE void gr_bilinear_nv12(const struct gr_item *item, float x, float y, float samples[3])
{
    GR_UNROLL
    for (int c = 0; c < 3; c++) {
        const struct gr_axis *axes = c ? item->chroma_axes : item->axes;
        const struct gr_channel *plane = &item->channels[c > 0];
        struct gr_taps across = gr_adjacent_taps_at(&axes[GR_ACROSS], x);
        struct gr_taps down = gr_taps_at(&axes[GR_DOWN], y);
        unsigned step = c ? 2 : 1;
        uint64_t column = plane->address + (uint64_t)across.low * step;
        uint64_t above = column + gr_offset(plane, GR_DOWN, down.low);
        uint64_t below = column + gr_offset(plane, GR_DOWN, down.high);
        samples[c] = gr_mix(gr_mix_adjacent(above + (c == 2), step, across.weight),
                            gr_mix_adjacent(below + (c == 2), step, across.weight), down.weight);
    }
}

/* == A triangle filter of any width. At its narrowest, it is bilinear. == */

struct gr_window {
    int32_t first, count;
    float distance, slope; /* of the first sample from the centre, and from each to the next */
};

GR_INLINE struct gr_window gr_window_at(const struct gr_axis *axis, float pixel, bool antialias)
{
    float centre = axis->origin + pixel * axis->step;
    float radius = antialias ? gr_max(gr_abs(axis->step), 1) : 1;
    float end = (float)(axis->last - axis->first);
    int32_t low = (int32_t)gr_clamp(centre - radius + 1, 0, end);
    int32_t high = (int32_t)gr_clamp(centre + radius, 0, end);
    struct gr_window window;

    window.first = axis->first + low;
    window.count = high - low + 1;
    window.slope = 1 / radius;
    window.distance = ((float)low - centre) * window.slope;
    return window;
}

GR_INLINE float gr_weight(struct gr_window window, int32_t tap)
{
    return 1 - gr_abs(window.distance + (float)tap * window.slope);
}

enum gr_samples { GR_FIRST_CHANNEL, GR_OTHER_CHANNELS, GR_MOSAIC };

GR_INLINE void gr_fetch(const struct gr_item *item, enum gr_samples part, unsigned sample_size,
                        int32_t x, int32_t y, float samples[3])
{
    if (part == GR_MOSAIC) {
        gr_demosaic(item, x, y, samples);
        return;
    }
    GR_UNROLL
    for (int c = 0; c < 3; c++)
        samples[c] = (c == 0) == (part == GR_FIRST_CHANNEL)
                         ? gr_sample(&item->channels[c], sample_size, x, y)
                         : 0;
}

/* Sets the samples that part has. Each line is summed apart, so that a large window keeps its
 * precision. */
GR_INLINE void gr_filter(const struct gr_item *item, enum gr_samples part, unsigned sample_size,
                         bool antialias, float x, float y, float samples[3])
{
    const struct gr_axis *axes = part == GR_OTHER_CHANNELS ? item->chroma_axes : item->axes;
    struct gr_window across = gr_window_at(&axes[GR_ACROSS], x, antialias);
    struct gr_window down = gr_window_at(&axes[GR_DOWN], y, antialias);
    float sum[3] = {0, 0, 0}, weights = 0;

    GR_KEEP_ROLLED
    for (int32_t j = 0; j < down.count; j++) {
        float line[3] = {0, 0, 0}, line_weights = 0, fetched[3];
        GR_KEEP_ROLLED
        for (int32_t i = 0; i < across.count; i++) {
            gr_fetch(item, part, sample_size, across.first + i, down.first + j, fetched);
            for (int c = 0; c < 3; c++)
                line[c] += gr_weight(across, i) * fetched[c];
            line_weights += gr_weight(across, i);
        }
        for (int c = 0; c < 3; c++)
            sum[c] += gr_weight(down, j) * line[c];
        weights += gr_weight(down, j) * line_weights;
    }
    for (int c = 0; c < 3; c++)
        if (part == GR_MOSAIC || (c == 0) == (part == GR_FIRST_CHANNEL))
            samples[c] = sum[c] * (1 / weights);
}

/* == Colour == */

GR_INLINE void gr_to_levels(const struct gr_item *item, const float samples[3], float levels[3])
{
    for (int c = 0; c < 3; c++)
        levels[c] = gr_saturate(item->matrix[c][3] + item->matrix[c][0] * samples[0] +
                                item->matrix[c][1] * samples[1] + item->matrix[c][2] * samples[2]);
}

#endif
