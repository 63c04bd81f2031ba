#include "stream/reader.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <gpuring_batch.h>
#include <inttypes.h>
#include <string.h>

#define COPY_FACT(type, field) reader->facts.field = frame->field;

static enum status open_ring(struct reader *reader)
{
    /* Nothing here is ordered by a stream, so any driver will do. */
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = reader->download ? GPURING_SYNC_STREAMS : GPURING_NO_CUDA,
        .interrupt = STOP_FLAG,
    };

    reader->stats->verb = "received";
    progress("waiting for ring '%s'", reader->name);
    int result = gpuring_open(reader->name, &options, reader->timeout_ns, &reader->ring);
    enum status status = check(result);
    progress_erase();
    return result == -ENOENT ? STATUS_TIMEOUT : status;
}

static enum status join(struct reader *reader)
{
    struct gpuring_consumer_options options = {
        .struct_size = sizeof options,
        .role = reader->role,
        .flags = (reader->newest ? GPURING_START_NEWEST : 0) |
                 (reader->oldest ? GPURING_START_OLDEST : 0) |
                 (reader->durable ? GPURING_DURABLE : 0) | (reader->follow ? GPURING_FOLLOW : 0),
        .max_holds = 1,
        .group = reader->group,
        .producers = reader->producers,
    };
    enum status status = open_ring(reader);

    if (status)
        return status;
    reader->joined_ns = now_ns();
    int result = gpuring_consumer_new(reader->ring, &options, &reader->consumer);
    if (result == -ENOSPC && reader->lossless_if_crowded) {
        options.role = GPURING_LOSSLESS;
        result = gpuring_consumer_new(reader->ring, &options, &reader->consumer);
    }
    signals_watch_consumer(reader->consumer);
    return check(result);
}

/* Frames report the gaps before them, which leaves out the gap after the last one. A worker keeps
 * its own sums, since the library's are its group's. */
static void count_last_gap(struct reader *reader)
{
    struct gpuring_member_info *totals = &reader->totals;

    totals->struct_size = sizeof *totals;
    if (gpuring_consumer_info(reader->consumer, totals) == 0 && reader->role != GPURING_WORKER) {
        reader->stats->skipped = totals->skipped;
        reader->stats->lost = totals->lost;
        reader->stats->dropped = totals->source_dropped;
    }
}

void reader_leave(struct reader *reader)
{
    if (reader->consumer)
        count_last_gap(reader);
    signals_watch_consumer(NULL);
    gpuring_consumer_free(reader->consumer);
    reader->consumer = NULL;
}

static void free_buffer(struct reader *reader)
{
    if (reader->picture.bytes)
        gpuring_buffer_free(reader->ring, reader->picture.bytes);
    reader->picture.bytes = NULL;
    reader->buffer_size = 0;
}

void reader_close(struct reader *reader)
{
    reader_leave(reader);
    free_buffer(reader);
    gpuring_close(reader->ring);
    reader->ring = NULL;
}

static enum status make_room(struct reader *reader)
{
    struct picture *picture = &reader->picture;
    void *bytes;

    if (picture->size <= reader->buffer_size)
        return STATUS_OK;
    free_buffer(reader);

    int result = gpuring_buffer_new(reader->ring, GPURING_MEMORY_HOST, picture->size, &bytes);
    if (result < 0)
        return check(result);
    picture->bytes = bytes;
    reader->buffer_size = picture->size;
    return STATUS_OK;
}

static enum status download_row(struct reader *reader, const struct gpuring_batch *batch)
{
    struct picture *picture = &reader->picture;

    if (batch->failed)
        return fail("%s", batch->rows[0]->reason);
    picture->desc.image = (struct gpuring_image){.height = (uint32_t)batch->tensor.shape[1],
                                                 .width = (uint32_t)batch->tensor.shape[2]};

    enum status status = check(picture_pack(picture, GPURING_RGB24));
    if (!status)
        status = make_room(reader);
    return status ? status
                  : check(gpuring_batch_download(batch, picture->bytes, picture->size,
                                                 GPURING_NO_STREAM));
}

static enum status download_as_sdr(struct reader *reader, struct gpuring_frame *frame)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_converter *converter = NULL;
    struct gpuring_batch *batch = NULL;

    gpuring_describe_memory(reader->ring, &memory);

    struct text gpu = text_format("%d", memory.gpu_ordinal);
    struct gpuring_converter_options options = {
        .struct_size = sizeof options,
        .flags = GPURING_CONVERT_NHWC | GPURING_CONVERT_KEEP_FRAMES,
        .element = GPURING_UINT8,
        .fit = GPURING_FIT_STRETCH,
        .memory = memory.kind,
        .gpu = memory.kind == GPURING_MEMORY_DEVICE ? gpu.chars : NULL};
    enum status status = check(gpuring_converter_new(&options, &converter));
    if (!status)
        status = check(gpuring_convert(converter, &frame, 1, NULL, GPURING_NO_STREAM, &batch));
    if (!status)
        status = download_row(reader, batch);
    gpuring_batch_release(batch, GPURING_NO_STREAM);
    gpuring_converter_free(converter);
    return status;
}

