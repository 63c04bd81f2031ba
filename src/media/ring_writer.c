/* A frame that was decoded on the ring's GPU is copied there. Any other is read into one pinned
 * buffer while the copy engine uploads the other. No upload is small enough to run a kernel, so
 * none costs other processes a GPU context switch. Each writer has a stream of its own, and frees
 * pinned memory, which waits for the whole context, only when its frames grow or it leaves a ring.
 */
#include "media/ring_writer.h"

#include "media/clock.h"
#include "media/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* For hold, and the recv --follow of release 0.1.0, to reach a new ring, which a short stream could
 * otherwise take away again before they had seen it. */
#define TIME_TO_MOVE_OVER (500 * MILLISECOND)

static enum media_result check(struct ring_writer *writer, int result)
{
    writer->error = result;
    return ring_check(writer->context, result);
}

void ring_writer_interrupt(struct ring_writer *writer)
{
    writer->interrupted = 1;
    writer->interrupters++; /* partner: the wait in swap_producer() */
    struct gpuring_producer *producer = writer->producer;
    if (producer)
        gpuring_producer_interrupt(producer, 1);
    writer->interrupters--;
}

/* Gives the old producer, once no interrupt can be using it. */
static struct gpuring_producer *swap_producer(struct ring_writer *writer,
                                              struct gpuring_producer *producer)
{
    struct gpuring_producer *old = atomic_exchange(&writer->producer, producer);

    while (writer->interrupters)
        sched_yield();
    if (producer && writer->interrupted)
        gpuring_producer_interrupt(producer, 1);
    return old;
}

void ring_writer_leave(struct ring_writer *writer, bool failed)
{
    struct gpuring_producer *producer = swap_producer(writer, NULL);

    if (failed)
        gpuring_producer_fail(producer);
    /* This waits for the last upload, after which the buffers can go. */
    gpuring_producer_free(producer);
    for (int i = 0; i < 2; i++)
        gpuring_buffer_free(writer->ring, writer->buffers[i].bytes);
    gpu_queue_close(&writer->uploads);
    gpu_close(writer->ring_gpu);
    gpuring_close(writer->ring);
    writer->uploads = (struct gpu_queue){0};
    writer->ring_gpu = NULL;
    memset(writer->buffers, 0, sizeof writer->buffers);
    writer->ring = NULL;
    writer->memory = (struct gpuring_memory){0};
}

/* Waits for a slot, or without a frame for the readers, and says so while that drags on. */
static int wait_for_ring(struct ring_writer *writer, struct gpuring_frame **frame)
{
    const struct ring_writer_options *options = writer->options;
    int64_t left_ns = frame && options->drop ? 0 : options->timeout_ns;

    for (;;) {
        bool last = !options->progress_ns || (left_ns >= 0 && left_ns <= options->progress_ns);
        int64_t slice_ns = last ? left_ns : options->progress_ns;
        int result = frame ? gpuring_reserve(writer->producer, slice_ns, frame)
                           : gpuring_producer_wait_consumers(
                                 writer->producer, (uint32_t)options->consumers, slice_ns);

        if (last || result != -ETIMEDOUT)
            return result;
        if (left_ns > 0)
            left_ns -= slice_ns;
        /* Only the slice has timed out, so leave those words off. */
        const char *waiting = strstr(gpuring_error(), "waiting");
        media_say(writer->context, MEDIA_WAITING, "sent %" PRIu64 "; %s", writer->published,
                  waiting ? waiting : gpuring_error());
    }
}

static enum media_result move_to_ring(struct ring_writer *writer, struct ring_options given,
                                      uint64_t frame_size)
{
    struct ring_request request = {.name = writer->options->name,
                                   .given = given,
                                   .frame_size = frame_size,
                                   .interrupt = &writer->interrupted,
                                   .quiet = writer->ring != NULL};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring_producer *producer;
    struct gpuring *ring;

    /* Leaving the old ring first would tell its readers that the stream had ended. */
    enum media_result result = ring_attach(writer->context, &request, &ring);
    writer->error = request.error;
    if (result)
        return result;
    ring_writer_leave(writer, false);
    result = check(writer, gpuring_producer_new(ring, NULL, &producer));
    if (result) {
        gpuring_close(ring);
        return result;
    }
    writer->ring = ring;
    writer->memory.struct_size = sizeof writer->memory;
    gpuring_get_memory(ring, &writer->memory);
    swap_producer(writer, producer);

    gpuring_get_status(ring, &status);
    if (status.origin == GPURING_REPLACED_ANOTHER && !writer->options->grow)
        media_sleep(writer->context, TIME_TO_MOVE_OVER);
    return writer->options->consumers ? check(writer, wait_for_ring(writer, NULL)) : MEDIA_OK;
}

