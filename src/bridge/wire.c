#include "bridge/wire.h"

#include <string.h>

#define MAGIC "GRBR"

void greeting_encode(const struct greeting *greeting, struct buffer *out)
{
    out->size = 0;
    put_bytes(out, slice_of(MAGIC));
    put_u16(out, WIRE_VERSION);

    size_t body = begin_block(out);
    put_block(out, slice_of(greeting->ring));
    put_u32(out, greeting->role);
    put_block(out, slice_of(greeting->group));
    put_block(out, slice_of(greeting->refusal));
    put_block(out, greeting->address);
    end_block(out, body);
}

const char *greeting_decode_header(struct slice header, uint32_t *body_size)
{
    struct cursor in = {.rest = header};
    bool has_magic = slice_is(take_slice(&in, strlen(MAGIC)), MAGIC);
    uint16_t version = take_u16(&in);

    *body_size = take_u32(&in);
    if (!has_magic || in.failed)
        return "the other end is not a gpuring bridge";
    if (version != WIRE_VERSION)
        return "the two ends have different versions of the bridge's protocol";
    return *body_size > WIRE_MAX_SIZE ? "a greeting is larger than the limit of 128 KiB" : NULL;
}

/* Whatever is left over is a later release's. */
const char *greeting_decode(struct slice body, struct greeting *greeting)
{
    struct cursor in = {.rest = body};
    bool fits = slice_to_text(take_block(&in), greeting->ring, sizeof greeting->ring);

    greeting->role = take_u32(&in);
    fits &= slice_to_text(take_block(&in), greeting->group, sizeof greeting->group);
    fits &= slice_to_text(take_block(&in), greeting->refusal, sizeof greeting->refusal);
    greeting->address = take_block(&in);
    if (!fits || in.failed || !(greeting->refusal[0] || greeting->address.size))
        return "a greeting is damaged";
    /* No importer may be a stage, which could change or hold back other readers' frames. */
    if (greeting->role > GPURING_WORKER || (greeting->role == GPURING_WORKER) != !!*greeting->group)
        return "a greeting asks for a kind of reader that is not offered";
    return NULL;
}

static void put_packet(struct buffer *out, struct packet *packet)
{
    struct slice pieces[PACKET_MAX_PIECES];

    for (struct packet_part *part = packet->part; part < packet->part + packet_part_count(packet);
         part++) {
        part->omitted[0] = (struct span){0, part->used};
        part->omitted_count = 1;
    }
    packet_encode(packet, out, pieces);
}

/* The kind comes last, so that a packet can be encoded in place. */
void message_encode(struct message *message, struct buffer *out)
{
    out->size = 0;
    if (message->kind == MESSAGE_JOINED) {
        packet_put_ring(out, &message->packet.ring);
        put_u64(out, message->first);
        put_u8(out, message->is_flowing);
    } else if (message->kind == MESSAGE_PACKET) {
        put_packet(out, &message->packet);
    } else if (message->kind == MESSAGE_FAILURE) {
        put_block(out, slice_of(message->text));
    }
    put_u8(out, (uint8_t)message->kind);
}

static const char *take_packet(struct slice bytes, struct packet *packet)
{
    const char *fault = packet_decode(bytes, packet);

    if (fault)
        return fault;
    if (packet->kind != PACKET_FRAME && packet->kind != PACKET_ENDING)
        return "a packet is of an unknown kind";
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        if (packet_omitted_size(&packet->part[i]) != packet->part[i].used)
            return "a packet has content of its own";
    }
    return NULL;
}

const char *message_decode(struct slice bytes, struct message *message)
{
    bool is_sound = true;

    if (!bytes.size)
        return "a message is empty";
    message->kind = bytes.data[--bytes.size];

    struct cursor in = {.rest = bytes};
    if (message->kind < MESSAGE_HELLO || message->kind > MESSAGE_FAILURE)
        return "a message is of an unknown kind";
    if (message->kind == MESSAGE_PACKET)
        return take_packet(bytes, &message->packet);
    if (message->kind == MESSAGE_JOINED) {
        is_sound = packet_take_ring(take_block(&in), &message->packet.ring);
        message->first = take_u64(&in);
        message->is_flowing = take_u8(&in);
    } else if (message->kind == MESSAGE_FAILURE) {
        is_sound = slice_to_text(take_block(&in), message->text, sizeof message->text);
    }
    return is_sound && !in.failed ? NULL : "a message is damaged";
}