static enum status download(struct reader *reader, struct gpuring_frame *frame)
{
    enum { PQ = 16, HLG = 18 }; /* in H.273 */
    struct picture *picture = &reader->picture;
    uint8_t transfer = frame->desc.content == GPURING_IMAGE ? frame->desc.image.transfer : 0;

    if (reader->needs_sdr && (transfer == PQ || transfer == HLG))
        return download_as_sdr(reader, frame);

    enum status status = make_room(reader);
    if (status || !picture->size)
        return status;
    return check(gpuring_copy_out(frame, picture->bytes, picture->size, NULL, GPURING_NO_STREAM));
}

/* The frame goes back before the caller writes it anywhere, so a slow disk holds no slot. */
static enum status take(struct reader *reader, struct gpuring_frame *frame)
{
    struct picture *picture = &reader->picture;
    struct stats *stats = reader->stats;
    /* The age of a frame from before this reader joined is no latency. */
    int64_t latency_ns =
        frame->publish_time_ns < reader->joined_ns ? -1 : now_ns() - frame->publish_time_ns;
    enum status status = STATUS_OK;

    stats->skipped += frame->skipped;
    stats->lost += frame->lost;
    stats->dropped += frame->dropped;
    stats->damaged += frame->damaged != 0;
    GPURING_WRITTEN_FACTS(COPY_FACT)
    GPURING_ACQUIRED_FACTS(COPY_FACT)
    reader->facts.id = frame->id;
    reader->stamp = 0;
    if (frame->metadata_used >= sizeof reader->stamp)
        memcpy(&reader->stamp, frame->metadata, sizeof reader->stamp);

    picture->desc = frame->desc;
    picture->size = frame->used;
    if (frame->desc.content == GPURING_IMAGE)
        status = check(picture_pack(picture, frame->desc.image.format));
    if (!status && reader->download)
        status = download(reader, frame);

    int result = gpuring_release(frame, GPURING_NO_STREAM);
    if (!status)
        status = check(result);
    if (!status)
        stats_frame(stats, picture->size, latency_ns);
    return status;
}

/* A terminal shows each second what the reader waits for. Without one, an idle reader never wakes.
 */
static int acquire(struct reader *reader, struct gpuring_frame **frame)
{
    int64_t left_ns = reader->timeout_ns;

    while (progress_shown() && (left_ns < 0 || left_ns > SECOND)) {
        struct gpuring_stall stall = {.struct_size = sizeof stall};
        int result = gpuring_acquire(reader->consumer, GPURING_NO_STREAM, SECOND, frame);

        if (result != -ETIMEDOUT)
            return result;
        gpuring_consumer_stall(reader->consumer, &stall);
        progress("received %" PRIu64 "; %s", reader->stats->frames, stall.text);
        left_ns -= left_ns > 0 ? SECOND : 0;
    }
    return gpuring_acquire(reader->consumer, GPURING_NO_STREAM, left_ns, frame);
}

/* The new ring may be of another kind of memory, so the buffer goes with the old one. */
static enum status change_ring(struct reader *reader)
{
    say("the ring was replaced; moving to the new one");
    free_buffer(reader);
    gpuring_close(reader->ring);
    return check(gpuring_consumer_ring(reader->consumer, &reader->ring));
}

/* Gives STATUS_OK if reading goes on after an acquire that gave no frame. */
static enum status read_on_after(struct reader *reader, int result)
{
    if (result == -ESTALE && reader->follow)
        return change_ring(reader);
    if (result == -ESTALE)
        return fail("ring '%s' was replaced; 'recv --follow' moves to the new one", reader->name);
    if (result == -EOWNERDEAD && reader->producers) {
        say("a producer crashed or failed; reading on");
        reader->producer_crashed = true;
        return STATUS_OK;
    }
    if (!reader->follow || (result != -EPIPE && result != -EOWNERDEAD))
        return check(result);
    say("the producer %s; waiting for another",
        result == -EPIPE ? "finished" : "crashed or failed");
    return STATUS_OK;
}

enum status reader_next(struct reader *reader)
{
    enum status status = reader->consumer || stop_requested ? STATUS_OK : join(reader);

    while (!status && !stop_requested) {
        struct gpuring_frame *frame;
        int result = acquire(reader, &frame);

        if (result == 0)
            return take(reader, frame);
        status = read_on_after(reader, result);
    }
    return status ? status : STATUS_END;
}
