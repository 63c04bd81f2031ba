#include "carry/packet.h"

#include <string.h>

#define MAGIC "GRPK"
#define MAX_METADATA 65536
#define MAX_SLOTS 4096

_Static_assert(GPURING_MAX_PLANES == 4 && GPURING_MAX_DIMS == 8, "the stored layout has these");

uint32_t packet_part_count(const struct packet *packet)
{
    if (packet->kind != PACKET_FRAME)
        return 0;
    return packet->parts ? packet->parts : 1;
}

uint64_t packet_slot_size(const struct packet *packet)
{
    uint64_t end = 0;

    for (uint32_t i = 0; i < packet_part_count(packet); i++)
        end =
            ((end + GPURING_PART_ALIGN - 1) & -(uint64_t)GPURING_PART_ALIGN) + packet->part[i].used;
    return end;
}

uint64_t packet_omitted_size(const struct packet_part *part)
{
    uint64_t size = 0;

    for (uint32_t i = 0; i < part->omitted_count; i++)
        size += part->omitted[i].size;
    return size;
}

uint32_t packet_kept_spans(const struct packet_part *part, struct span kept[PACKET_MAX_SPANS + 1])
{
    uint32_t count = 0;
    uint64_t start = 0;

    for (uint32_t i = 0; i <= part->omitted_count; i++) {
        struct span next =
            i < part->omitted_count ? part->omitted[i] : (struct span){part->used, 0};

        if (next.offset > start)
            kept[count++] = (struct span){start, next.offset - start};
        start = next.offset + next.size;
    }
    return count;
}

/* == Encoding == */

static void put_image(struct buffer *out, const struct gpuring_image *image)
{
    put_u32(out, image->format);
    put_u32(out, image->width);
    put_u32(out, image->height);
    put_u32(out, image->planes);
    for (int i = 0; i < GPURING_MAX_PLANES; i++) {
        put_u64(out, image->offset[i]);
        put_u64(out, image->pitch[i]);
    }
    put_u32(out, image->rate_num);
    put_u32(out, image->rate_den);
    put_u32(out, image->aspect_num);
    put_u32(out, image->aspect_den);
    put_u8(out, image->interlace);
    put_u8(out, image->range);
    put_u8(out, image->siting);
    put_u8(out, image->matrix);
    put_u8(out, image->primaries);
    put_u8(out, image->transfer);
    put_u8(out, image->orientation);
}

static void put_tensor(struct buffer *out, const struct gpuring_tensor *tensor)
{
    put_u16(out, tensor->dtype);
    put_u16(out, tensor->bits);
    put_u32(out, tensor->ndim);
    for (int i = 0; i < GPURING_MAX_DIMS; i++) {
        put_u64(out, (uint64_t)tensor->shape[i]);
        put_u64(out, (uint64_t)tensor->strides[i]);
    }
}

static void put_part(struct buffer *out, const struct packet_part *part)
{
    size_t block = begin_block(out);

    put_u64(out, part->offset);
    put_u64(out, part->used);
    put_block(out, slice_of(part->name));
    put_u32(out, part->omitted_count);
    for (uint32_t i = 0; i < part->omitted_count; i++) {
        put_u64(out, part->omitted[i].offset);
        put_u64(out, part->omitted[i].size);
    }

    size_t desc = begin_block(out);
    put_u32(out, part->desc.content);
    if (part->desc.content == GPURING_IMAGE)
        put_image(out, &part->desc.image);
    if (part->desc.content == GPURING_TENSOR)
        put_tensor(out, &part->desc.tensor);
    end_block(out, desc);
    end_block(out, block);
}

void packet_put_ring(struct buffer *out, const struct ring_shape *ring)
{
    size_t block = begin_block(out);

    put_u64(out, ring->slot_size);
    put_u32(out, ring->slots);
    put_u32(out, ring->metadata_size);
    put_u32(out, ring->on_host ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE);
    put_block(out, slice_of(ring->name));
    end_block(out, block);
}

static void put_event(struct buffer *out, const struct packet *packet)
{
    size_t block = begin_block(out);

    put_u64(out, (uint64_t)packet->time_ns);
    put_u64(out, packet->gap.skipped);
    put_u64(out, packet->gap.lost);
    put_u64(out, packet->gap.dropped);
    if (packet->kind == PACKET_ENDING) {
        put_u32(out, packet->ending);
    } else {
        put_u64(out, packet->sequence);
        put_u64(out, packet->source_number);
        put_u64(out, (uint64_t)packet->source_time_ns);
        put_u64(out, (uint64_t)packet->capture_time_ns);
        put_u32(out, packet->capture_clock);
        put_u32(out, packet->damaged);
        put_u32(out, packet->producer);
        put_u32(out, packet->parts);
        put_block(out, packet->metadata);
    }
    end_block(out, block);
}

size_t packet_encode(const struct packet *packet, struct buffer *head,
                     struct slice pieces[PACKET_MAX_PIECES])
{
    size_t count = 1;

    head->size = 0;
    put_bytes(head, slice_of(MAGIC));
    put_u16(head, PACKET_VERSION);
    put_u16(head, packet->kind);
    packet_put_ring(head, &packet->ring);
    put_event(head, packet);
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        const struct packet_part *part = &packet->part[i];
        struct span kept[PACKET_MAX_SPANS + 1];
        uint32_t spans = packet_kept_spans(part, kept);

        put_part(head, part);
        for (uint32_t j = 0; j < spans; j++)
            pieces[count++] = (struct slice){part->data + kept[j].offset, kept[j].size};
    }
    pieces[0] = buffer_slice(head);
    return count;
}

