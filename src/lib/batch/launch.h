/* What one launch of the kernel is told. It all travels as the kernel's parameter, since a small
 * upload would cost a context switch. The kernel knows no formats or orientations: an image is
 * three channels of samples, each with an address and a stride along the tensor's two axes. */
#ifndef GR_LAUNCH_H
#define GR_LAUNCH_H

#include <stdint.h>

#include "gpuring_batch.h"

/* Frames that pass through linear light have a kernel of their own, so that they cost the others no
 * instruction or register. */
#define GR_KERNEL_NAME "gpuring_convert_frames"
#define GR_LIGHT_KERNEL_NAME "gpuring_convert_light"

/* A line of a block's threads, which is a warp, writes one tile. The grid's z is the item. */
#define GR_BLOCK_WIDTH 32
#define GR_BLOCK_HEIGHT 4
#define GR_TILE_WIDTH (2 * GR_BLOCK_WIDTH)
#define GR_TILE_HEIGHT 4

#define GR_MOST_ITEMS 20
#define GR_MOST_PARAMETER_BYTES 4096 /* before CUDA 12.1 */

enum { GR_ACROSS, GR_DOWN };

/* Pixel i of the picture lies at sample first + origin + i x step. It reads first to last. */
struct gr_axis {
    float origin, step;
    int32_t first, last;
};

struct gr_channel {
    uint64_t address;
    uint32_t stride[2]; /* bytes */
};

struct gr_span {
    uint32_t start, length;
};

/* One frame, and its row of the tensor. */
struct gr_item {
    struct gr_channel channels[3]; /* a Bayer image has only the first */
    struct gr_axis axes[2];        /* of the first channel */
    union {
        struct gr_axis chroma_axes[2]; /* of the other two */
        struct {
            int32_t last[2]; /* of the whole image, which reaches past the crop */
            int32_t red[2];  /* 0 or 1 */
        } bayer;
    };
    float matrix[3][4];        /* from three samples and a 1 to levels, in the tensor's order */
    struct gr_span picture[2]; /* where it lies in the row; empty for a row to fill */
    uint32_t index;
    uint8_t sample_size, is_bayer;
    uint8_t is_plain_nv12; /* not transposed, and three pixels across or more */
};

/* The tensor, and how levels become its elements. */
struct gr_output {
    uint64_t address;
    uint64_t row_stride, channel_stride; /* elements */
    uint32_t pixel_stride;
    uint32_t width, height;
    uint32_t element, antialias;
    uint32_t takes_pairs; /* two pixels of a channel, from an even column, are one aligned store */
    float gain[3], bias[3], fill[3]; /* fill is a level */
};

enum gr_curve { GR_CURVE_NONE, GR_CURVE_SDR, GR_CURVE_PQ, GR_CURVE_HLG };

/* How levels become SDR BT.709. Channels are in the tensor's order. */
struct gr_light {
    uint32_t curve; /* enum gr_curve; with none, the levels stay as they are */
    float luminance[3];
    float to_bt709[3][3];
};

struct gr_launch {
    struct gr_output output;
    uint64_t fresh; /* the caller's mask, or 0 */
    uint32_t rows, count;
    uint32_t written[GPURING_BATCH_MAX_ROWS / 32]; /* a bit for each row */
    struct gr_item items[GR_MOST_ITEMS];
    struct gr_light light; /* of every item */
};

/* The blocks of a launch, along x, y and z. One with no items may still have a mask to write. */
static inline void gr_launch_grid(const struct gr_launch *launch, unsigned grid[3])
{
    const unsigned lines = GR_BLOCK_HEIGHT * GR_TILE_HEIGHT;

    grid[0] = (launch->output.width + GR_TILE_WIDTH - 1) / GR_TILE_WIDTH;
    grid[1] = (launch->output.height + lines - 1) / lines;
    grid[2] = launch->count ? launch->count : 1;
}

#endif
