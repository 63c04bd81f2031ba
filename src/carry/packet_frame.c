#include "carry/packet_frame.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void staging_free(struct staging *staging)
{
    gpuring_buffer_free(staging->ring, staging->bytes);
    *staging = (struct staging){0};
}

void staged_ring_set(struct staged_ring *ring, struct gpuring *handle)
{
    staging_free(&ring->staging);
    gpuring_close(ring->handle);
    *ring = (struct staged_ring){.handle = handle, .memory.struct_size = sizeof ring->memory};
    if (handle)
        gpuring_get_memory(handle, &ring->memory);
}

static bool is_on_host(const struct staged_ring *ring)
{
    return ring->memory.kind == GPURING_MEMORY_HOST;
}

struct ring_shape staged_ring_shape(const struct staged_ring *ring, const char *name)
{
    struct ring_shape shape = {.slot_size = ring->memory.slot_size,
                               .slots = ring->memory.slots,
                               .metadata_size = ring->memory.metadata_size,
                               .on_host = is_on_host(ring)};

    snprintf(shape.name, sizeof shape.name, "%s", name);
    return shape;
}

uint32_t staged_ring_holds(const struct staged_ring *ring, uint32_t wanted)
{
    uint32_t share = ring->memory.slots / 3, holds = wanted < share ? wanted : share;

    return holds ? holds : 1;
}

/* Freeing pinned memory waits for the whole context, so the buffer grows in large steps. */
int staging_grow(struct staging *staging, const struct staged_ring *ring, uint64_t size)
{
    if (staging->ring == ring->handle && size <= staging->size)
        return 0;
    if (size < 2 * staging->size)
        size = 2 * staging->size;
    if (size < GPURING_SMALLEST_UPLOAD)
        size = GPURING_SMALLEST_UPLOAD;
    if (size > ring->memory.slot_stride)
        size = ring->memory.slot_stride;
    staging_free(staging);

    void *bytes;
    int error = gpuring_buffer_new(ring->handle, GPURING_MEMORY_HOST, size, &bytes);
    if (error)
        return error;
    *staging = (struct staging){ring->handle, memset(bytes, 0, size), size};
    return 0;
}

int staging_download(struct staging *staging, const struct staged_ring *ring,
                     const struct gpuring_frame *frame, uint64_t size)
{
    int error = staging_grow(staging, ring, size);

    return error ? error
                 : gpuring_buffer_copy(ring->handle, staging->bytes, frame->data, size,
                                       GPURING_NO_STREAM);
}

/* A smaller upload would cost other processes a context switch. */
int staging_upload(const struct staging *staging, struct gpuring_frame *frame, uint64_t size)
{
    uint64_t least =
        frame->capacity < GPURING_SMALLEST_UPLOAD ? frame->capacity : GPURING_SMALLEST_UPLOAD;

    return gpuring_buffer_copy(staging->ring, frame->data, staging->bytes,
                               size > least ? size : least, GPURING_NO_STREAM);
}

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

enum media_result packet_describe(struct media_context *context, const struct gpuring_frame *frame,
                                  struct packet *packet, uint64_t *end)
{
    packet->kind = PACKET_FRAME;
    packet->gap = (struct gap){frame->skipped, frame->lost, frame->dropped};
    packet->sequence = frame->sequence;
    packet->source_number = frame->source_number;
    packet->source_time_ns = frame->source_time_ns;
    packet->capture_time_ns = frame->capture_time_ns;
    packet->capture_clock = frame->capture_clock;
    packet->damaged = frame->damaged;
    packet->producer = frame->producer;
    packet->metadata = (struct slice){frame->metadata, frame->metadata_used};
    packet->parts = frame->parts;

    int error = list_parts(frame, packet, end);
    if (!error && *end > PACKET_MAX_CONTENT)
        return media_fail(context, "a frame of %" PRIu64 " bytes is beyond the limit of 1 GiB",
                          *end);
    return media_check(context, error);
}

