#include "stream/receiver.h"

#include "stream/sliced_wait.h"
#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <string.h>

static enum status open_ring(struct receiver *receiver)
{
    /* Nothing here is ordered by a stream, so any driver will do. */
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = receiver->download ? GPURING_SYNC_STREAMS : GPURING_NO_CUDA,
        .interrupt = &stop_requested,
    };

    receiver->stats->verb = "received";
    progress("waiting for ring '%s'", receiver->name);
    int result = gpuring_open(receiver->name, &options, receiver->timeout_ns, &receiver->ring);
    enum status status = check(result);
    progress_erase();
    return result == -ENOENT ? STATUS_TIMEOUT : status;
}

static enum status join(struct receiver *receiver)
{
    struct gpuring_consumer_options options = {
        .struct_size = sizeof options,
        .role = receiver->role,
        .flags = (receiver->newest ? GPURING_START_NEWEST : 0) |
                 (receiver->durable ? GPURING_DURABLE : 0) |
                 (receiver->follow ? GPURING_FOLLOW : 0),
        .max_holds = 1,
        .group = receiver->group,
        .producers = receiver->producers,
    };
    enum status status = open_ring(receiver);

    if (status)
        return status;
    receiver->joined_ns = now_ns();
    int result = gpuring_consumer_new(receiver->ring, &options, &receiver->consumer);
    if (result == -ENOSPC && receiver->lossless_if_crowded) {
        options.role = GPURING_LOSSLESS;
        result = gpuring_consumer_new(receiver->ring, &options, &receiver->consumer);
    }
    signals_watch_consumer(receiver->consumer);
    return check(result);
}

/* Frames report the gaps before them, which leaves out the gap after the last one. A worker keeps
 * its own sums, since the library's are its group's. */
static void count_last_gap(struct receiver *receiver)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};

    if (receiver->role != GPURING_WORKER && gpuring_consumer_info(receiver->consumer, &info) == 0) {
        receiver->stats->skipped = info.skipped;
        receiver->stats->lost = info.lost;
    }
}

void receiver_leave(struct receiver *receiver)
{
    if (receiver->consumer)
        count_last_gap(receiver);
    signals_watch_consumer(NULL);
    gpuring_consumer_free(receiver->consumer);
    receiver->consumer = NULL;
}

static void free_buffer(struct receiver *receiver)
{
    if (receiver->picture.bytes)
        gpuring_buffer_free(receiver->ring, receiver->picture.bytes);
    receiver->picture.bytes = NULL;
    receiver->buffer_size = 0;
}

void receiver_close(struct receiver *receiver)
{
    receiver_leave(receiver);
    free_buffer(receiver);
    gpuring_close(receiver->ring);
    receiver->ring = NULL;
}

static enum status download(struct receiver *receiver, const struct gpuring_frame *frame)
{
    struct picture *picture = &receiver->picture;

    if (!picture->size)
        return STATUS_OK;
    if (picture->size > receiver->buffer_size) {
        void *bytes;

        free_buffer(receiver);
        int result = gpuring_buffer_new(receiver->ring, GPURING_MEMORY_HOST, picture->size, &bytes);
        if (result < 0)
            return check(result);
        picture->bytes = bytes;
        receiver->buffer_size = picture->size;
    }
    return check(gpuring_copy_out(frame, picture->bytes, picture->size, NULL, GPURING_NO_STREAM));
}

/* The frame goes back before the caller writes it anywhere, so a slow disk holds no slot. */
static enum status take(struct receiver *receiver, struct gpuring_frame *frame)
{
    struct picture *picture = &receiver->picture;
    struct stats *stats = receiver->stats;
    /* The age of a frame from before this reader joined is no latency. */
    int64_t latency_ns =
        frame->publish_time_ns < receiver->joined_ns ? -1 : now_ns() - frame->publish_time_ns;
    enum status status = STATUS_OK;

    stats->skipped += frame->skipped;
    stats->lost += frame->lost;
    stats->dropped += frame->dropped;
    stats->damaged += frame->damaged != 0;
    receiver->source_number = frame->source_number;
    receiver->times = (struct frame_times){frame->source_time_ns, frame->publish_time_ns};
    receiver->stamp = 0;
    if (frame->metadata_used >= sizeof receiver->stamp)
        memcpy(&receiver->stamp, frame->metadata, sizeof receiver->stamp);

    picture->desc = frame->desc;
    picture->size = frame->used;
    if (frame->desc.content == GPURING_IMAGE)
        status = check(picture_pack(picture, frame->desc.image.format));
    if (!status && receiver->download)
        status = download(receiver, frame);

    int result = gpuring_release(frame, GPURING_NO_STREAM);
    if (!status)
        status = check(result);
    if (!status)
        stats_frame(stats, picture->size, latency_ns);
    return status;
}

static int acquire(struct receiver *receiver, struct gpuring_frame **frame)
{
    struct sliced_wait wait = sliced_wait_begin(receiver->stats, receiver->timeout_ns);
    int result;

    do
        result = gpuring_acquire(receiver->consumer, GPURING_NO_STREAM, wait.slice_ns, frame);
    while (sliced_wait_again(&wait, result));
    return result;
}

/* The new ring may be of another kind of memory, so the buffer goes with the old one. */
static enum status change_ring(struct receiver *receiver)
{
    say("the ring was replaced; moving to the new one");
    free_buffer(receiver);
    gpuring_close(receiver->ring);
    return check(gpuring_consumer_ring(receiver->consumer, &receiver->ring));
}

/* Gives STATUS_OK if reading goes on after an acquire that gave no frame. */
static enum status read_on_after(struct receiver *receiver, int result)
{
    if (result == -ESTALE && receiver->follow)
        return change_ring(receiver);
    if (result == -ESTALE)
        return fail("ring '%s' was replaced; 'recv --follow' moves to the new one", receiver->name);
    if (result == -EOWNERDEAD && receiver->producers) {
        say("a producer crashed or failed; reading on");
        receiver->producer_crashed = true;
        return STATUS_OK;
    }
    if (!receiver->follow || (result != -EPIPE && result != -EOWNERDEAD))
        return check(result);
    say("the producer %s; waiting for another",
        result == -EPIPE ? "finished" : "crashed or failed");
    return STATUS_OK;
}

enum status receiver_next(struct receiver *receiver)
{
    enum status status = receiver->consumer || stop_requested ? STATUS_OK : join(receiver);

    while (!status && !stop_requested) {
        struct gpuring_frame *frame;
        int result = acquire(receiver, &frame);

        if (result == 0)
            return take(receiver, frame);
        status = read_on_after(receiver, result);
    }
    return status ? status : STATUS_END;
}