/* Gives 0 if there is no such ring. */
static uint64_t existing_slot_size(struct ring_writer *writer)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .flags = GPURING_NO_CUDA, .interrupt = &writer->interrupted};
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring *ring;

    if (gpuring_open(writer->options->name, &options, 0, &ring) == 0) {
        gpuring_get_memory(ring, &memory);
        gpuring_close(ring);
    }
    return memory.slot_size;
}

enum media_result ring_writer_join(struct ring_writer *writer, uint64_t likely_size)
{
    struct ring_options given = writer->options->ring;

    if (writer->ring)
        return MEDIA_OK;

    uint64_t existing_size = existing_slot_size(writer);
    if (!existing_size && !likely_size)
        return MEDIA_OK;
    if (given.slot_size)
        return move_to_ring(writer, given, 0);
    return move_to_ring(writer, given, existing_size ? existing_size : likely_size);
}

static enum media_result outgrow(struct ring_writer *writer, const struct picture *picture)
{
    struct ring_options given = writer->options->ring;
    struct text what = text_desc(&picture->desc, 0);

    if (!given.replace && !writer->options->grow) {
        writer->error = -EINVAL;
        return media_fail(writer->context,
                          "the input changes to %s, whose %s do not fit the ring's slots; 'gpuring "
                          "send' can leave room with --slot-size, or grow with --replace",
                          what.chars, text_count(picture->size, "byte").chars);
    }
    media_say(writer->context, MEDIA_EVENT,
              "the input changes to %s: replacing the ring with a larger one", what.chars);
    given.memory = writer->memory.kind == GPURING_MEMORY_HOST ? MEMORY_HOST : MEMORY_DEVICE;
    given.slot_size = 0;
    given.replace = true;
    return move_to_ring(writer, given, picture->size);
}

static enum media_result find_room(struct ring_writer *writer, const struct picture *picture)
{
    struct ring_options given = writer->options->ring;
    enum media_result result = MEDIA_OK;

    /* Joining first makes sure that a ring differs in nothing but its size before it is replaced.
     */
    if (writer->options->grow) {
        result = ring_writer_join(writer, 0);
        if (given.slot_size < picture->size)
            given.slot_size = 0;
    }
    if (result || picture->size <= writer->memory.slot_size)
        return result;
    return writer->ring ? outgrow(writer, picture) : move_to_ring(writer, given, picture->size);
}

static size_t upload_size(const struct ring_writer *writer, const struct picture *picture)
{
    size_t least = writer->memory.kind == GPURING_MEMORY_DEVICE ? GPURING_SMALLEST_UPLOAD : 0;

    if (least > writer->memory.slot_size)
        least = writer->memory.slot_size;
    return picture->size > least ? picture->size : least;
}

static enum media_result open_uploads(struct ring_writer *writer)
{
    enum media_result result = MEDIA_OK;

    if (writer->memory.kind == GPURING_MEMORY_HOST || writer->uploads.stream)
        return MEDIA_OK;
    if (!writer->ring_gpu && !gpu_holds(writer->source_gpu, &writer->memory))
        result = gpu_open_for_ring(writer->context, writer->ring, &writer->ring_gpu);
    if (!result)
        result = gpu_queue_open(writer->context,
                                writer->ring_gpu ? writer->ring_gpu : writer->source_gpu,
                                &writer->uploads);
    writer->error = result ? -ENODEV : 0;
    return result;
}

static enum media_result lend_buffer(struct ring_writer *writer, struct picture *picture)
{
    void **bytes = &writer->buffers[writer->turn].bytes;
    size_t *size = &writer->buffers[writer->turn].size;

    if (*size < picture->size) {
        size_t needed = upload_size(writer, picture);

        gpuring_buffer_free(writer->ring, *bytes);
        *size = 0;
        int result = gpuring_buffer_new(writer->ring, GPURING_MEMORY_HOST, needed, bytes);
        if (result < 0)
            return check(writer, result);
        *size = needed;
        memset((uint8_t *)*bytes + picture->size, 0, needed - picture->size);
    }
    picture->bytes = *bytes;
    return MEDIA_OK;
}

