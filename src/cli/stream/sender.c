/* A frame is read into one pinned buffer while the copy engine uploads the other. Nothing here runs
 * a kernel or makes a small copy, so the sender costs other processes no GPU context switch. */
#include "stream/sender.h"

#include "common/console.h"
#include "common/ring_query.h"
#include "common/signals.h"
#include "stream/media_io.h"
#include "stream/sliced_wait.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The legacy default stream: this process has no other GPU work. */
#define UPLOAD_STREAM NULL

/* A pace that falls further behind than this starts afresh, with no burst to catch up. */
#define MAX_LAG (50 * MILLISECOND)

struct sender {
    const struct send_plan *plan;
    struct stats *stats;

    struct gpuring *ring;
    struct gpuring_memory memory;
    struct gpuring_producer *producer;
    struct {
        void *bytes;
        size_t size;
    } buffers[2];
    unsigned turn; /* the buffer that no upload is reading */

    int64_t pace_start_ns;
    uint64_t paced_frames;
};

static void leave_ring(struct sender *sender)
{
    signals_watch_producer(NULL);
    /* This waits for the last upload, after which the buffers can go. */
    gpuring_producer_free(sender->producer);
    for (int i = 0; i < 2; i++) {
        if (sender->buffers[i].bytes)
            gpuring_buffer_free(sender->ring, sender->buffers[i].bytes);
    }
    gpuring_close(sender->ring);
    *sender = (struct sender){.plan = sender->plan, .stats = sender->stats};
}

static enum status wait_for_consumers(struct sender *sender)
{
    uint32_t count = (uint32_t)sender->plan->consumers;
    struct sliced_wait wait = sliced_wait_begin(sender->stats, sender->plan->timeout_ns);
    int result;

    do
        result = gpuring_producer_wait_consumers(sender->producer, count, wait.slice_ns);
    while (sliced_wait_again(&wait, result));
    return check(result);
}

/* Joins or makes a ring that can take the picture, unless the present one can. */
static enum status find_room(struct sender *sender, const struct picture *picture)
{
    const struct send_plan *plan = sender->plan;
    struct ring_options given = plan->ring;
    struct gpuring *ring = NULL;

    if (picture->size <= sender->memory.slot_size)
        return STATUS_OK;
    if (sender->ring) {
        struct text what = text_desc(&picture->desc, 0);

        if (!given.replace)
            return fail("the input changes to %s, whose %s do not fit the ring's slots; 'gpuring "
                        "send' can leave room with --slot-size, or grow with --replace",
                        what.chars, text_count(picture->size, "byte").chars);
        say("the input changes to %s: replacing the ring with a larger one", what.chars);
        given.memory = sender->memory.kind == GPURING_MEMORY_HOST ? MEMORY_HOST : MEMORY_DEVICE;
        given.slot_size = 0;
    }

    /* Leaving the old ring first would tell its readers that the stream had ended. */
    enum status status = ring_options_attach(&given, plan->name, picture->size, &ring);
    leave_ring(sender);
    if (status)
        return status;
    sender->ring = ring;
    sender->memory = memory_of(ring);
    status = check(gpuring_producer_new(ring, NULL, &sender->producer));
    signals_watch_producer(sender->producer);
    return status || !plan->consumers ? status : wait_for_consumers(sender);
}

static size_t upload_size(const struct sender *sender, const struct picture *picture)
{
    size_t least = sender->memory.kind == GPURING_MEMORY_DEVICE ? GPURING_SMALLEST_UPLOAD : 0;

    if (least > sender->memory.slot_size)
        least = sender->memory.slot_size;
    return picture->size > least ? picture->size : least;
}

static enum status lend_buffer(struct sender *sender, struct picture *picture)
{
    void **bytes = &sender->buffers[sender->turn].bytes;
    size_t *size = &sender->buffers[sender->turn].size;

    if (*size < picture->size) {
        gpuring_buffer_free(sender->ring, *bytes);
        *bytes = NULL;
        *size = upload_size(sender, picture);
        int result = gpuring_buffer_new(sender->ring, GPURING_MEMORY_HOST, *size, bytes);
        if (result < 0)
            return check(result);
        memset((uint8_t *)*bytes + picture->size, 0, *size - picture->size);
    }
    picture->bytes = *bytes;
    return STATUS_OK;
}

static enum status keep_pace(struct sender *sender)
{
    struct ratio rate = sender->plan->rate;
    int64_t now = now_ns();

    if (!rate.num)
        return stop_requested ? STATUS_END : STATUS_OK;

    double offset_ns = (double)sender->paced_frames * 1e9 * rate.den / rate.num;
    int64_t due = sender->pace_start_ns + (int64_t)offset_ns;
    if (!sender->paced_frames || now - due > MAX_LAG) {
        sender->pace_start_ns = due = now;
        sender->paced_frames = 0;
    }
    sender->paced_frames++;
    return sleep_for(due - now);
}

