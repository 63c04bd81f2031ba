/* gpuring_convert(): checking a call, running its job, and releasing its frames. */
#include <string.h>

#include "base/cancel.h"
#include "base/struct_size.h"
#include "batch/converter.h"
#include "batch/cuts.h"
#include "member/hold.h"
#include "member/origin.h"
#include "member/release_many.h"

#define METADATA_ALIGN 64

/* A batch's memory for its rows has these, then pointers to them, and then the metadata. */
struct record {
    struct gpuring_batch_row row;
    struct gr_hold copy; /* which is not held, so that any call on its frame is refused */
};

static bool keeps_frames(const struct gpuring_converter *converter)
{
    return converter->options.flags & GPURING_CONVERT_KEEP_FRAMES;
}

static bool shares_context(const struct gpuring_converter *converter, const struct gr_hold *hold)
{
    return converter->gpu.context && hold->member->ring->gpu.context == converter->gpu.context;
}

static int check_frames(const struct gpuring_converter *converter,
                        struct gpuring_frame *const *frames, uint32_t count)
{
    struct gr_hold *hold;
    int error = 0;

    if (count > GPURING_BATCH_MAX_ROWS)
        return gr_fail(EINVAL, "a batch has up to %d frames, not %u", GPURING_BATCH_MAX_ROWS,
                       count);
    if (count && !frames)
        return gr_fail(EINVAL, "frames is NULL");
    for (uint32_t i = 0; !error && i < count; i++)
        error = gr_hold_of(frames[i], &hold);
    if (error || keeps_frames(converter) ||
        !gr_release_many_check(frames, count, GPURING_NO_STREAM))
        return error;
    return gr_fail(EINVAL, "a frame is listed twice, or is a producer's or a stage's: that needs "
                           "GPURING_CONVERT_KEEP_FRAMES");
}

static int check_stream(const struct gpuring_converter *converter, gpuring_stream stream)
{
    if (stream == GPURING_NO_STREAM)
        return 0;
    if (stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "a conversion runs on one stream: not GPURING_ALL_STREAMS");
    return gr_converter_blame(converter, gr_stream_check(stream));
}

static size_t metadata_size(const struct gr_hold *hold)
{
    size_t most = hold->member->control->shape.metadata_size;

    return hold->frame.metadata_used < most ? hold->frame.metadata_used : most;
}

/* Field by field, since a record is over 1 KB, and the compiler would build it twice. */
static void describe_row(struct record *record, const struct gr_entry *entry, void *metadata)
{
    struct gpuring_frame *frame = &record->copy.frame;

    gr_entry_describe(entry, &record->row);
    record->row.frame = frame;
    gr_hold_origin(entry->hold, &record->row.origin);

    atomic_init(&record->copy.held, false);
    *frame = entry->hold->frame;
    frame->data = NULL;
    frame->metadata_used = frame->metadata_capacity = metadata_size(entry->hold);
    frame->metadata = memcpy(metadata, frame->metadata, frame->metadata_used);
}

static int describe_rows(struct gr_batch *batch, const struct gr_job *job)
{
    size_t head =
        gr_round_up(job->count * (sizeof(struct record) + sizeof(void *)), METADATA_ALIGN);
    size_t size = head;

    for (uint32_t i = 0; i < job->count; i++)
        size += gr_round_up(metadata_size(job->entries[i].hold), METADATA_ALIGN);
    int error = gr_block_fit(&batch->rows, size);
    if (error)
        return error;

    struct record *records = (void *)batch->rows.address;
    const struct gpuring_batch_row **rows = (void *)(records + job->count);
    char *metadata = batch->rows.address + head;
    for (uint32_t i = 0; i < job->count; i++) {
        describe_row(&records[i], &job->entries[i], metadata);
        metadata += gr_round_up(records[i].copy.frame.metadata_used, METADATA_ALIGN);
        rows[i] = &records[i].row;
    }
    batch->public.rows = rows;
    return 0;
}

/* A frame that was acquired early may still be being written. Where the CPU will read it, the CPU
 * waits, by way of the ring's own stream. */
static int wait_for_writes(const struct gpuring_converter *converter, const struct gr_hold *hold,
                           gpuring_stream stream)
{
    const struct gpuring *ring = hold->member->ring;
    const struct gr_take *take = &hold->take;
    bool on_stream = shares_context(converter, hold);
    int entered = gr_context_enter(&ring->gpu);
    int error = entered < 0
                    ? entered
                    : gr_stream_wait_fence(&ring->fences, on_stream ? stream : ring->gpu.stream,
                                           take->slot, take->progress.writer, take->progress.fence);

    if (!error && !on_stream)
        error = gr_stream_sync(ring->gpu.stream);
    gr_context_leave(entered);
    return error;
}

