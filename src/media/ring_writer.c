/* A picture in host memory is read into one pinned buffer while the copy engine uploads the other.
 * No upload is small enough to run a kernel, so none costs other processes a GPU context switch.
 * Each writer has a stream of its own, and frees pinned memory, which waits for the whole context,
 * only when its frames grow or it leaves a ring. */
#include "media/ring_writer.h"

#include "media/clock.h"
#include "media/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

/* For hold to reach a new ring, which a short stream could otherwise take away again unseen. */
#define TIME_TO_MOVE_OVER (500 * MILLISECOND)

#define LONG_WAIT SECOND            /* after which an unexpected one is explained */
#define STALL_IS_OVER (10 * SECOND) /* with no sign of it, so that a slow stage is named once */

static enum media_result check(struct ring_writer *writer, int result)
{
    writer->error = result;
    return ring_check(writer->context, result);
}

void ring_writer_interrupt(struct ring_writer *writer)
{
    __atomic_store_n(&writer->interrupted, 1, __ATOMIC_SEQ_CST); /* partner: set_producer() */
    writer->interrupters++; /* partner: the wait in set_producer() */
    struct gpuring_producer *producer = writer->producer;
    if (producer)
        gpuring_producer_interrupt(producer, 1);
    writer->interrupters--;
}

/* Gives the old producer, once no interrupt can be using it. */
static struct gpuring_producer *set_producer(struct ring_writer *writer,
                                             struct gpuring_producer *producer)
{
    struct gpuring_producer *old = atomic_exchange(&writer->producer, producer);

    while (writer->interrupters)
        sched_yield();
    if (producer && __atomic_load_n(&writer->interrupted, __ATOMIC_SEQ_CST))
        gpuring_producer_interrupt(producer, 1);
    return old;
}

void ring_writer_leave(struct ring_writer *writer, bool failed)
{
    struct gpuring_producer *producer = set_producer(writer, NULL);

    if (failed)
        gpuring_producer_fail(producer);
    /* This waits for the last upload, after which the buffers can go. */
    gpuring_producer_free(producer);
    for (int i = 0; i < 2; i++)
        gpuring_buffer_free(writer->ring, writer->buffers[i].bytes);
    gpu_queue_close(&writer->uploads);
    gpu_close(writer->ring_gpu);
    gpuring_close(writer->ring);
    writer->ring_gpu = NULL;
    memset(writer->buffers, 0, sizeof writer->buffers);
    writer->ring = NULL;
    writer->memory = (struct gpuring_memory){0};
}

static void say_waiting(struct ring_writer *writer, bool for_slot)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};
    struct gpuring_status status = {.struct_size = sizeof status};

    if (for_slot && gpuring_producer_stall(writer->producer, &stall) == 0 && stall.cause)
        media_say(writer->context, MEDIA_WAITING, "sent %" PRIu64 "; %s", writer->published,
                  stall.text);
    if (!for_slot && gpuring_get_status(writer->ring, &status) == 0)
        media_say(writer->context, MEDIA_WAITING,
                  "sent %" PRIu64 "; waiting for %" PRIu64 " consumers: %u have joined",
                  writer->published, writer->options->consumers, status.consumers);
}

/* Names what keeps a source from a slot, when that costs frames. */
static void say_stall(struct ring_writer *writer)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};
    int64_t quiet_ns = now_ns() - writer->stall_seen_ns;

    if (quiet_ns < LONG_WAIT || gpuring_producer_stall(writer->producer, &stall) || !stall.cause)
        return;
    if (quiet_ns > STALL_IS_OVER || stall.cause != writer->stall.cause ||
        stall.members != writer->stall.members)
        media_say(writer->context, MEDIA_EVENT, "%s, %s",
                  writer->options->drop ? "dropping frames" : "held up", stall.text);
    writer->stall = stall;
    writer->stall_seen_ns = now_ns();
}

static void say_readers_stayed_behind(struct ring_writer *writer)
{
    media_say(writer->context, MEDIA_EVENT,
              "waiting for %s of the new ring '%s'; those of the old one move only with --follow",
              text_count(writer->options->consumers, "reader").chars, writer->options->name);
}

/* Waits for a slot of a size, or without a frame for the readers. Unless explain is NULL, it is
 * called once if the wait is long. */
static int wait_for_ring(struct ring_writer *writer, size_t size, struct gpuring_frame **frame,
                         void (*explain)(struct ring_writer *))
{
    const struct ring_writer_options *options = writer->options;
    int64_t left_ns = frame && options->drop ? 0 : options->timeout_ns;

    for (;; explain = NULL) {
        int64_t period_ns = explain ? LONG_WAIT : options->progress_ns;
        bool last = !period_ns || (left_ns >= 0 && left_ns <= period_ns);
        int64_t slice_ns = last ? left_ns : period_ns;
        int result = frame ? gpuring_reserve_size(writer->producer, size, slice_ns, frame)
                           : gpuring_producer_wait_consumers(
                                 writer->producer, (uint32_t)options->consumers, slice_ns);

        if (last || result != -ETIMEDOUT)
            return result;
        if (left_ns > 0)
            left_ns -= slice_ns;
        if (explain)
            explain(writer);
        say_waiting(writer, frame != NULL);
    }
}

