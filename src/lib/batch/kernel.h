/* The conversion itself, written once: kernel.cu compiles it for the GPU, and run_on_cpu.c for the
 * CPU. Run make-ptx after changing it. */
#ifndef GR_KERNEL_H
#define GR_KERNEL_H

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

/* == Writing the tensor == */

GR_INLINE void gr_store(uint64_t base, uint64_t at, uint32_t element, float value)
{
    if (element == GPURING_FLOAT16)
        GR_AT(uint16_t, base + 2 * at) = gr_to_float16(value);
    else if (element == GPURING_BFLOAT16)
        GR_AT(uint16_t, base + 2 * at) = gr_to_bfloat16(value);
    else if (element == GPURING_UINT8)
        GR_AT(uint8_t, base + at) = (uint8_t)(gr_clamp(value, 0, 255) + 0.5F);
    else
        GR_AT(float, base + 4 * at) = value;
}

GR_INLINE void gr_store_as(const struct gr_output *output, uint32_t element, uint32_t index,
                           uint32_t x, uint32_t y, uint32_t count, float levels[][3])
{
    uint32_t line = output->width * output->pixel_stride;
    uint64_t at = index * output->row_stride + (uint64_t)y * line + x * output->pixel_stride;

    GR_UNROLL
    for (uint32_t i = 0; i < count; i++, at += line) {
        if (y + i >= output->height)
            return;
        for (int c = 0; c < 3; c++)
            gr_store(output->address, at + c * output->channel_stride, element,
                     levels[i][c] * output->gain[c] + output->bias[c]);
    }
}

/* Writes count pixels, from (x, y) down. The type is chosen once for them all. */
GR_INLINE void gr_store_pixels(const struct gr_output *output, uint32_t index, uint32_t x,
                               uint32_t y, uint32_t count, float levels[][3])
{
    if (output->element == GPURING_FLOAT16)
        gr_store_as(output, GPURING_FLOAT16, index, x, y, count, levels);
    else if (output->element == GPURING_BFLOAT16)
        gr_store_as(output, GPURING_BFLOAT16, index, x, y, count, levels);
    else if (output->element == GPURING_UINT8)
        gr_store_as(output, GPURING_UINT8, index, x, y, count, levels);
    else
        gr_store_as(output, GPURING_FLOAT32, index, x, y, count, levels);
}

GR_INLINE void gr_to_levels(const struct gr_item *item, const float samples[3], float levels[3])
{
    for (int c = 0; c < 3; c++)
        levels[c] = gr_saturate(item->matrix[c][3] + item->matrix[c][0] * samples[0] +
                                item->matrix[c][1] * samples[1] + item->matrix[c][2] * samples[2]);
}

/* == One thread's work == */

GR_INLINE bool gr_covers(const struct gr_item *item, int axis, uint32_t at)
{
    return at - item->picture[axis].start < item->picture[axis].length;
}

GR_INLINE float gr_within(const struct gr_item *item, int axis, uint32_t at)
{
    return (float)(int32_t)(at - item->picture[axis].start);
}

/* It has no branches, so that all its loads are in flight at once. Taps are clamped, so lines
 * outside the picture are safe to compute. */
GR_INLINE void gr_bilinear_strip(const struct gr_item *item, unsigned sample_size, uint32_t x,
                                 uint32_t y, float levels[GR_STRIP_HEIGHT][3])
{
    float across = gr_within(item, GR_ACROSS, x), down = gr_within(item, GR_DOWN, y);
    struct gr_taps luma_x = gr_taps_at(&item->axes[GR_ACROSS], across);
    struct gr_taps chroma_x = gr_taps_at(&item->chroma_axes[GR_ACROSS], across);

    GR_UNROLL
    for (int i = 0; i < GR_STRIP_HEIGHT; i++) {
        struct gr_taps luma_y = gr_taps_at(&item->axes[GR_DOWN], down + (float)i);
        struct gr_taps chroma_y = gr_taps_at(&item->chroma_axes[GR_DOWN], down + (float)i);
        float samples[3] = {gr_bilinear(&item->channels[0], sample_size, luma_x, luma_y),
                            gr_bilinear(&item->channels[1], sample_size, chroma_x, chroma_y),
                            gr_bilinear(&item->channels[2], sample_size, chroma_x, chroma_y)};
        gr_to_levels(item, samples, levels[i]);
    }
}

