#include "carry/packet_frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void staging_free(struct staging *staging)
{
    gpuring_buffer_free(staging->ring, staging->bytes);
    *staging = (struct staging){0};
}

/* Freeing pinned memory waits for the whole context, so the buffer grows in large steps. It always
 * has room for a padded upload, since the slots may grow under it. */
static int staging_grow(struct staging *staging, struct gpuring *ring, uint64_t size)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    if (staging->ring == ring && size <= staging->size)
        return 0;
    gpuring_describe_memory(ring, &memory);
    size = MAX(size, MIN(2 * staging->size, memory.slot_stride));
    size = MAX(size, GPURING_SMALLEST_UPLOAD);
    staging_free(staging);

    void *bytes;
    int error = gpuring_buffer_new(ring, GPURING_MEMORY_HOST, size, &bytes);
    if (!error)
        *staging = (struct staging){ring, memset(bytes, 0, size), size};
    return error;
}

/* A smaller upload would cost other processes a context switch. */
int staging_upload(const struct staging *staging, struct gpuring_frame *frame, uint64_t size)
{
    uint64_t least =
        frame->capacity < GPURING_SMALLEST_UPLOAD ? frame->capacity : GPURING_SMALLEST_UPLOAD;

    return gpuring_buffer_copy(staging->ring, frame->data, staging->bytes,
                               size > least ? size : least, GPURING_NO_STREAM);
}

struct ring_shape ring_shape_of(struct gpuring *ring, const char *name)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    if (ring)
        gpuring_describe_memory(ring, &memory);

    struct ring_shape shape = {.slot_size = memory.slot_size,
                               .slots = memory.slots,
                               .metadata_size = memory.metadata_size,
                               .on_host = memory.kind == GPURING_MEMORY_HOST};
    snprintf(shape.name, sizeof shape.name, "%s", name);
    return shape;
}

/* end is where the last part ends. */
static int list_parts(const struct gpuring_frame *frame, struct packet *packet, uint64_t *end)
{
    packet->part[0] = (struct packet_part){.desc = frame->desc, .used = frame->used};
    *end = frame->used;
    for (uint32_t i = 0; i < frame->parts; i++) {
        struct gpuring_part part = {.struct_size = sizeof part};
        int error = gpuring_get_part(frame, i, &part);

        if (error)
            return error;
        packet->part[i] =
            (struct packet_part){.desc = part.desc, .offset = part.offset, .used = part.used};
        memcpy(packet->part[i].name, part.name, sizeof part.name);
        if (part.used && *end < part.offset + part.used)
            *end = part.offset + part.used;
    }
    return 0;
}

bool event_makes_packet(const struct gpuring_event *event)
{
    struct gap gap = gap_of_event(event);

    return event->frame || event->kind == GPURING_EVENT_ENDED ||
           event->kind == GPURING_EVENT_CRASHED ||
           (event->kind == GPURING_EVENT_LEFT && gap_size(&gap));
}

enum media_result packet_from_event(struct media_context *context,
                                    const struct gpuring_event *event,
                                    const struct tally_keeper *keeper, struct staging *staging,
                                    struct packet *packet)
{
    const struct gpuring_frame *frame = event->frame;
    uint64_t end;

    memset(packet, 0, offsetof(struct packet, part));
    packet->ring = ring_shape_of(event->ring, event->name);
    packet->gap = gap_of_event(event);
    packet->ring_id = keeper->ring_id;
    packet->tally = keeper->tally;
    if (!frame) {
        packet->kind = PACKET_ENDING;
        packet->ending = event->kind == GPURING_EVENT_ENDED ? ENDING_CLEAN : ENDING_CRASHED;
        return MEDIA_OK;
    }
    if (packet->ring.on_host)
        staging = NULL;
    packet->kind = PACKET_FRAME;
    packet->sequence = frame->sequence;
    packet->producer = frame->producer;
    packet->metadata = (struct slice){frame->metadata, frame->metadata_used};
    packet->parts = frame->parts;
    packet->source_id = frame->source_id;
    packet->origin = frame->origin;
#define FROM_FRAME(type, field) packet->facts.field = frame->field;
    GPURING_WRITTEN_FACTS(FROM_FRAME)