/* == Joining a ring == */

static enum media_result move_to_ring(struct ring_writer *writer, struct ring_options given,
                                      uint64_t frame_size, bool alone)
{
    const struct ring_writer_options *options = writer->options;
    struct ring_request request = {.name = options->name,
                                   .given = given,
                                   .frame_size = frame_size,
                                   .interrupt = &writer->interrupted,
                                   .needs_no_context = gpu_is_for_vulkan(writer->source_gpu),
                                   .quiet = writer->ring != NULL};
    struct gpuring_producer_options role = {.struct_size = sizeof role,
                                            .flags = (options->live ? GPURING_PRODUCER_LIVE : 0) |
                                                     (alone ? GPURING_PRODUCER_ALONE : 0)};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring_producer *producer;
    struct gpuring *ring;

    /* Leaving an old ring first would tell its readers that the stream had ended. */
    enum media_result result = ring_attach(writer->context, &request, &ring);
    writer->error = request.error;
    if (result)
        return result;
    ring_writer_leave(writer, false);
    result = check(writer, gpuring_producer_new(ring, &role, &producer));
    if (result) {
        gpuring_close(ring);
        return result;
    }
    writer->ring = ring;
    writer->memory.struct_size = sizeof writer->memory;
    gpuring_describe_memory(ring, &writer->memory);
    set_producer(writer, producer);

    gpuring_get_status(ring, &status);
    writer->ring_id = status.id;
    bool replaced = status.origin == GPURING_REPLACED_ANOTHER;
    if (replaced && !options->owns_name)
        media_sleep(writer->context, TIME_TO_MOVE_OVER);
    return check(writer,
                 wait_for_ring(writer, 0, NULL, replaced ? say_readers_stayed_behind : NULL));
}

static bool ring_exists(struct ring_writer *writer)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_NO_CUDA | GPURING_OBSERVE,
                                      .interrupt = &writer->interrupted};
    struct gpuring *ring = NULL;
    bool exists = gpuring_open(writer->options->name, &options, 0, &ring) == 0;

    gpuring_close(ring);
    return exists;
}

static enum media_result join(struct ring_writer *writer, uint64_t likely_size, bool alone)
{
    struct ring_options given = writer->options->ring;

    if (writer->ring)
        return MEDIA_OK;
    if (ring_exists(writer))
        return move_to_ring(writer, given, 0, alone);
    if (!likely_size)
        return MEDIA_OK;
    if (given.max_slot_size)
        likely_size = MIN(likely_size, given.max_slot_size);
    return move_to_ring(writer, given, given.slot_size ? 0 : likely_size, alone);
}

enum media_result ring_writer_join(struct ring_writer *writer, uint64_t likely_size)
{
    return join(writer, likely_size, writer->options->owns_name);
}

enum media_result ring_writer_take_over(struct ring_writer *writer)
{
    return join(writer, 0, false);
}

/* For a ring that another program made, with fixed slots or a low limit. */
static enum media_result replace_ring(struct ring_writer *writer, const struct picture *picture)
{
    struct ring_options given = writer->options->ring;
    struct text what = text_desc(&picture->desc, 0);

    if (!given.replace && (writer->memory.grows || !writer->options->owns_name))
        return media_fail(writer->context,
                          "the input changes to %s, of %s, and the ring's slots %s %" PRIu64
                          "; add --replace to supersede that ring",
                          what.chars, text_count(picture->size, "byte").chars,
                          writer->memory.grows ? "grow only to" : "are fixed at",
                          writer->memory.max_slot_size);
    media_say(writer->context, MEDIA_EVENT,
              "the input changes to %s: replacing the ring with one that can grow to hold it",
              what.chars);
    given.memory = writer->memory.kind == GPURING_MEMORY_HOST ? MEMORY_HOST : MEMORY_DEVICE;
    given.replace = true;
    return move_to_ring(writer, given, picture->size, writer->options->owns_name);
}

static enum media_result find_room(struct ring_writer *writer, const struct picture *picture)
{
    const struct ring_writer_options *options = writer->options;
    /* Joining first shows that a ring has no producer, and differs in nothing but its size. */
    enum media_result result = options->owns_name ? ring_writer_join(writer, 0) : MEDIA_OK;

    if (result)
        return result;
    writer->error = -ENOSPC;
    if (ring_check_frame_size(writer->context, &options->ring, picture->size))
        return MEDIA_ERROR;
    if (!writer->ring)
        return move_to_ring(writer, options->ring, picture->size, options->owns_name);
    if (picture->size > writer->memory.max_slot_size)
        return replace_ring(writer, picture);
    return check(writer, 0);
}

