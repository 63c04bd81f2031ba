#include "carry/target_ring.h"

#include "media/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define WAIT_SLICE (100 * MILLISECOND) /* between looks at the context's interrupt */

/* Limits on what a file can ask for. */
#define MAX_SLOT_SIZE (PACKET_MAX_CONTENT + (uint64_t)GPURING_MAX_PARTS * GPURING_PART_ALIGN)
#define MAX_RING_SIZE (UINT64_C(2) << 30)
#define MAX_SLOTS 4096
#define FEWEST_SLOTS 3 /* that a latest reader needs */
#define DEFAULT_SLOTS 10
#define MAX_METADATA 65536
#define MAX_GAP (UINT64_C(1) << 20)

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void target_ring_widen(struct target_ring *ring, const struct ring_shape *shape)
{
    struct ring_shape *own = &ring->shape;

    own->slot_size = lesser(greater(own->slot_size, shape->slot_size), MAX_SLOT_SIZE);
    own->slots = (uint32_t)lesser(greater(own->slots, shape->slots), MAX_SLOTS);
    own->metadata_size =
        (uint32_t)lesser(greater(own->metadata_size, shape->metadata_size), MAX_METADATA);
    own->on_host |= shape->on_host;
}

bool target_ring_fits(struct target_ring *ring, const struct packet *packet)
{
    struct ring_shape needed = {.slot_size = packet_slot_size(packet),
                                .metadata_size = (uint32_t)packet->metadata.size};

    if (ring->staged.handle && needed.slot_size <= ring->staged.memory.slot_size &&
        needed.metadata_size <= ring->staged.memory.metadata_size)
        return true;
    target_ring_widen(ring, &packet->ring);
    target_ring_widen(ring, &needed);
    return false;
}

/* Yesterday's frames must not be mixed into a camera's. */
static enum media_result look_for_existing(struct target_ring *ring, bool *exists)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_NO_CUDA,
                                      .interrupt = ring->options->interrupt};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring *handle;

    *exists = gpuring_open(ring->name, &options, 0, &handle) == 0;
    if (*exists) {
        gpuring_get_status(handle, &status);
        gpuring_close(handle);
    }
    if (status.producers)
        return media_fail(ring->context, "ring '%s' has a producer already; %s", ring->name,
                          ring->options->renaming);
    return MEDIA_OK;
}

/* What the user has not given comes from an existing ring, or else from the recording. */
static struct ring_options choose_options(const struct target_ring *ring, bool exists)
{
    struct ring_options given = ring->options->ring;
    uint64_t slot_size = greater(given.slot_size ? given.slot_size : ring->shape.slot_size, 1);

    if (!given.slots && !exists)
        given.slots = lesser(ring->shape.slots ? ring->shape.slots : DEFAULT_SLOTS,
                             greater(MAX_RING_SIZE / slot_size, FEWEST_SLOTS));
    if (given.memory == MEMORY_AUTO && !given.gpu && !exists && ring->shape.on_host)
        given.memory = MEMORY_HOST;
    if (ring->staged.handle) {
        given.replace = true;
        given.slot_size = 0;
    }
    return given;
}

enum media_result target_ring_produce(struct target_ring *ring)
{
    struct gpuring_producer_options options = {
        .struct_size = sizeof options,
        .max_holds = staged_ring_holds(&ring->staged, ring->options->max_holds)};

    if (ring->producer)
        return MEDIA_OK;
    return media_check(ring->context,
                       gpuring_producer_new(ring->staged.handle, &options, &ring->producer));
}

enum media_result target_ring_make(struct target_ring *ring, bool quiet)
{
    const char *prefix = ring->options->prefix ? ring->options->prefix : "";
    struct gpuring *handle;
    bool exists = true;

    snprintf(ring->name, sizeof ring->name, "%s%s", prefix, ring->shape.name);
    if (ring->staged.handle)
        media_say(ring->context, MEDIA_EVENT, "the frames of ring '%s' grow: replacing it",
                  ring->name);
    else if (look_for_existing(ring, &exists))
        return MEDIA_ERROR;

    struct ring_request request = {.name = ring->name,
                                   .given = choose_options(ring, exists),
                                   .metadata_size = ring->shape.metadata_size,
                                   .interrupt = ring->options->interrupt,
                                   .quiet = quiet};
    request.frame_size = request.given.slot_size ? 0 : greater(ring->shape.slot_size, 1);
    enum media_result result = ring_attach(ring->context, &request, &handle);
    if (result)
        return result;
    /* Leaving an old ring any sooner would tell its readers that the stream had ended. */
    target_ring_leave(ring, false);
    staged_ring_set(&ring->staged, handle);
    return target_ring_produce(ring);
}

/* Waits for a slot, or without a frame for the readers. */
static enum media_result wait_for_ring(struct target_ring *ring, struct gpuring_frame **frame)
{
    while (!media_interrupted(ring->context)) {
        int result = frame ? gpuring_reserve(ring->producer, WAIT_SLICE, frame)
                           : gpuring_producer_wait_consumers(
                                 ring->producer, (uint32_t)ring->options->consumers, WAIT_SLICE);

        if (result != -ETIMEDOUT)
            return media_check(ring->context, result);
        /* Only the slice has timed out, so leave those words off. */
        const char *waiting = strstr(gpuring_error(), "waiting");
        media_say(ring->context, MEDIA_WAITING, "%s", waiting ? waiting : gpuring_error());
    }
    return MEDIA_END;
}

enum media_result target_ring_wait_consumers(struct target_ring *ring)
{
    return wait_for_ring(ring, NULL);
}

void target_ring_drop(struct target_ring *ring, const struct gap *gap)
{
    uint64_t missing =
        lesser(gap->skipped, MAX_GAP) + lesser(gap->lost, MAX_GAP) + lesser(gap->dropped, MAX_GAP);

    for (missing = lesser(missing, MAX_GAP); missing; missing--)
        gpuring_producer_drop(ring->producer);
}

enum media_result target_ring_fill(struct target_ring *ring, const struct packet *packet,
                                   bool may_wait)
{
    struct gpuring_frame *frame = NULL;
    enum media_result result = target_ring_produce(ring);

    if (!result)
        result = may_wait ? wait_for_ring(ring, &frame)
                          : ring_check(ring->context, gpuring_reserve(ring->producer, 0, &frame));
    if (result)
        return result;
    result = packet_to_frame(ring->context, &ring->staged, packet, frame);
    if (result) {
        gpuring_cancel(frame, GPURING_NO_STREAM);
        return result;
    }
    target_ring_drop(ring, &packet->gap);
    ring->frame = frame;
    return MEDIA_OK;
}

enum media_result target_ring_publish(struct target_ring *ring)
{
    int error = gpuring_publish(ring->frame, GPURING_NO_STREAM);

    if (error != -EINVAL)
        ring->frame = NULL;
    ring->frames += !error;
    return media_check(ring->context, error);
}

static void stop_producing(struct target_ring *ring, bool failed)
{
    if (ring->frame)
        gpuring_cancel(ring->frame, GPURING_NO_STREAM);
    if (failed)
        gpuring_producer_fail(ring->producer);
    gpuring_producer_free(ring->producer);
    ring->frame = NULL;
    ring->producer = NULL;
}

enum media_result target_ring_end(struct target_ring *ring, bool failed)
{
    enum media_result result = target_ring_produce(ring);

    stop_producing(ring, failed);
    return result;
}

void target_ring_leave(struct target_ring *ring, bool failed)
{
    stop_producing(ring, failed);
    staged_ring_set(&ring->staged, NULL);
}
