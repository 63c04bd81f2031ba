/* Cutting out boxes that only the GPU can read. Each block of threads plans its own row, as job.c
 * does on the CPU, and then converts as any other does. Run make-ptx after changing this. */
#ifndef GR_KERNEL_BOXES_H
#define GR_KERNEL_BOXES_H

#include "batch/geometry.h"
#include "batch/kernel_numbers.h"

#define GR_BOXES_KERNEL_NAME "gpuring_convert_boxes"
#define GR_MOST_BOXED_FRAMES 10

/* A struct gpuring_cuts, checked. */
struct gr_boxes {
    uint64_t address;
    uint64_t box_stride, edge_stride; /* bytes */
    uint32_t count, element;
    double to_source[6];
};

/* What a row's plan needs of its image. */
struct gr_boxed_frame {
    struct gr_item item; /* from gr_colour_describe(), with the index of the first box's row */
    struct gr_grids grids;
    struct gr_boxes boxes;
    uint32_t width, height, aspect_num, aspect_den, orientation;
};

/* The grid's z counts the boxes of all its frames. */
struct gr_boxes_launch {
    struct gr_output output;
    struct gr_light light;
    uint32_t fit, count;
    struct gr_boxed_frame frames[GR_MOST_BOXED_FRAMES];
};

GR_INLINE double gr_read_edge(const struct gr_boxes *boxes, uint32_t box, uint32_t edge)
{
    uint64_t address = boxes->address + box * boxes->box_stride + edge * boxes->edge_stride;

    if (boxes->element == GPURING_FLOAT32)
        return GR_AT(const float, address);
    uint32_t bits = GR_AT(const uint16_t, address);
    if (boxes->element == GPURING_BFLOAT16)
        return gr_float_of(bits << 16);
    /* A half's exponent is 112 less, and its highest means infinity or NaN. */
    uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
    return (bits & 0x7c00) == 0x7c00 ? gr_float_of(moved | 0x7f800000)
                                     : gr_float_of(moved) * 0x1p112;
}

/* The pixels of the stored image that a box covers. */
GR_INLINE struct gpuring_rectangle gr_boxes_crop(const struct gr_boxes *boxes, uint32_t index)
{
    struct gpuring_box box = {gr_read_edge(boxes, index, 0), gr_read_edge(boxes, index, 1),
                              gr_read_edge(boxes, index, 2), gr_read_edge(boxes, index, 3)};

    box = gr_geometry_map(boxes->to_source, box);
    return gr_geometry_crop_of(&box);
}

/* Plans the row of box z. One with no pixel of its image is filled. */
GR_INLINE void gr_plan_box(const struct gr_boxes_launch *launch, uint32_t z, struct gr_item *item)
{
    const struct gr_boxed_frame *frame = launch->frames;
    const uint32_t size[2] = {launch->output.width, launch->output.height};
    struct gpuring_image image;
    struct gr_view view;
    double to_source[6];

    for (; z >= frame->boxes.count; frame++)
        z -= frame->boxes.count;
    *item = frame->item;
    item->index += z;
    item->picture[GR_ACROSS].start = item->picture[GR_ACROSS].length = 0;
    item->picture[GR_DOWN] = item->picture[GR_ACROSS];
    image.width = frame->width;
    image.height = frame->height;
    image.aspect_num = frame->aspect_num;
    image.aspect_den = frame->aspect_den;
    image.orientation = (uint8_t)frame->orientation;
    struct gpuring_rectangle crop = gr_boxes_crop(&frame->boxes, z);
    if (gr_geometry_view(&image, &crop, &view))
        gr_geometry_fit(&view, &frame->grids, launch->fit, size, item, to_source);
}

#endif
