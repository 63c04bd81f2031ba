#include "carry/target_ring.h"

#include "carry/video_decoder.h"
#include "media/clock.h"
#include "media/gpu.h"
#include "media/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define WAIT_SLICE (100 * MILLISECOND) /* between looks at the context's interrupt */

/* Limits on what a file can ask for. */
#define MAX_SLOT_SIZE (PACKET_MAX_CONTENT + (uint64_t)GPURING_MAX_PARTS * GPURING_PART_ALIGN)
#define MAX_RING_SIZE (UINT64_C(2) << 30)
#define FEWEST_SLOTS 3 /* that a latest reader needs */

#define MOST_DROPS (UINT64_C(1) << 48) /* that one call counts */

void target_ring_widen(struct target_ring *ring, const struct ring_shape *shape)
{
    struct ring_shape *own = &ring->shape;

    own->slot_size = MIN(MAX(own->slot_size, shape->slot_size), MAX_SLOT_SIZE);
    own->slots = MIN(MAX(own->slots, shape->slots), GPURING_MAX_SLOTS);
    own->metadata_size = MIN(MAX(own->metadata_size, shape->metadata_size), GPURING_MAX_METADATA);
    own->on_host |= shape->on_host;
}

bool target_ring_fits(struct target_ring *ring, const struct packet *packet)
{
    struct ring_shape needed = {.slot_size = packet_slot_size(packet),
                                .metadata_size = (uint32_t)packet->metadata.size};

    bool fits = ring->made.slots && needed.slot_size <= ring->made.max_slot_size &&
                needed.metadata_size <= ring->made.metadata_size;

    target_ring_widen(ring, &needed);
    if (!fits)
        target_ring_widen(ring, &packet->ring);
    return fits;
}

static enum media_result refuse_second_producer(const struct target_ring *ring)
{
    return media_fail(ring->context, "ring '%s' has a producer already; %s", ring->name,
                      ring->options->renaming);
}

/* Yesterday's frames must not be mixed into a camera's. Joining would refuse that too, but only
 * after the camera's ring had been grown or replaced. */
enum media_result target_ring_look(struct target_ring *ring, bool *exists)
{
    const char *prefix = ring->options->prefix ? ring->options->prefix : "";
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_NO_CUDA | GPURING_OBSERVE,
                                      .interrupt = ring->options->interrupt};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring *handle;

    snprintf(ring->name, sizeof ring->name, "%s%s", prefix, ring->shape.name);
    *exists = gpuring_open(ring->name, &options, 0, &handle) == 0;
    if (*exists) {
        gpuring_get_status(handle, &status);
        gpuring_close(handle);
    }
    return status.producers ? refuse_second_producer(ring) : MEDIA_OK;
}

/* What the user has not given comes from an existing ring, or else from the recording. */
static struct ring_options choose_options(const struct target_ring *ring, bool exists)
{
    struct ring_options given = ring->options->ring;
    uint64_t slot_size = MAX(given.slot_size ? given.slot_size : ring->shape.slot_size, 1);

    if (!given.slots && !exists)
        given.slots = MIN(ring->shape.slots ? ring->shape.slots : GPURING_DEFAULT_SLOTS,
                          MAX(MAX_RING_SIZE / slot_size, FEWEST_SLOTS));
    if (given.memory == MEMORY_AUTO && !given.gpu && !exists && ring->shape.on_host)
        given.memory = MEMORY_HOST;
    if (ring->made.slots) {
        given.replace = true;
        given.slot_size = 0;
    }
    return given;
}