GR_INLINE void gr_filtered_pixel(const struct gr_item *item, bool antialias, float x, float y,
                                 float levels[3])
{
    float samples[3];

    if (item->is_bayer) {
        gr_filter(item, GR_MOSAIC, item->sample_size, antialias, x, y, samples);
    } else if (item->sample_size == 1) {
        gr_filter(item, GR_FIRST_CHANNEL, 1, antialias, x, y, samples);
        gr_filter(item, GR_OTHER_CHANNELS, 1, antialias, x, y, samples);
    } else {
        gr_filter(item, GR_FIRST_CHANNEL, 2, antialias, x, y, samples);
        gr_filter(item, GR_OTHER_CHANNELS, 2, antialias, x, y, samples);
    }
    gr_to_levels(item, samples, levels);
}

GR_INLINE void gr_write_filtered(const struct gr_output *output, const struct gr_item *item,
                                 uint32_t x, uint32_t top)
{
    GR_KEEP_ROLLED
    for (uint32_t y = top; y < top + GR_STRIP_HEIGHT; y++) {
        float levels[1][3] = {{output->fill[0], output->fill[1], output->fill[2]}};
        if (gr_covers(item, GR_DOWN, y))
            gr_filtered_pixel(item, output->antialias, gr_within(item, GR_ACROSS, x),
                              gr_within(item, GR_DOWN, y), levels[0]);
        gr_store_pixels(output, item->index, x, y, 1, levels);
    }
}

GR_INLINE void gr_write_fill(const struct gr_output *output, uint32_t index, uint32_t x, uint32_t y)
{
    float levels[GR_STRIP_HEIGHT][3];

    GR_UNROLL
    for (int i = 0; i < GR_STRIP_HEIGHT; i++)
        for (int c = 0; c < 3; c++)
            levels[i][c] = output->fill[c];
    gr_store_pixels(output, index, x, y, GR_STRIP_HEIGHT, levels);
}

GR_INLINE void gr_write_bilinear(const struct gr_output *output, const struct gr_item *item,
                                 uint32_t x, uint32_t y)
{
    float levels[GR_STRIP_HEIGHT][3];

    if (item->sample_size == 1)
        gr_bilinear_strip(item, 1, x, y, levels);
    else
        gr_bilinear_strip(item, 2, x, y, levels);
    GR_UNROLL
    for (int i = 0; i < GR_STRIP_HEIGHT; i++)
        for (int c = 0; c < 3; c++)
            levels[i][c] = gr_covers(item, GR_DOWN, y + i) ? levels[i][c] : output->fill[c];
    gr_store_pixels(output, item->index, x, y, GR_STRIP_HEIGHT, levels);
}

/* Writes the strip that starts at (x, y), which is inside the row. */
GR_INLINE void gr_write_strip(const struct gr_output *output, const struct gr_item *item,
                              uint32_t x, uint32_t y)
{
    const struct gr_span *lines = &item->picture[GR_DOWN];

    if (!gr_covers(item, GR_ACROSS, x) || y + GR_STRIP_HEIGHT <= lines->start ||
        y >= lines->start + lines->length)
        gr_write_fill(output, item->index, x, y);
    else if (output->antialias || item->is_bayer)
        gr_write_filtered(output, item, x, y);
    else
        gr_write_bilinear(output, item, x, y);
}

/* The thread at (x, strip) of the grid's layer z. The first few also write the mask. */
GR_INLINE void gr_run_thread(const struct gr_launch *launch, uint32_t x, uint32_t strip, uint32_t z)
{
    uint32_t y = strip * GR_STRIP_HEIGHT;

    if (launch->fresh && z == 0 && strip == 0 && x < GR_BLOCK_WIDTH) {
        GR_KEEP_ROLLED
        for (uint32_t row = x; row < launch->rows; row += GR_BLOCK_WIDTH)
            GR_AT(uint8_t, launch->fresh + row) = launch->written[row / 32] >> row % 32 & 1;
    }
    if (z < launch->count && x < launch->output.width && y < launch->output.height)
        gr_write_strip(&launch->output, &launch->items[z], x, y);
}

#endif
