/* Copies between a frame and the caller's memory. */
#include "member/copy.h"

#include <inttypes.h>
#include <string.h>

#include "frame/format.h"
#include "frame/slot_fields.h"
#include "member/hold.h"

/* Few, large copies: a small upload runs on the compute engine, and costs a context switch. */
static void add_block(struct gr_copy_plan *plan, struct gr_copy_block block)
{
    uint64_t end = block.outer_offset + block.outer_pitch * (block.rows - 1) + block.row_size;

    plan->outer_size = end > plan->outer_size ? end : plan->outer_size;
    if (block.slot_pitch == block.row_size && block.outer_pitch == block.row_size) {
        block.row_size *= block.rows;
        block.rows = 1;
    }
    struct gr_copy_block *last = &plan->blocks[plan->count ? plan->count - 1 : 0];
    if (plan->count && last->rows == 1 && block.rows == 1 &&
        last->slot_offset + last->row_size == block.slot_offset &&
        last->outer_offset + last->row_size == block.outer_offset)
        last->row_size += block.row_size;
    else if (block.row_size)
        plan->blocks[plan->count++] = block;
}

static int plan_image(struct gr_copy_plan *plan, const struct gpuring_image *image,
                      const struct gpuring_image *layout)
{
    struct gpuring_desc outer = {.content = GPURING_IMAGE, .image = *image};

    if (layout) {
        memcpy(outer.image.offset, layout->offset, sizeof layout->offset);
        memcpy(outer.image.pitch, layout->pitch, sizeof layout->pitch);
        if (layout->format != image->format || layout->width != image->width ||
            layout->height != image->height)
            return gr_fail(EINVAL, "the layout's format or size is not the frame's");
    }
    if (layout ? gpuring_desc_size(&outer) < 0
               : gpuring_desc_image(&outer, image->format, image->width, image->height, 0) < 0)
        return -EINVAL;
    for (uint32_t i = 0; i < image->planes; i++) {
        struct gpuring_plane plane = gr_format_plane(image, i);
        add_block(plan,
                  (struct gr_copy_block){image->offset[i], image->pitch[i], outer.image.offset[i],
                                         outer.image.pitch[i], plane.row_size, plane.rows});
    }
    return 0;
}

int gr_copy_plan(struct gr_copy_plan *plan, const struct gpuring_frame *frame,
                 const struct gr_hold *hold, const struct gpuring_image *layout)
{
    int64_t used =
        gr_slot_fields_check(frame, &hold->member->control->shape, gr_hold_capacity(hold));

    if (used < 0)
        return (int)used;
    if (frame->desc.content == GPURING_IMAGE)
        return plan_image(plan, &frame->desc.image, layout);
    if (layout)
        return gr_fail(EINVAL, "a layout is only for images: describe the frame first");
    add_block(plan, (struct gr_copy_block){.row_size = used, .rows = 1});
    return 0;
}

static int copy_block(const struct gr_copy_block *block, char *slot, char *outer, bool inward,
                      const struct gr_gpu *gpu, cu_stream stream)
{
    slot += block->slot_offset;
    outer += block->outer_offset;
    char *source = inward ? outer : slot, *target = inward ? slot : outer;
    size_t source_pitch = inward ? block->outer_pitch : block->slot_pitch;
    size_t target_pitch = inward ? block->slot_pitch : block->outer_pitch;

    if (!gpu->context) {
        for (uint64_t row = 0; row < block->rows; row++)
            memmove(target + row * target_pitch, source + row * source_pitch, block->row_size);
        return 0;
    }
    if (block->rows == 1)
        return GR_CU(cuMemcpyAsync, (uintptr_t)target, (uintptr_t)source, block->row_size, stream);
    const struct cu_copy copy = {
        .source = {.memory_type = CU_UNIFIED, .device = (uintptr_t)source, .pitch = source_pitch},
        .target = {.memory_type = CU_UNIFIED, .device = (uintptr_t)target, .pitch = target_pitch},
        .width = block->row_size,
        .height = block->rows,
    };
    return GR_CU(cuMemcpy2DAsync, &copy, stream);
}