enum media_result target_ring_produce(struct target_ring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    if (ring->producer)
        return MEDIA_OK;
    gpuring_get_status(ring->handle, &status);
    ring->new_ids.next = (struct gpuring_frame_id){status.id, status.published};

    /* A ring always keeps one hold for a producer. Most of its slots are left to readers. */
    uint64_t room = MIN(status.spare_holds + 1, ring->made.slots / 3);
    struct gpuring_producer_options options = {
        .struct_size = sizeof options,
        .max_holds = (uint32_t)MIN(ring->options->max_holds, room),
        .flags = GPURING_PRODUCER_ALONE | (ring->options->is_live ? GPURING_PRODUCER_LIVE : 0) |
                 (ring->options->is_paced ? GPURING_PRODUCER_PACED : 0)};
    int error = gpuring_producer_new(ring->handle, &options, &ring->producer);

    return error == -EBUSY ? refuse_second_producer(ring) : media_check(ring->context, error);
}

enum media_result target_ring_make(struct target_ring *ring, bool quiet)
{
    struct gpuring *handle;
    bool exists = true;

    if (ring->handle)
        media_say(ring->context, MEDIA_EVENT, "ring '%s' cannot grow to fit: replacing it",
                  ring->name);
    else if (target_ring_look(ring, &exists))
        return MEDIA_ERROR;

    struct ring_request request = {.name = ring->name,
                                   .given = choose_options(ring, exists),
                                   .metadata_size = ring->shape.metadata_size,
                                   .interrupt = ring->options->interrupt,
                                   .quiet = quiet};
    request.frame_size = request.given.slot_size ? 0 : ring->shape.slot_size;
    if (request.given.max_slot_size)
        request.frame_size = MIN(request.frame_size, request.given.max_slot_size);
    enum media_result result = ring_attach(ring->context, &request, &handle);
    if (result)
        return result;
    /* Leaving an old ring any sooner would tell its readers that the stream had ended. */
    target_ring_leave(ring, false);
    ring->handle = handle;
    ring->made.struct_size = sizeof ring->made;
    gpuring_describe_memory(handle, &ring->made);

    struct ring_shape made = ring_shape_of(handle, ring->name);
    target_ring_widen(ring, &made);
    return target_ring_produce(ring);
}

enum media_result target_ring_wait_consumers(struct target_ring *ring)
{
    uint32_t count = (uint32_t)ring->options->consumers;

    while (!media_interrupted(ring->context)) {
        int result = gpuring_producer_wait_consumers(ring->producer, count, WAIT_SLICE);

        if (result != -ETIMEDOUT)
            return media_check(ring->context, result);
        media_say(ring->context, MEDIA_WAITING, "waiting for %s of ring '%s'",
                  text_count(count, "reader").chars, ring->name);
    }
    return MEDIA_END;
}

enum media_result target_ring_drop(struct target_ring *ring, const struct gap *gap)
{
    enum media_result result = target_ring_produce(ring);

    for (uint64_t left = gap_size(gap); !result && left; left -= MIN(left, MOST_DROPS)) {
        ring->is_open = true;
        gpuring_producer_drop_many(ring->producer, MIN(left, MOST_DROPS));
    }
    return result;
}

static enum media_result reserve(struct target_ring *ring, const struct packet *packet,
                                 bool may_wait, struct gpuring_frame **frame)
{
    struct gpuring_stall stall = {.struct_size = sizeof stall};

    while (!media_interrupted(ring->context)) {
        int result = gpuring_reserve_size(ring->producer, packet_slot_size(packet),
                                          may_wait ? WAIT_SLICE : 0, frame);

        if (result != -ETIMEDOUT || !may_wait)
            return ring_check(ring->context, result);
        gpuring_producer_stall(ring->producer, &stall);
        media_say(ring->context, MEDIA_WAITING, "%s", stall.text);
    }
    return MEDIA_END;
}

static void copy_spans(uint8_t *target, const uint8_t *source, const struct span *spans,
                       uint32_t count)
{
    for (const struct span *span = spans; span < spans + count; source += span++->size)
        memcpy(target + span->offset, source, span->size);
}