/* A process whose pictures all come from Vulkan never needs a context. */
static enum media_result start_cuda_for(struct ring_writer *writer, const struct picture *picture)
{
    if (writer->memory.kind != GPURING_MEMORY_DEVICE || writer->memory.gpu_ordinal >= 0 ||
        (picture->surface && ring_writer_shares_gpu(writer, picture)))
        return MEDIA_OK;
    writer->error = -ENODEV;
    if (gpu_holds(writer->source_gpu, &writer->memory) &&
        gpu_start_cuda(writer->context, writer->source_gpu))
        return MEDIA_ERROR;

    enum media_result result = check(writer, gpuring_producer_start_cuda(writer->producer));
    if (!result)
        gpuring_describe_memory(writer->ring, &writer->memory);
    return result;
}

enum media_result ring_writer_make_room(struct ring_writer *writer, const struct picture *picture)
{
    enum media_result result = find_room(writer, picture);

    return result ? result : start_cuda_for(writer, picture);
}

/* == Pictures == */

bool ring_writer_shares_gpu(const struct ring_writer *writer, const struct picture *picture)
{
    return gpu_holds(gpu_of_picture(picture), &writer->memory);
}

static size_t upload_size(const struct ring_writer *writer, const struct picture *picture)
{
    bool on_device = writer->memory.kind == GPURING_MEMORY_DEVICE;

    return MAX(picture->size, on_device ? GPURING_SMALLEST_UPLOAD : 0);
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
                                GPU_QUEUE_ALONE, &writer->uploads);
    writer->error = result ? -ENODEV : 0;
    return result;
}

enum media_result ring_writer_lend_buffer(struct ring_writer *writer, struct picture *picture)
{
    void **bytes = &writer->buffers[writer->turn].bytes;
    size_t *size = &writer->buffers[writer->turn].size;
    enum media_result status = open_uploads(writer);

    if (status)
        return status;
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

/* Whatever the result, publish or cancel on stream. */
static enum media_result fill(struct ring_writer *writer, const struct picture *picture,
                              struct gpuring_frame *slot, gpuring_stream *stream)
{
    if (ring_writer_shares_gpu(writer, picture) && picture->surface) {
        *stream = GPURING_NO_STREAM;
        return picture->surface->copy_to_slot(writer->context, picture, writer->ring_id, slot);
    }
    if (ring_writer_shares_gpu(writer, picture)) {
        *stream = picture->queue->stream;
        return gpu_copy_picture(writer->context, picture, slot->data);
    }
    *stream = writer->uploads.stream;
    writer->turn ^= 1;
    /* The slot is still plain bytes here, so all planes go in one copy. */
    size_t size = MIN(upload_size(writer, picture), slot->capacity);
    return check(writer, gpuring_copy_in(slot, picture->bytes, size, NULL, *stream));
}

static void describe(struct gpuring_frame *slot, const struct picture *picture,
                     const struct picture_facts *facts, const uint64_t *stamp)
{
    slot->desc = picture->desc;
#define COPY_FACT(type, field) slot->field = facts->field;
    GPURING_WRITTEN_FACTS(COPY_FACT)
    if (stamp && slot->metadata_capacity >= sizeof *stamp) {
        memcpy(slot->metadata, stamp, sizeof *stamp);
        slot->metadata_used = sizeof *stamp;
    }
}

enum media_result ring_writer_publish(struct ring_writer *writer, const struct picture *picture,
                                      const struct picture_facts *facts, const uint64_t *stamp,
                                      bool *dropped)
{
    struct gpuring_frame *slot;
    gpuring_stream stream = writer->uploads.stream;
    int error = 0;

    /* The last upload ran during this frame's read. Seeing it done frees the other buffer. */
    if (stream && !ring_writer_shares_gpu(writer, picture))
        error = gpuring_stream_sync(writer->ring, stream);
    if (!error)
        error =
            wait_for_ring(writer, picture->size, &slot, writer->options->live ? say_stall : NULL);
    *dropped = error == -ETIMEDOUT && writer->options->drop;
    if (*dropped) {
        gpuring_producer_drop(writer->producer);
        say_stall(writer);
    }
    if (error)
        return *dropped ? MEDIA_OK : check(writer, error);

    enum media_result unfilled = fill(writer, picture, slot, &stream);
    if (unfilled && gpu_has_failed(writer->source_gpu))
        return unfilled; /* and the slot stays held, since the copy may yet run */
    describe(slot, picture, facts, stamp);
    enum media_result result = unfilled ? unfilled : check(writer, gpuring_publish(slot, stream));
    /* After any other failure to publish, the slot is no longer held. */
    if (unfilled || writer->error == -EINVAL)
        gpuring_cancel(slot, stream);
    writer->published += !result;
    return result;
}

enum media_result ring_writer_check(struct ring_writer *writer)
{
    if (!writer->ring)
        return MEDIA_OK;
    return check(writer, gpuring_producer_wait_consumers(writer->producer, 0, 0));
}