/* == Decoding. Whatever is left over in a block is a later release's. == */

static void take_image(struct cursor *in, struct gpuring_image *image)
{
    image->format = take_u32(in);
    image->width = take_u32(in);
    image->height = take_u32(in);
    image->planes = take_u32(in);
    for (int i = 0; i < GPURING_MAX_PLANES; i++) {
        image->offset[i] = take_u64(in);
        image->pitch[i] = take_u64(in);
    }
    image->rate_num = take_u32(in);
    image->rate_den = take_u32(in);
    image->aspect_num = take_u32(in);
    image->aspect_den = take_u32(in);
    image->interlace = take_u8(in);
    image->range = take_u8(in);
    image->siting = take_u8(in);
    image->matrix = take_u8(in);
    image->primaries = take_u8(in);
    image->transfer = take_u8(in);
    image->orientation = take_u8(in);
}

static void take_tensor(struct cursor *in, struct gpuring_tensor *tensor)
{
    tensor->dtype = take_u16(in);
    tensor->bits = take_u16(in);
    tensor->ndim = take_u32(in);
    for (int i = 0; i < GPURING_MAX_DIMS; i++) {
        tensor->shape[i] = (int64_t)take_u64(in);
        tensor->strides[i] = (int64_t)take_u64(in);
    }
}

static bool take_desc(struct slice block, struct packet_part *part)
{
    struct cursor in = {.rest = block};

    part->desc.content = take_u32(&in);
    if (part->desc.content == GPURING_IMAGE)
        take_image(&in, &part->desc.image);
    if (part->desc.content == GPURING_TENSOR)
        take_tensor(&in, &part->desc.tensor);
    /* As in a ring, content that this release does not know is still good as bytes. */
    if (part->desc.content != GPURING_BYTES &&
        gpuring_desc_size(&part->desc) != (int64_t)part->used)
        memset(&part->desc, 0, sizeof part->desc);
    return !in.failed;
}

static bool take_part(struct slice block, struct packet_part *part)
{
    struct cursor in = {.rest = block};
    uint64_t end = 0;

    memset(part, 0, sizeof *part);
    part->offset = take_u64(&in);
    part->used = take_u64(&in);
    bool named = slice_to_text(take_block(&in), part->name, sizeof part->name);
    part->omitted_count = take_u32(&in);
    if (!named || part->used > PACKET_MAX_CONTENT || part->omitted_count > PACKET_MAX_SPANS)
        return false;
    for (uint32_t i = 0; i < part->omitted_count; i++) {
        struct span *span = &part->omitted[i];

        span->offset = take_u64(&in);
        span->size = take_u64(&in);
        if (span->offset < end || span->offset > part->used ||
            span->size > part->used - span->offset)
            return false;
        end = span->offset + span->size;
    }
    return take_desc(take_block(&in), part);
}

bool packet_take_ring(struct slice block, struct ring_shape *ring)
{
    struct cursor in = {.rest = block};

    ring->slot_size = take_u64(&in);
    ring->slots = take_u32(&in);
    ring->metadata_size = take_u32(&in);
    ring->on_host = take_u32(&in) == GPURING_MEMORY_HOST;
    return slice_to_text(take_block(&in), ring->name, sizeof ring->name) && ring->name[0] &&
           ring->slots <= MAX_SLOTS && ring->metadata_size <= MAX_METADATA;
}

static bool take_event(struct slice block, struct packet *packet)
{
    struct cursor in = {.rest = block};

    packet->time_ns = (int64_t)take_u64(&in);
    packet->gap.skipped = take_u64(&in);
    packet->gap.lost = take_u64(&in);
    packet->gap.dropped = take_u64(&in);
    if (packet->kind == PACKET_ENDING) {
        packet->ending = take_u32(&in);
    } else {
        packet->sequence = take_u64(&in);
        packet->source_number = take_u64(&in);
        packet->source_time_ns = (int64_t)take_u64(&in);
        packet->capture_time_ns = (int64_t)take_u64(&in);
        packet->capture_clock = take_u32(&in);
        packet->damaged = take_u32(&in);
        packet->producer = take_u32(&in);
        packet->parts = take_u32(&in);
        packet->metadata = take_block(&in);
    }
    return !in.failed && packet->parts <= GPURING_MAX_PARTS &&
           packet->metadata.size <= MAX_METADATA;
}

const char *packet_decode(struct slice bytes, struct packet *packet)
{
    struct cursor in = {.rest = bytes};
    uint64_t content = 0;

    memset(packet, 0, offsetof(struct packet, part));
    bool has_magic = slice_is(take_slice(&in, strlen(MAGIC)), MAGIC);
    uint16_t version = take_u16(&in);
    packet->kind = take_u16(&in);
    if (!has_magic || in.failed || !version)
        return "a packet has a damaged header";
    if (version > PACKET_VERSION)
        return "a packet is of a later version of the format, which needs a newer gpuring";
    if (packet->kind != PACKET_FRAME && packet->kind != PACKET_ENDING)
        return NULL;
    if (!packet_take_ring(take_block(&in), &packet->ring))
        return "a packet's ring has a damaged name or size";
    if (!take_event(take_block(&in), packet))
        return "a packet has damaged fields";
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        if (!take_part(take_block(&in), &packet->part[i]))
            return "a frame has a damaged description or size";
        content += packet->part[i].used;
    }
    if (content > PACKET_MAX_CONTENT)
        return "a frame is larger than the limit of 1 GiB";
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        struct packet_part *part = &packet->part[i];

        part->data = take_slice(&in, part->used - packet_omitted_size(part)).data;
    }
    return in.failed || in.rest.size ? "a packet's length does not match its content" : NULL;
}