static enum media_result find_buffer(struct ring_writer *writer, struct picture *picture)
{
    enum media_result result = find_room(writer, picture);

    if (!result)
        result = open_uploads(writer);
    return result ? result : lend_buffer(writer, picture);
}

/* Replacing a ring destroys its frames, so first make sure of a whole one to put there. */
static enum media_result read_before_replacing(struct ring_writer *writer, struct source *source)
{
    struct picture *picture = &source->picture;
    void *bytes = picture->bytes = malloc(picture->size);

    if (!bytes)
        return media_fail(writer->context, "out of memory for a frame of %s",
                          text_count(picture->size, "byte").chars);
    enum media_result result = source_read(source);
    if (!result)
        result = find_buffer(writer, picture);
    if (!result)
        memcpy(picture->bytes, bytes, picture->size);
    free(bytes);
    return result;
}

static bool stays_on_gpu(const struct ring_writer *writer, const struct source *source)
{
    return source->on_gpu && gpu_holds(writer->source_gpu, &writer->memory);
}

enum media_result ring_writer_load(struct ring_writer *writer, struct source *source)
{
    bool may_replace = writer->options->ring.replace || writer->options->grow;

    if (source->on_gpu) {
        enum media_result result = find_room(writer, &source->picture);

        if (result || stays_on_gpu(writer, source))
            return result;
    }
    if (may_replace && source->picture.size > writer->memory.slot_size)
        return read_before_replacing(writer, source);

    enum media_result result = find_buffer(writer, &source->picture);
    return result ? result : source_read(source);
}

static void describe(struct gpuring_frame *frame, const struct source *source,
                     const struct frame_label *label)
{
    frame->source_number = label->number;
    frame->source_time_ns = label->time_ns;
    frame->capture_time_ns = source->capture_time_ns;
    frame->capture_clock = source->capture_clock;
    frame->damaged = source->damaged;
    if (label->stamp && frame->metadata_capacity >= sizeof *label->stamp) {
        memcpy(frame->metadata, label->stamp, sizeof *label->stamp);
        frame->metadata_used = sizeof *label->stamp;
    }
}

/* Whatever the result, the frame is no longer held. */
static enum media_result fill_and_publish(struct ring_writer *writer, struct source *source,
                                          const struct frame_label *label,
                                          struct gpuring_frame *frame)
{
    const struct picture *picture = &source->picture;
    gpuring_stream stream = writer->uploads.stream;
    enum media_result result;

    if (stays_on_gpu(writer, source)) {
        result = source_copy_to_slot(source, frame, &stream);
    } else {
        /* The frame is still plain bytes here, so all planes go in one copy. */
        result = check(writer, gpuring_copy_in(frame, picture->bytes, upload_size(writer, picture),
                                               NULL, stream));
        frame->desc = picture->desc;
    }
    bool still_held = result != MEDIA_OK;
    if (!result) {
        describe(frame, source, label);
        result = check(writer, gpuring_publish(frame, stream));
        still_held = writer->error == -EINVAL;
    }
    if (still_held)
        gpuring_cancel(frame, stream);
    return result;
}

enum media_result ring_writer_publish(struct ring_writer *writer, struct source *source,
                                      const struct frame_label *label, bool *dropped)
{
    struct gpuring_frame *frame;
    int error = 0;

    /* The previous upload ran during this frame's read. Seeing it done frees the other buffer. */
    if (writer->uploads.stream && !stays_on_gpu(writer, source))
        error = gpuring_stream_sync(writer->ring, writer->uploads.stream);
    if (!error)
        error = wait_for_ring(writer, &frame);
    *dropped = error == -ETIMEDOUT && writer->options->drop;
    if (*dropped) {
        ring_writer_count_gap(writer, 1);
        return stays_on_gpu(writer, source) ? source_skip(source) : MEDIA_OK;
    }
    if (error)
        return check(writer, error);

    enum media_result result = fill_and_publish(writer, source, label, frame);
    if (!result) {
        writer->turn ^= 1;
        writer->published++;
    }
    return result;
}

void ring_writer_count_gap(struct ring_writer *writer, uint64_t frames)
{
    while (frames--)
        gpuring_producer_drop(writer->producer);
}

enum media_result ring_writer_check(struct ring_writer *writer)
{
    if (!writer->ring)
        return MEDIA_OK;
    return check(writer, gpuring_producer_wait_consumers(writer->producer, 0, 0));
}
