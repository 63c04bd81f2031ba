/* The kernel's output: from levels to the tensor's elements. */
#ifndef GR_KERNEL_WRITE_H
#define GR_KERNEL_WRITE_H

#include <stdbool.h>

#include "batch/kernel_numbers.h"
#include "batch/launch.h"

GR_INLINE uint32_t gr_element_size(uint32_t element)
{
    return element == GPURING_FLOAT32 ? 4 : element == GPURING_UINT8 ? 1 : 2;
}

GR_INLINE uint32_t gr_encode(uint32_t element, float value)
{
    if (element == GPURING_FLOAT16)
        return gr_to_float16(value);
    if (element == GPURING_BFLOAT16)
        return gr_to_bfloat16(value);
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and the GPU has no libm */
    return element == GPURING_UINT8 ? (uint32_t)(gr_clamp(value, 0, 255) + 0.5F)
                                    : gr_bits_of(value);
}

GR_INLINE uint64_t gr_encode_pair(uint32_t element, float low, float high)
{
    if (element == GPURING_FLOAT16)
        return gr_to_float16_pair(low, high);
    if (element == GPURING_FLOAT32)
        return gr_encode(element, low) | (uint64_t)gr_encode(element, high) << 32;
    return gr_encode(element, low) | gr_encode(element, high) << 8 * gr_element_size(element);
}

GR_INLINE void gr_store(uint64_t address, uint32_t size, uint64_t bits)
{
    if (size == 1)
        GR_AT(uint8_t, address) = (uint8_t)bits;
    else if (size == 2)
        GR_AT(uint16_t, address) = (uint16_t)bits;
    else if (size == 4)
        GR_AT(uint32_t, address) = (uint32_t)bits;
    else
        GR_AT(uint64_t, address) = bits;
}

/* One or two columns of pixels, side by side. */
struct gr_strip {
    float levels[GR_TILE_HEIGHT][2][3];
};

GR_INLINE void gr_store_as(const struct gr_output *output, uint32_t element, uint32_t index,
                           uint32_t x, uint32_t y, uint32_t columns, uint32_t lines,
                           const struct gr_strip *strip)
{
    uint32_t size = gr_element_size(element),
             pixel = columns == 2 ? size : output->pixel_stride * size;
    uint32_t line = output->width * pixel;
    uint64_t start = output->address + index * output->row_stride * size + (uint64_t)y * line +
                     (uint64_t)x * pixel;

    GR_UNROLL
    for (uint32_t i = 0; i < lines; i++)
        for (int c = 0; c < 3; c++) {
            uint64_t address = start + c * output->channel_stride * size + (uint64_t)i * line;
            float left = strip->levels[i][0][c] * output->gain[c] + output->bias[c];
            float right = strip->levels[i][1][c] * output->gain[c] + output->bias[c];
            if (columns == 2)
                gr_store(address, 2 * size, gr_encode_pair(element, left, right));
            else if (y + i < output->height)
                gr_store(address, size, gr_encode(element, left));
        }
}

/* Writes the first columns and lines of a strip at (x, y). The type is chosen once for them all.
 * Two columns need an output that takes pairs, and must lie wholly inside the row. */
GR_INLINE void gr_store_strip(const struct gr_output *output, uint32_t index, uint32_t x,
                              uint32_t y, uint32_t columns, uint32_t lines,
                              const struct gr_strip *strip)
{
    if (output->element == GPURING_FLOAT16)
        gr_store_as(output, GPURING_FLOAT16, index, x, y, columns, lines, strip);
    else if (output->element == GPURING_BFLOAT16)
        gr_store_as(output, GPURING_BFLOAT16, index, x, y, columns, lines, strip);
    else if (output->element == GPURING_UINT8)
        gr_store_as(output, GPURING_UINT8, index, x, y, columns, lines, strip);
    else
        gr_store_as(output, GPURING_FLOAT32, index, x, y, columns, lines, strip);
}

GR_INLINE void gr_fill_strip(const struct gr_output *output, struct gr_strip *strip)
{
    GR_UNROLL
    for (int i = 0; i < GR_TILE_HEIGHT; i++)
        for (int c = 0; c < 3; c++)
            strip->levels[i][0][c] = strip->levels[i][1][c] = output->fill[c];
}

#endif