    int error = list_parts(frame, packet, &end);
    if (!error && end > PACKET_MAX_CONTENT)
        return media_fail(context, "a frame of %" PRIu64 " bytes is beyond the limit of 1 GiB",
                          end);
    if (!error && staging)
        error = staging_grow(staging, event->ring, end);
    if (!error && staging)
        error =
            gpuring_buffer_copy(event->ring, staging->bytes, frame->data, end, GPURING_NO_STREAM);

    const uint8_t *bytes = staging ? staging->bytes : frame->data;
    for (uint32_t i = 0; !error && i < packet_part_count(packet); i++)
        packet->part[i].data = packet->part[i].used ? bytes + packet->part[i].offset : bytes;
    return media_check(context, error);
}

/* A named part needs a description, so content from a later release becomes an array of bytes. */
static struct gpuring_desc desc_of(const struct packet_part *part)
{
    struct gpuring_desc desc = part->desc;

    if (desc.content == GPURING_BYTES)
        gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &(int64_t){(int64_t)part->used});
    return desc;
}

static int add_part(struct gpuring_frame *frame, const struct packet_part *part,
                    struct gpuring_part *added)
{
    struct gpuring_desc desc = desc_of(part);

    return gpuring_add_part(frame, part->name, &desc, added);
}

/* A carried frame gets a new id, so origins find it by the one that it had at first. */
static void give_identity(const struct packet *packet, struct gpuring_frame *frame)
{
    struct gpuring_frame_origin *origin = &frame->origin;

    frame->source_id = packet->source_id;
    if (!frame->source_id.ring && packet->ring_id)
        frame->source_id = (struct gpuring_frame_id){packet->ring_id, packet->sequence};
    if (!packet->origin.id.ring)
        return;
    *origin = packet->origin;
    origin->publish_time_ns = GPURING_NO_TIME;
    if (!origin->source_id.ring)
        origin->source_id = origin->id;
}

enum media_result packet_to_frame(struct media_context *context, struct gpuring *ring,
                                  struct staging *staging, const struct packet *packet,
                                  struct gpuring_frame *frame, uint8_t *targets[GPURING_MAX_PARTS])
{
    uint64_t size = packet_slot_size(packet);
    bool first_is_named = packet->parts && packet->part->name[0];

    if (size > frame->capacity || packet->metadata.size > frame->metadata_capacity)
        return media_fail(context, "a frame does not fit the slots of ring '%s'",
                          packet->ring.name);

    int error = staging ? staging_grow(staging, ring, size) : 0;
    for (uint32_t i = 0; !error && i < packet_part_count(packet); i++) {
        const struct packet_part *part = &packet->part[i];
        struct gpuring_part placed = {.struct_size = sizeof placed};

        if (i == 0 && !first_is_named) {
            /* As plain bytes of the reserved size, the next part would take its place. */
            frame->desc = desc_of(part);
            frame->used = part->used;
        } else {
            error = add_part(frame, part, &placed);
        }
        if (!error && placed.index != i)
            return media_fail(context, "a frame of ring '%s' has two parts named '%s'",
                              packet->ring.name, part->name);
        targets[i] = (staging ? staging->bytes : (uint8_t *)frame->data) + placed.offset;
    }
    /* A stage may have left only the unnamed first part, which takes another to make. */
    if (!error && packet->parts && !frame->parts) {
        error = add_part(frame, &(struct packet_part){.name = "-"}, NULL);
        frame->parts = 1;
    }
    if (!first_is_named)
        frame->desc = packet->part->desc;

#define TO_FRAME(type, field) frame->field = packet->facts.field;
    GPURING_WRITTEN_FACTS(TO_FRAME)
    give_identity(packet, frame);
    frame->metadata_used = packet->metadata.size;
    if (packet->metadata.size)
        memcpy(frame->metadata, packet->metadata.data, packet->metadata.size);
    return media_check(context, error);
}