static int run(struct gpuring_converter *converter, struct gr_job *job,
               const struct gr_batch *batch, gpuring_stream stream)
{
    bool at_once = stream == GPURING_NO_STREAM;
    int error = 0;

    stream = at_once ? converter->gpu.stream : stream;
    for (const struct gr_entry *it = job->entries; !error && it < job->entries + job->count; it++)
        if (it->hold->take.on_gpu && !it->row.error)
            error = wait_for_writes(converter, it->hold, stream);
    if (error)
        return error;
    if (!converter->gpu.context)
        return gr_run_on_cpu(job);
    error = gr_run_on_gpu(&converter->runner, job, batch, stream);
    /* After a failure too: the caller cannot wait for what is on our stream. */
    int finished = at_once ? gr_stream_sync(stream) : 0;
    return error ? error : finished;
}

static void list_boxes(const struct gpuring_cuts *cuts, struct gpuring_frame *const *frames,
                       uint32_t count, struct gr_entry *entries)
{
    for (uint32_t frame = 0; frame < count; frame++) {
        for (uint32_t box = 0; box < cuts[frame].count; box++, entries++) {
            entries->hold = (const struct gr_hold *)frames[frame];
            entries->cuts = &cuts[frame];
            entries->box = box;
        }
    }
}

static int make_batch(struct gpuring_converter *converter, struct gpuring_frame *const *frames,
                      uint32_t count, const struct gpuring_convert_request *request,
                      gpuring_stream stream, struct gr_batch **result)
{
    cu_context context = converter->gpu.context;
    struct gr_batch *batch = NULL;
    struct gr_job job;
    int rows = request->cuts ? gr_cuts_count(&converter->options, request, count) : (int)count;
    int error = rows < 0 ? rows : gr_block_fit(&converter->entries, rows * sizeof *job.entries);

    if (error)
        return error;
    job.entries = (void *)converter->entries.address;
    job.count = rows;
    if (request->cuts)
        list_boxes(request->cuts, frames, count, job.entries);
    for (uint32_t i = 0; !request->cuts && i < count; i++)
        job.entries[i].hold = (const struct gr_hold *)frames[i];
    error = gr_job_plan(&job, &converter->options, context, request);
    if (!error)
        error =
            gr_pool_take(&converter->pool, context != NULL, job.is_pooled, job.tensor_size, &batch);
    if (error)
        return error;
    batch->public = (struct gpuring_batch){
        .data = job.is_pooled ? batch->tensor.address : request->tensor,
        .tensor = job.tensor,
        .memory = converter->options.memory,
        .gpu_ordinal = context ? converter->gpu.ordinal : -1,
        .count = job.count,
        .failed = job.failed,
    };
    job.launch.output.address = (uintptr_t)batch->public.data;
    *result = batch;
    /* The kernel first, so that it runs while the rows are described. */
    error = run(converter, &job, batch, stream);
    return error ? error : describe_rows(batch, &job);
}

/* The GPU reads only the frames of its own context. The CPU has finished with the others. */
static int release(const struct gpuring_converter *converter, struct gpuring_frame *const *frames,
                   uint32_t count, gpuring_stream stream)
{
    const struct gr_side_stream *side = &converter->runner.side;
    struct gpuring_frame *ordered[GPURING_BATCH_MAX_ROWS];
    size_t length = 0;
    int error = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (shares_context(converter, (const struct gr_hold *)frames[i]))
            ordered[length++] = frames[i];
        else
            gpuring_release(frames[i], GPURING_NO_STREAM);
    }
    /* Each fence takes a stream nearly a microsecond, which the model need not wait for. */
    if (length > 2 && stream != GPURING_NO_STREAM &&
        !gr_stream_link(side->link, stream, side->stream))
        stream = side->stream;
    if (length)
        error = gpuring_release_many(ordered, length, stream);
    if (error != -EINVAL)
        return error;
    /* The driver took the kernel on this stream, and refused a fence. */
    gr_stream_sync(stream);
    for (size_t i = 0; i < length; i++)
        gpuring_release(ordered[i], GPURING_NO_STREAM);
    return gr_fail(EIO, "the driver would not release the frames behind the stream");
}

int gpuring_convert(struct gpuring_converter *converter, struct gpuring_frame *const *frames,
                    uint32_t count, const struct gpuring_convert_request *request,
                    gpuring_stream stream, struct gpuring_batch **batch)
{
    struct gpuring_convert_request ours;
    struct gr_batch *made = NULL;

    if (!batch)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *batch = NULL;
    int error = gr_converter_check(converter);
    if (!error)
        error = gr_struct_size_read(&ours, sizeof ours, request);
    if (!error)
        error = check_frames(converter, frames, count);
    if (error)
        return error;

    stream = converter->gpu.context ? stream : GPURING_NO_STREAM;
    int state = gr_cancel_disable();
    pthread_mutex_lock(&converter->lock);
    int entered = gr_converter_enter(converter);
    error = entered < 0 ? entered : check_stream(converter, stream);
    if (!error)
        error = make_batch(converter, frames, count, &ours, stream, &made);
    if (error != -EINVAL && !keeps_frames(converter)) {
        int released = release(converter, frames, count, stream);
        error = error ? error : released;
    }
    gr_context_leave(entered);
    pthread_mutex_unlock(&converter->lock);
    gr_cancel_restore(state);
    if (!error)
        *batch = gr_converter_lend(converter, made);
    else if (made)
        gr_pool_put(&converter->pool, made);
    return error;
}
