#include "drive/feed.h"

#include <inttypes.h>

#include "batch/converter.h"
#include "drive/expected.h"
#include "member/copy.h"

#define WIDEST_UNIT 16

int gr_target_start(struct gr_target *target, const struct gpuring_drive_options *options,
                    cu_context context)
{
    struct gpuring_converter *converter = options->converter;

    if (!options->buffer == !options->cell || (options->cell && converter))
        return gr_fail(EINVAL, "a drive needs a buffer or a cell, and a converter needs a buffer");
    if ((uintptr_t)options->cell % sizeof(void *))
        return gr_fail(EINVAL, "the cell's address is not a multiple of 8");
    if (options->desc && options->desc->content != GPURING_BYTES &&
        gpuring_desc_size(options->desc) < 0)
        return -EINVAL;
    if (converter) {
        const struct gpuring_converter_options *wanted = &converter->options;
        uint64_t size = (uint64_t)3 * wanted->height * wanted->width * (wanted->element >> 8) / 8;
        int error = gr_converter_check(converter);
        if (error)
            return error;
        if (converter->gpu.context != context)
            return gr_fail(EINVAL, "the converter is not in the ring's CUDA context");
        if (!size || size != options->size)
            return gr_fail(EINVAL,
                           "the converter's row of %u x %u has %" PRIu64
                           " bytes, and the buffer has %" PRIu64,
                           wanted->height, wanted->width, size, options->size);
        atomic_fetch_add(&converter->references, 1);
    }
    target->options = *options;
    if (options->desc) {
        target->desc = *options->desc;
        target->options.desc = &target->desc;
    }
    return 0;
}

void gr_target_free(struct gr_target *target)
{
    if (target->staging)
        gr_cu.cuMemFree(target->staging);
    gpuring_converter_free(target->options.converter);
}

static void add_stretch(struct gr_delivery *delivery, struct gr_copy_block block)
{
    uint64_t pitches = block.rows > 1 ? block.slot_pitch | block.outer_pitch : 0;
    uint64_t all =
        block.slot_offset | block.outer_offset | delivery->buffer | block.row_size | pitches;
    uint64_t unit = all % WIDEST_UNIT == 0 ? WIDEST_UNIT : all % 4 == 0 ? 4 : 1;

    if (block.row_size)
        delivery->stretches[delivery->stretch_count++] = (struct gr_stretch){
            .from = block.slot_offset / unit,
            .from_pitch = block.slot_pitch / unit,
            .to = block.outer_offset / unit,
            .to_pitch = block.outer_pitch / unit,
            .length = block.row_size / unit,
            .rows = block.rows,
            .unit = unit,
        };
}

/* The odd end of a single row goes by itself, so that the rest may use wide loads. */
static void add_block(struct gr_delivery *delivery, struct gr_copy_block block)
{
    uint64_t tail = block.rows == 1 ? block.row_size % WIDEST_UNIT : 0;

    block.row_size -= tail;
    add_stretch(delivery, block);
    block.slot_offset += block.row_size;
    block.outer_offset += block.row_size;
    block.row_size = tail;
    add_stretch(delivery, block);
}

static int plan_copy(struct gr_delivery *delivery, const struct gpuring_drive_options *options,
                     const struct gr_hold *hold)
{
    struct gr_copy_plan plan = {0};
    int error = gr_copy_plan(&plan, &hold->frame, hold, NULL);

    if (error)
        return error;
    if (plan.outer_size != options->size)
        return gr_fail(EINVAL,
                       "the frame has %" PRIu64 " bytes, and the graph's input has %" PRIu64,
                       plan.outer_size, options->size);
    delivery->buffer = (uintptr_t)options->buffer;
    for (int i = 0; i < plan.count; i++)
        add_block(delivery, plan.blocks[i]);
    return 0;
}

static int fit_staging(struct gr_target *target, uint64_t size, cu_stream stream)
{
    if (size <= target->staging_size)
        return 0;
    int error = gr_stream_sync(stream);
    if (error)
        return error;
    if (target->staging)
        gr_cu.cuMemFree(target->staging);
    target->staging = 0;
    error = GR_CU(cuMemAlloc, &target->staging, size);
    target->staging_size = error ? 0 : size;
    return error;
}

static int keep_launch(struct gr_launch *launch, void *feed)
{
    ((struct gr_feed *)feed)->conversion = *launch;
    return 0;
}

static int plan_conversion(struct gr_feed *feed, struct gr_target *target,
                           const struct gr_hold *hold, cu_stream stream)
{
    const struct gpuring_converter *converter = target->options.converter;
    struct gpuring_convert_request request = {.tensor_rows = 1, .tensor = target->options.buffer};
    struct gr_entry entry = {.hold = hold};
    struct gr_job job = {.entries = &entry, .count = 1};
    int error = gr_job_plan(&job, &converter->options, converter->gpu.context, &request);

    if (!error && entry.row.error)
        error = gr_fail(EINVAL, "cannot convert the frame: %s", entry.row.reason);
    if (!error)
        error = fit_staging(target, entry.size, stream);
    if (error)
        return error;
    gr_entry_describe(&entry, &target->row);
    entry.start = feed->delivery.buffer = target->staging;
    add_block(&feed->delivery, (struct gr_copy_block){.row_size = entry.size, .rows = 1});
    job.launch.output.address = (uintptr_t)request.tensor;
    error = gr_job_launch(&job, keep_launch, feed);
    feed->converter_kernel =
        feed->conversion.light.curve ? converter->runner.light_kernel : converter->runner.kernel;
    return error;
}

int gr_feed_plan(struct gr_feed *feed, struct gr_target *target, const struct gr_hold *hold,
                 cu_stream stream)
{
    struct gpuring_drive_options *options = &target->options;
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    int error = gpuring_frame_memory(&hold->frame, &memory);

    if (!error && options->desc)
        error = gr_check_expected(&hold->frame, options->desc, options->cell != NULL);
    if (error)
        return error;
    feed->delivery.slots = (uintptr_t)memory.device_base;
    feed->delivery.slot_stride = memory.slot_stride;
    feed->delivery.slot_count = memory.slots;
    feed->delivery.cell = (uintptr_t)options->cell;
    if (options->converter)
        return plan_conversion(feed, target, hold, stream);
    error = options->buffer ? plan_copy(&feed->delivery, options, hold) : 0;
    if (!error && !options->desc) {
        target->desc = hold->frame.desc;
        options->desc = &target->desc;
    }
    return error;
}
