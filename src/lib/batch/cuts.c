#include "batch/cuts.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"

struct gr_boxes gr_cuts_boxes(const struct gpuring_cuts *cuts)
{
    uint32_t element = cuts->element ? cuts->element : GPURING_FLOAT32;
    uint64_t size = (element >> 8) / 8;
    struct gr_boxes boxes = {
        .address = (uintptr_t)cuts->edges,
        .box_stride = size * (cuts->box_stride ? cuts->box_stride : 4),
        .edge_stride = size * (cuts->edge_stride ? cuts->edge_stride : 1),
        .count = cuts->count,
        .element = element,
        .to_source = {1, 0, 0, 0, 1, 0},
    };

    if (cuts->row)
        memcpy(boxes.to_source, cuts->row->to_source, sizeof boxes.to_source);
    return boxes;
}

static int check_one(const struct gpuring_converter_options *options,
                     const struct gpuring_cuts *cuts)
{
    uint32_t element = gr_cuts_boxes(cuts).element;

    if (element != GPURING_FLOAT32 && element != GPURING_FLOAT16 && element != GPURING_BFLOAT16)
        return gr_fail(EINVAL, "boxes are float32, float16 or bfloat16");
    if (cuts->on_gpu > 1 || cuts->reserved)
        return gr_fail(EINVAL, "on_gpu is 0 or 1, and the reserved field of cuts is 0");
    if (!cuts->edges || (uintptr_t)cuts->edges % ((element >> 8) / 8))
        return gr_fail(EINVAL, "the boxes' address is NULL, or not a multiple of an edge's size");
    if (cuts->on_gpu && (options->memory != GPURING_MEMORY_DEVICE || !options->width))
        return gr_fail(EINVAL,
                       "boxes in device memory need a converter on the GPU, with a height and a "
                       "width");
    return 0;
}

int gr_cuts_count(const struct gpuring_converter_options *options,
                  const struct gpuring_convert_request *request, uint32_t count)
{
    unsigned long long boxes = 0;

    if (request->crops || request->boxes || request->indexes)
        return gr_fail(EINVAL, "a request with cuts has no crops, boxes or indexes");
    for (const struct gpuring_cuts *cuts = request->cuts; cuts < request->cuts + count; cuts++) {
        int error = cuts->count ? check_one(options, cuts) : 0;
        if (error)
            return error;
        boxes += cuts->count;
    }
    if (boxes > GPURING_BATCH_MAX_ROWS)
        return gr_fail(EINVAL, "a batch has up to %d boxes, not %llu", GPURING_BATCH_MAX_ROWS,
                       boxes);
    return (int)boxes;
}

struct gpuring_box gpuring_box_to_source(const struct gpuring_batch_row *row,
                                         struct gpuring_box box)
{
    return row ? gr_geometry_map(row->to_source, box) : (struct gpuring_box){0};
}