/* early is a frame whose writes may not have finished. Acquiring it made only one stream wait. */
static int run_plan(const struct gr_copy_plan *plan, const struct gpuring *ring, char *slot,
                    char *outer, bool inward, const struct gr_take *early, gpuring_stream stream)
{
    const struct gr_gpu *gpu = &ring->gpu;
    int error = gr_ring_check_stream(ring, &stream);

    if (error)
        return error;
    if (stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "a copy runs on one stream: not GPURING_ALL_STREAMS");
    bool at_once = stream == GPURING_NO_STREAM;
    int entered = gpu->context ? gr_context_enter(gpu) : 0;
    if (entered < 0)
        return entered;

    unsigned mode = at_once && gpu->context ? gr_context_relax_capture() : CU_CAPTURE_RELAXED;
    stream = at_once ? gpu->stream : stream;
    if (early)
        error = gr_stream_wait_fence(&ring->fences, stream, early->slot, early->progress.writer,
                                     early->progress.fence);
    for (int i = 0; !error && i < plan->count; i++)
        error = copy_block(&plan->blocks[i], slot, outer, inward, gpu, stream);
    if (at_once && gpu->context) {
        /* After a failure too: the caller cannot wait for the blocks that are on our stream. */
        cu_result result = gr_cu.cuStreamSynchronize(stream);
        error = error ? error : gr_driver_check(result, "cuStreamSynchronize");
    }
    gr_context_restore_capture(mode);
    gr_context_leave(entered);
    return error;
}

/* fields is the frame, as the copy should see it. */
static int copy(const struct gr_hold *hold, const struct gpuring_frame *fields, char *outer,
                size_t size, const struct gpuring_image *layout, bool inward, gpuring_stream stream)
{
    const struct gr_member *member = hold->member;
    struct gr_copy_plan plan = {0};
    int error = gr_copy_plan(&plan, fields, hold, layout);

    if (error)
        return error;
    if (!hold->memory.base)
        return gr_fail(ENODEV, "a device ring opened with GPURING_NO_CUDA cannot copy");
    if (size < plan.outer_size || (!outer && plan.outer_size))
        return gr_fail(EINVAL, "the frame needs a buffer of %" PRIu64 " bytes, and this has %zu",
                       plan.outer_size, outer ? size : 0);
    return run_plan(&plan, member->ring, gr_hold_data(hold), outer, inward,
                    hold->take.on_gpu ? &hold->take : NULL, stream);
}

int gpuring_copy_in(struct gpuring_frame *frame, const void *source, size_t size,
                    const struct gpuring_image *layout, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (!gr_hold_writes(hold))
        return gr_fail(EINVAL, "this frame is read-only: only producers and stages write");
    struct gpuring_frame fields = *frame;
    if (frame->desc.content == GPURING_BYTES)
        fields.used = size;
    error = copy(hold, &fields, (char *)source, size, layout, true, stream);
    if (!error)
        frame->used = fields.used;
    return error;
}

int gpuring_copy_out(const struct gpuring_frame *frame, void *target, size_t size,
                     const struct gpuring_image *layout, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    return error ? error : copy(hold, frame, target, size, layout, false, stream);
}

int gpuring_buffer_copy(struct gpuring *ring, void *target, const void *source, size_t size,
                        gpuring_stream stream)
{
    struct gr_copy_plan plan = {0};
    int error = gr_ring_check(ring);

    if (error)
        return error;
    if (size && (!target || !source))
        return gr_fail(EINVAL, "the source or the target of a copy is NULL");
    add_block(&plan, (struct gr_copy_block){.row_size = size, .rows = 1});
    return run_plan(&plan, ring, target, (char *)source, true, NULL, stream);
}
