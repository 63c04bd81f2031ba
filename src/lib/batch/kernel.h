/* The conversion itself, written once: kernel.cu compiles it for the GPU, and run_on_cpu.c for the
 * CPU. Run make-ptx after changing it or what it includes. */
#ifndef GR_KERNEL_H
#define GR_KERNEL_H

#include <stddef.h>

#include "batch/kernel_light.h"
#include "batch/kernel_read.h"
#include "batch/kernel_write.h"

/* Whether the picture has all of some pixels along an axis, or any of them. */
GR_INLINE bool gr_covers(const struct gr_item *item, int axis, uint32_t start, uint32_t length)
{
    const struct gr_span *picture = &item->picture[axis];

    return start >= picture->start && start + length <= picture->start + picture->length;
}

GR_INLINE bool gr_touches(const struct gr_item *item, int axis, uint32_t start, uint32_t length)
{
    const struct gr_span *picture = &item->picture[axis];

    return start + length > picture->start && start < picture->start + picture->length;
}

GR_INLINE float gr_within(const struct gr_item *item, int axis, uint32_t at)
{
    return (float)(int32_t)(at - item->picture[axis].start);
}

/* == Any column of a tile. light is NULL in the plain kernel. == */

/* It has no branches, so that all its loads are in flight at once. Taps are clamped, so lines
 * outside the picture are safe to compute. */
