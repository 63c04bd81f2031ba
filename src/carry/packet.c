#include "carry/packet.h"

#include <string.h>

#define MAGIC "GRPK"

_Static_assert(GPURING_MAX_PLANES == 4 && GPURING_MAX_DIMS == 8, "the stored layout has these");
_Static_assert(sizeof(struct written_facts) == 32, "store a new fact at the end of its block");

uint32_t packet_part_count(const struct packet *packet)
{
    if (packet->kind != PACKET_FRAME && packet->kind != PACKET_VIDEO)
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

static void lay_image(struct layout *block, struct gpuring_image *image)
{
    lay_number(block, image->format);
    lay_number(block, image->width);
    lay_number(block, image->height);
    lay_number(block, image->planes);
    for (int i = 0; i < GPURING_MAX_PLANES; i++) {
        lay_number(block, image->offset[i]);
        lay_number(block, image->pitch[i]);
    }
    lay_number(block, image->rate_num);
    lay_number(block, image->rate_den);
    lay_number(block, image->aspect_num);
    lay_number(block, image->aspect_den);
    lay_number(block, image->interlace);
    lay_number(block, image->range);
    lay_number(block, image->siting);
    lay_number(block, image->matrix);
    lay_number(block, image->primaries);
    lay_number(block, image->transfer);
    lay_number(block, image->orientation);
}

static void lay_tensor(struct layout *block, struct gpuring_tensor *tensor)
{
    lay_number(block, tensor->dtype);
    lay_number(block, tensor->bits);
    lay_number(block, tensor->ndim);
    for (int i = 0; i < GPURING_MAX_DIMS; i++) {
        lay_number(block, tensor->shape[i]);
        lay_number(block, tensor->strides[i]);
    }
}

static void lay_desc(struct layout *outer, struct gpuring_desc *desc)
{
    struct layout block = lay_begin(outer);

    lay_number(&block, desc->content);
    if (desc->content == GPURING_IMAGE)
        lay_image(&block, &desc->image);
    if (desc->content == GPURING_TENSOR)
        lay_tensor(&block, &desc->tensor);
    lay_end(&block);
}

static bool lay_part(struct layout *outer, struct packet_part *part)
{
    struct layout block = lay_begin(outer);
    uint64_t end = 0;

    lay_number(&block, part->offset);
    lay_number(&block, part->used);
    lay_text(&block, part->name, sizeof part->name);
    lay_number(&block, part->omitted_count);
    if (part->used > PACKET_MAX_CONTENT || part->omitted_count > PACKET_MAX_SPANS)
        return false;
    for (struct span *span = part->omitted; span < part->omitted + part->omitted_count; span++) {
        lay_number(&block, span->offset);
        lay_number(&block, span->size);
        block.in.failed |= span->offset < end || span->offset > part->used ||
                           span->size > part->used - span->offset;
        end = span->offset + span->size;
    }
    lay_desc(&block, &part->desc);
    return lay_end(&block);
}

bool packet_lay_ring(struct layout *outer, struct ring_shape *ring)
{
    struct layout block = lay_begin(outer);
    uint32_t memory = ring->on_host ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;

    lay_number(&block, ring->slot_size);
    lay_number(&block, ring->slots);
    lay_number(&block, ring->metadata_size);
    ring->on_host = lay_number(&block, memory) == GPURING_MEMORY_HOST;
    lay_text(&block, ring->name, sizeof ring->name);
    return lay_end(&block) && ring->name[0] && ring->slots <= GPURING_MAX_SLOTS &&
           ring->metadata_size <= GPURING_MAX_METADATA;
}

static void lay_count(struct layout *layout, uint64_t *count)
{
    layout->in.failed |= lay_number(layout, *count) > PACKET_MAX_COUNT;
}

void packet_lay_tally(struct layout *layout, struct tally *tally)
{
    if (!lay_has_more(layout))
        return;
    lay_number(layout, tally->lineage);
    lay_count(layout, &tally->published);
    lay_count(layout, &tally->dropped);
    lay_count(layout, &tally->ended_at);
}

static void lay_id(struct layout *layout, struct gpuring_frame_id *id)
{
    lay_number(layout, id->ring);
    lay_number(layout, id->sequence);
}

/* The block is empty for a frame that has none. */
static void lay_origin(struct layout *outer, struct gpuring_frame_origin *origin)
{
    struct layout block = lay_begin(outer);

    if (block.out ? origin->id.ring != 0 : lay_has_more(&block)) {
        lay_id(&block, &origin->id);
        lay_id(&block, &origin->source_id);
        lay_id(&block, &origin->parent);
        lay_number(&block, origin->capture_time_ns);
        lay_number(&block, origin->capture_clock);
        lay_text(&block, origin->ring, RING_NAME_ROOM);
    }
    lay_end(&block);
}

static bool lay_event(struct layout *outer, struct packet *packet)
{
    struct layout block = lay_begin(outer);

    lay_number(&block, packet->time_ns);
    lay_count(&block, &packet->gap.skipped);
    lay_count(&block, &packet->gap.lost);
    lay_count(&block, &packet->gap.dropped);
    if (packet->kind == PACKET_ENDING) {
        lay_number(&block, packet->ending);
    } else {
        lay_number(&block, packet->sequence);
#define LAY_FACT(type, field) lay_number(&block, packet->facts.field);
        GPURING_WRITTEN_FACTS(LAY_FACT)
        lay_number(&block, packet->producer);
        lay_number(&block, packet->parts);
        lay_slice(&block, &packet->metadata);
    }
    if (lay_has_more(&block))
        lay_number(&block, packet->ring_id);
    packet_lay_tally(&block, &packet->tally);
    if (packet->kind != PACKET_ENDING && lay_has_more(&block)) {
        lay_id(&block, &packet->source_id);
        lay_origin(&block, &packet->origin);
    }
    return lay_end(&block) && packet->parts <= GPURING_MAX_PARTS &&
           packet->metadata.size <= GPURING_MAX_METADATA;
}

static bool lay_video(struct layout *outer, struct packet *packet)
{
    struct video_fields *video = &packet->video;
    struct layout block = lay_begin(outer);

    lay_number(&block, video->codec);
    lay_number(&block, video->flags);
    lay_number(&block, video->serial);
    lay_number(&block, video->late_ns);
    lay_desc(&block, &video->desc);
    if (!block.out && (video->desc.content != GPURING_IMAGE || gpuring_desc_size(&video->desc) < 0))
        memset(&video->desc, 0, sizeof video->desc);
    return lay_end(&block) && !packet->parts;
}

size_t packet_encode(struct packet *packet, struct buffer *head,
                     struct slice pieces[PACKET_MAX_PIECES])
{
    struct layout layout = {.out = head};
    size_t count = 1;

    head->size = 0;
    put_bytes(head, slice_of(MAGIC));
    put_u16(head, packet->kind == PACKET_VIDEO ? PACKET_VERSION : 1);
    put_u16(head, packet->kind);
    packet_lay_ring(&layout, &packet->ring);
    lay_event(&layout, packet);
    if (packet->kind == PACKET_VIDEO)
        lay_video(&layout, packet);
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        struct packet_part *part = &packet->part[i];
        struct span kept[PACKET_MAX_SPANS + 1];
        uint32_t spans = packet_kept_spans(part, kept);

        lay_part(&layout, part);
        for (uint32_t j = 0; j < spans; j++)
            pieces[count++] = (struct slice){part->data + kept[j].offset, kept[j].size};
    }
    pieces[0] = buffer_slice(head);
    return count;
}