enum media_result packet_from_frame(struct media_context *context, struct staged_ring *ring,
                                    const struct gpuring_frame *frame, struct packet *packet)
{
    uint64_t end;

    if (packet_describe(context, frame, packet, &end))
        return MEDIA_ERROR;

    int error = is_on_host(ring) ? 0 : staging_download(&ring->staging, ring, frame, end);
    const uint8_t *bytes = is_on_host(ring) ? frame->data : ring->staging.bytes;
    for (uint32_t i = 0; !error && i < packet_part_count(packet); i++)
        packet->part[i].data = packet->part[i].used ? bytes + packet->part[i].offset : bytes;
    return media_check(context, error);
}

/* A named part needs a description, so content from a later release becomes an array of bytes. */
static int add_part(struct gpuring_frame *frame, const struct packet_part *part,
                    struct gpuring_part *added)
{
    struct gpuring_desc desc = part->desc;

    if (desc.content == GPURING_BYTES)
        gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &(int64_t){(int64_t)part->used});
    return gpuring_add_part(frame, part->name, &desc, added);
}

static void copy_part(const struct packet_part *part, uint8_t *target)
{
    struct span kept[PACKET_MAX_SPANS + 1];
    const struct span *spans[] = {kept, part->omitted};
    const uint32_t counts[] = {packet_kept_spans(part, kept), part->omitted_count};
    const uint8_t *sources[] = {part->data, part->omitted_data};

    for (int kind = 0; kind < 2; kind++) {
        for (const struct span *span = spans[kind]; span < spans[kind] + counts[kind]; span++) {
            memcpy(target + span->offset, sources[kind], span->size);
            sources[kind] += span->size;
        }
    }
}

enum media_result packet_lay_out(struct media_context *context, const struct packet *packet,
                                 struct gpuring_frame *frame, uint64_t offsets[GPURING_MAX_PARTS])
{
    int error = 0;

    if (packet_slot_size(packet) > frame->capacity ||
        packet->metadata.size > frame->metadata_capacity)
        return media_fail(context, "a frame does not fit the slots of ring '%s'",
                          packet->ring.name);

    for (uint32_t i = 0; !error && i < packet_part_count(packet); i++) {
        const struct packet_part *part = &packet->part[i];
        struct gpuring_part placed = {.struct_size = sizeof placed};

        if (i == 0 && !(packet->parts && part->name[0])) {
            frame->desc = part->desc;
            frame->used = part->used;
        } else {
            error = add_part(frame, part, &placed);
        }
        if (!error && placed.index != i)
            return media_fail(context, "a frame of ring '%s' has two parts named '%s'",
                              packet->ring.name, part->name);
        offsets[i] = placed.offset;
    }
    /* A stage may have left only the unnamed first part, which takes another to make. */
    if (!error && packet->parts && !frame->parts) {
        error = add_part(frame, &(struct packet_part){.name = "-"}, NULL);
        frame->parts = 1;
    }

    frame->source_number = packet->source_number;
    frame->source_time_ns = packet->source_time_ns;
    frame->capture_time_ns = packet->capture_time_ns;
    frame->capture_clock = packet->capture_clock;
    frame->damaged = packet->damaged;
    frame->metadata_used = packet->metadata.size;
    if (packet->metadata.size)
        memcpy(frame->metadata, packet->metadata.data, packet->metadata.size);
    return media_check(context, error);
}

enum media_result packet_to_frame(struct media_context *context, struct staged_ring *ring,
                                  const struct packet *packet, struct gpuring_frame *frame)
{
    uint64_t size = packet_slot_size(packet), offsets[GPURING_MAX_PARTS] = {0};

    if (packet_lay_out(context, packet, frame, offsets))
        return MEDIA_ERROR;

    int error = is_on_host(ring) ? 0 : staging_grow(&ring->staging, ring, size);
    uint8_t *target = is_on_host(ring) ? frame->data : ring->staging.bytes;
    for (uint32_t i = 0; !error && i < packet_part_count(packet); i++)
        copy_part(&packet->part[i], target + offsets[i]);
    if (!error && !is_on_host(ring))
        error = staging_upload(&ring->staging, frame, size);
    return media_check(context, error);
}