static enum media_result copy_on_gpu(struct target_ring *ring, const struct picture *picture,
                                     const struct gpuring_frame *frame)
{
    if (picture->surface)
        return picture->surface->copy_to_slot(ring->context, picture, ring->new_ids.next.ring,
                                              frame);

    enum media_result result = gpu_copy_picture(ring->context, picture, frame->data);
    return result ? result : gpu_queue_wait(ring->context, picture->queue);
}

static enum media_result write_frame(struct target_ring *ring, const struct packet *packet,
                                     struct gpuring_frame *frame)
{
    const struct picture *picture = packet->decoder ? &packet->decoder->picture : NULL;
    bool shares_gpu = picture && gpu_holds(gpu_of_picture(picture), &ring->made);
    struct staging *staging =
        ring->made.kind == GPURING_MEMORY_HOST || shares_gpu ? NULL : &ring->staging;
    uint8_t *targets[GPURING_MAX_PARTS];

    if (packet_to_frame(ring->context, ring->handle, staging, packet, frame, targets))
        return MEDIA_ERROR;
    if (shares_gpu)
        return copy_on_gpu(ring, picture, frame);
    if (picture && video_decoder_read(packet->decoder, targets[0]))
        return MEDIA_ERROR;
    for (uint32_t i = 0; !picture && i < packet_part_count(packet); i++) {
        const struct packet_part *part = &packet->part[i];
        struct span kept[PACKET_MAX_SPANS + 1];

        copy_spans(targets[i], part->data, kept, packet_kept_spans(part, kept));
        copy_spans(targets[i], part->omitted_data, part->omitted, part->omitted_count);
    }
    return media_check(ring->context,
                       staging ? staging_upload(staging, frame, packet_slot_size(packet)) : 0);
}

enum media_result target_ring_fill(struct target_ring *ring, const struct packet *packet,
                                   bool may_wait)
{
    struct gpuring_frame *frame = NULL;
    enum media_result result = target_ring_produce(ring);

    if (!result)
        result = reserve(ring, packet, may_wait, &frame);
    if (result)
        return result;
    ring->frame = frame;
    ring->recorded_id = (struct gpuring_frame_id){packet->ring_id, packet->sequence};
    ring->is_open = true;
    return write_frame(ring, packet, frame);
}

/* Looks first in a ring that is likely to have it, which may be NULL or have been left. */
static const struct new_id *find_new_id(struct target_ring *const *open, size_t count,
                                        struct gpuring_frame_id recorded,
                                        const struct target_ring **ring)
{
    const struct new_id *found = *ring ? new_ids_find(&(*ring)->new_ids, recorded) : NULL;

    for (size_t i = 0; !found && i < count; i++) {
        *ring = open[i];
        found = new_ids_find(&(*ring)->new_ids, recorded);
    }
    return found;
}

void target_ring_renew_origin(struct target_ring *filled, const struct target_ring *named,
                              struct target_ring *const *open, size_t count)
{
    struct gpuring_frame_origin *origin = &filled->frame->origin;
    const struct target_ring *ring = named;
    const struct new_id *found = find_new_id(open, count, origin->parent, &ring);

    if (found)
        origin->parent = found->id;
    ring = named;
    found = find_new_id(open, count, origin->id, &ring);
    if (found) {
        origin->id = found->id;
        origin->publish_time_ns = found->publish_time_ns;
        memcpy(origin->ring, ring->name, GPURING_MAX_NAME);
    }
}

enum media_result target_ring_publish(struct target_ring *ring)
{
    uint32_t slot = ring->frame->slot;
    int error = gpuring_publish(ring->frame, GPURING_NO_STREAM);

    if (!error)
        new_ids_add(&ring->new_ids, ring->handle, slot, ring->recorded_id);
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
    ring->is_open = false;
    return result;
}

void target_ring_leave(struct target_ring *ring, bool failed)
{
    stop_producing(ring, failed);
    staging_free(&ring->staging);
    gpuring_close(ring->handle);
    ring->handle = NULL;
}