static int reserve(struct sender *sender, struct gpuring_frame **frame)
{
    const struct send_plan *plan = sender->plan;
    struct sliced_wait wait = sliced_wait_begin(sender->stats, plan->drop ? 0 : plan->timeout_ns);
    int result;

    do
        result = gpuring_reserve(sender->producer, wait.slice_ns, frame);
    while (sliced_wait_again(&wait, result));
    return result;
}

/* Whatever the result, the frame is no longer held. */
static enum status fill_and_publish(const struct sender *sender, const struct source *source,
                                    struct gpuring_frame *frame)
{
    const struct picture *picture = &source->picture;

    /* The frame is still plain bytes here, so all planes go in one copy. */
    int result =
        gpuring_copy_in(frame, picture->bytes, upload_size(sender, picture), NULL, UPLOAD_STREAM);
    bool still_held = result < 0;
    if (result == 0) {
        frame->desc = picture->desc;
        frame->source_number = source->number - 1;
        frame->source_time_ns = source->time_ns;
        result = gpuring_publish(frame, UPLOAD_STREAM);
        still_held = result == -EINVAL;
    }
    enum status status = check(result);
    if (still_held)
        gpuring_cancel(frame, UPLOAD_STREAM);
    return status;
}

static enum status upload(struct sender *sender, const struct source *source)
{
    uint64_t stamp = sender->plan->stamp ? sender->plan->stamp(&source->picture) : 0;
    int64_t ready_ns = now_ns();
    struct gpuring_frame *frame;

    /* The previous upload ran during this frame's read. Seeing it done frees the other buffer. */
    int result = gpuring_stream_sync(sender->ring, UPLOAD_STREAM);
    if (result == 0)
        result = reserve(sender, &frame);
    if (result == -ETIMEDOUT && sender->plan->drop) {
        sender->stats->skipped++;
        return check(gpuring_producer_drop(sender->producer));
    }
    if (result != 0)
        return check(result);

    if (sender->plan->stamp && frame->metadata_capacity >= sizeof stamp) {
        memcpy(frame->metadata, &stamp, sizeof stamp);
        frame->metadata_used = sizeof stamp;
    }
    enum status status = fill_and_publish(sender, source, frame);
    if (status)
        return status;
    sender->turn ^= 1;
    stats_frame(sender->stats, source->picture.size, now_ns() - ready_ns);
    return STATUS_OK;
}

static enum status find_buffer(struct sender *sender, struct picture *picture)
{
    enum status status = find_room(sender, picture);

    return status ? status : lend_buffer(sender, picture);
}

/* Replacing a ring destroys its frames, so first make sure of a whole one to put there. */
static enum status read_before_replacing(struct sender *sender, struct source *source)
{
    struct picture *picture = &source->picture;
    void *bytes = picture->bytes = malloc(picture->size);

    if (!bytes)
        return fail("out of memory for a frame of %s", text_count(picture->size, "byte").chars);
    enum status status = check_media(source->context, source_read(source));
    if (!status)
        status = find_buffer(sender, picture);
    if (!status)
        memcpy(picture->bytes, bytes, picture->size);
    free(bytes);
    return status;
}

static enum status read_frame(struct sender *sender, struct source *source)
{
    if (sender->plan->ring.replace && source->picture.size > sender->memory.slot_size)
        return read_before_replacing(sender, source);

    enum status status = find_buffer(sender, &source->picture);
    return status ? status : check_media(source->context, source_read(source));
}

static enum status send_one(struct sender *sender, struct source *source)
{
    enum status status = check_media(source->context, source_next(source));

    if (!status)
        status = read_frame(sender, source);
    if (!status)
        status = keep_pace(sender);
    return status ? status : upload(sender, source);
}

static enum status send_all(const struct send_plan *plan, struct source *source,
                            struct stats *stats)
{
    struct sender sender = {.plan = plan, .stats = stats};
    enum status status = STATUS_OK;

    stats->verb = "sent";
    while (!status && (!plan->count || source->number < plan->count))
        status = send_one(&sender, source);

    bool unread = sender.ring && !plan->consumers && !status_of(sender.ring).consumers;
    if (unread && stats->frames && exit_code(status) == 0 && !stop_requested)
        say("nobody is reading: --wait-consumers waits for readers, and 'gpuring hold' keeps the "
            "newest frame for later ones");
    leave_ring(&sender);
    return status;
}

enum status send_frames(const struct send_plan *plan, const struct source_spec *spec,
                        struct stats *stats)
{
    struct media_context context;
    struct source source;
    enum status status = media_io_begin(&context);

    if (status)
        return status;
    status = check_media(&context, source_open(&source, &context, spec));
    if (!status)
        status = send_all(plan, &source, stats);
    source_close(&source);
    media_io_end(&context);
    return status;
}