GR_INLINE void gr_bilinear_column(const struct gr_item *item, unsigned sample_size, uint32_t x,
                                  uint32_t y, struct gr_strip *strip)
{
    float across = gr_within(item, GR_ACROSS, x), down = gr_within(item, GR_DOWN, y);
    struct gr_taps luma_x = gr_taps_at(&item->axes[GR_ACROSS], across);
    struct gr_taps chroma_x = gr_taps_at(&item->chroma_axes[GR_ACROSS], across);

    GR_UNROLL
    for (int i = 0; i < GR_TILE_HEIGHT; i++) {
        struct gr_taps luma_y = gr_taps_at(&item->axes[GR_DOWN], down + (float)i);
        struct gr_taps chroma_y = gr_taps_at(&item->chroma_axes[GR_DOWN], down + (float)i);
        float samples[3] = {gr_bilinear(&item->channels[0], sample_size, luma_x, luma_y),
                            gr_bilinear(&item->channels[1], sample_size, chroma_x, chroma_y),
                            gr_bilinear(&item->channels[2], sample_size, chroma_x, chroma_y)};
        gr_to_levels(item, samples, strip->levels[i][0]);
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
                                 const struct gr_light *light, uint32_t x, uint32_t top)
{
    GR_KEEP_ROLLED
    for (uint32_t y = top; y < top + GR_TILE_HEIGHT; y++) {
        struct gr_strip strip;
        gr_fill_strip(output, &strip);
        if (gr_covers(item, GR_DOWN, y, 1))
            gr_filtered_pixel(item, output->antialias, gr_within(item, GR_ACROSS, x),
                              gr_within(item, GR_DOWN, y), strip.levels[0][0]);
        if (light && gr_covers(item, GR_DOWN, y, 1))
            gr_to_sdr(light, strip.levels[0][0]);
        gr_store_strip(output, item->index, x, y, 1, 1, &strip);
    }
}

GR_INLINE void gr_write_column(const struct gr_output *output, const struct gr_item *item,
                               const struct gr_light *light, uint32_t x, uint32_t y)
{
    bool has_picture =
        gr_covers(item, GR_ACROSS, x, 1) && gr_touches(item, GR_DOWN, y, GR_TILE_HEIGHT);
    struct gr_strip strip;

    if (has_picture && (output->antialias || item->is_bayer)) {
        gr_write_filtered(output, item, light, x, y);
        return;
    }
    gr_fill_strip(output, &strip);
    if (has_picture && item->sample_size == 1)
        gr_bilinear_column(item, 1, x, y, &strip);
    else if (has_picture)
        gr_bilinear_column(item, 2, x, y, &strip);
    if (light && has_picture) {
        GR_UNROLL
        for (int i = 0; i < GR_TILE_HEIGHT; i++)
            gr_to_sdr(light, strip.levels[i][0]);
    }
    GR_UNROLL
    for (int i = 0; i < GR_TILE_HEIGHT; i++)
        for (int c = 0; c < 3; c++)
            strip.levels[i][0][c] =
                gr_covers(item, GR_DOWN, y + i, 1) ? strip.levels[i][0][c] : output->fill[c];
    gr_store_strip(output, item->index, x, y, 1, GR_TILE_HEIGHT, &strip);
}

/* == Tiles that are all fill or all NV12, two columns at once, in half the instructions == */

GR_INLINE void gr_write_fill_pair(const struct gr_output *output, uint32_t index, uint32_t x,
                                  uint32_t y)
{
    struct gr_strip strip;

    gr_fill_strip(output, &strip);
    gr_store_strip(output, index, x, y, 2, GR_TILE_HEIGHT, &strip);
}

GR_INLINE void gr_write_nv12_pair(const struct gr_output *output, const struct gr_item *item,
                                  uint32_t x, uint32_t y)
{
    float across = gr_within(item, GR_ACROSS, x), down = gr_within(item, GR_DOWN, y);
    struct gr_strip strip;

    GR_UNROLL
    for (int i = 0; i < 2 * GR_TILE_HEIGHT; i++) {
        int line = i / 2, column = i % 2;
        float samples[3];
        gr_bilinear_nv12(item, across + (float)column, down + (float)line, samples);
        gr_to_levels(item, samples, strip.levels[line][column]);
    }
    gr_store_strip(output, item->index, x, y, 2, GR_TILE_HEIGHT, &strip);
}

/* == One thread's work == */

/* Its share of the tile at (x, y). Either way, a warp's stores are adjacent. */
GR_INLINE void gr_write_tile(const struct gr_output *output, const struct gr_item *item,
                             const struct gr_light *light, uint32_t x, uint32_t y, uint32_t lane)
{
    uint32_t width = output->width - x < GR_TILE_WIDTH ? output->width - x : GR_TILE_WIDTH;
    bool in_pairs = output->takes_pairs && y + GR_TILE_HEIGHT <= output->height && !light;

    if (in_pairs &&
        !(gr_touches(item, GR_DOWN, y, GR_TILE_HEIGHT) && gr_touches(item, GR_ACROSS, x, width))) {
        if (2 * lane < width)
            gr_write_fill_pair(output, item->index, x + 2 * lane, y);
    } else if (in_pairs && item->is_plain_nv12 && !output->antialias &&
               gr_covers(item, GR_DOWN, y, GR_TILE_HEIGHT) &&
               gr_covers(item, GR_ACROSS, x, width)) {
        if (2 * lane < width)
            gr_write_nv12_pair(output, item, x + 2 * lane, y);
    } else {
        GR_KEEP_ROLLED
        for (uint32_t column = lane; column < width; column += GR_BLOCK_WIDTH)
            gr_write_column(output, item, light, x + column, y);
    }
}

/* The thread at (x, y, z) of the whole grid. The first few also write the mask. has_light is a
 * constant, which says which of the two kernels this is. */
GR_INLINE void gr_run_thread(const struct gr_launch *launch, bool has_light, uint32_t x, uint32_t y,
                             uint32_t z)
{
    if (launch->fresh && z == 0 && y == 0 && x < GR_BLOCK_WIDTH) {
        GR_KEEP_ROLLED
        for (uint32_t row = x; row < launch->rows; row += GR_BLOCK_WIDTH)
            GR_AT(uint8_t, launch->fresh + row) = launch->written[row / 32] >> row % 32 & 1;
    }
    if (z < launch->count && y * GR_TILE_HEIGHT < launch->output.height)
        gr_write_tile(&launch->output, &launch->items[z], has_light ? &launch->light : NULL,
                      x / GR_BLOCK_WIDTH * GR_TILE_WIDTH, y * GR_TILE_HEIGHT, x % GR_BLOCK_WIDTH);
}

#endif