const char *packet_decode(struct slice bytes, struct packet *packet)
{
    struct layout layout = {.in.rest = bytes};
    struct cursor *in = &layout.in;
    uint64_t content = 0;

    memset(packet, 0, offsetof(struct packet, part));
    bool has_magic = slice_is(take_slice(in, strlen(MAGIC)), MAGIC);
    uint16_t version = take_u16(in);
    packet->kind = take_u16(in);
    if (!has_magic || in->failed || !version)
        return "a packet has a damaged header";
    if (version > PACKET_VERSION)
        return "a packet is of a later version of the format, which needs a newer gpuring";
    if (packet->kind == PACKET_VIDEO && version < PACKET_VERSION)
        packet->kind = 0; /* which that version does not know */
    if (!packet_is_known(packet))
        return NULL;
    if (!packet_lay_ring(&layout, &packet->ring))
        return "a packet's ring has a damaged name or size";
    if (!lay_event(&layout, packet) ||
        (packet->kind == PACKET_VIDEO && !lay_video(&layout, packet)))
        return "a packet has damaged fields";

    struct packet_part *end = packet->part + packet_part_count(packet);
    for (struct packet_part *part = packet->part; part < end; part++) {
        memset(part, 0, sizeof *part);
        if (!lay_part(&layout, part))
            return "a frame has a damaged description or size";
        /* Content that this release does not know is still good as bytes. */
        if (part->desc.content != GPURING_BYTES &&
            gpuring_desc_size(&part->desc) != (int64_t)part->used)
            memset(&part->desc, 0, sizeof part->desc);
        content += part->used;
    }
    if (content > PACKET_MAX_CONTENT)
        return "a frame is larger than the limit of 1 GiB";
    for (struct packet_part *part = packet->part; part < end; part++)
        part->data = take_slice(in, part->used - packet_omitted_size(part)).data;
    return in->failed || in->rest.size ? "a packet's length does not match its content" : NULL;
}
