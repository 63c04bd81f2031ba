#include "bridge/wire.h"

#include <string.h>

#define MAGIC "GRBR"
#define PLAIN_VERSION 1

enum { TLS_ALERT = 21, TLS_HANDSHAKE }; /* the first bytes of records */

static void lay_greeting(struct layout *body, struct greeting *greeting)
{
    lay_text(body, greeting->ring, sizeof greeting->ring);
    lay_number(body, greeting->role);
    lay_text(body, greeting->group, sizeof greeting->group);
    lay_text(body, greeting->refusal, sizeof greeting->refusal);
    lay_slice(body, &greeting->address);
    lay_number(body, greeting->kind);
    lay_number(body, greeting->lane);
    if (lay_has_more(body))
        lay_number(body, greeting->wants_video);
}

static void put_greeting(struct buffer *out, uint16_t version, struct greeting *greeting)
{
    out->size = 0;
    put_bytes(out, slice_of(MAGIC));
    put_u16(out, version);

    size_t body = begin_block(out);
    lay_greeting(&(struct layout){.out = out}, greeting);
    end_block(out, body);
}

void greeting_encode(struct greeting *greeting, struct buffer *out)
{
    put_greeting(out, WIRE_VERSION, greeting);
}

void plain_refusal_encode(struct buffer *out)
{
    put_greeting(out, PLAIN_VERSION, &(struct greeting){.refusal = OTHER_VERSION});
}

enum opening opening_of(struct slice first_bytes)
{
    struct cursor in = {.rest = first_bytes};

    if (!first_bytes.size)
        return OPENING_UNSEEN;
    if (*first_bytes.data == TLS_ALERT || *first_bytes.data == TLS_HANDSHAKE)
        return OPENING_TLS;
    return slice_is(take_slice(&in, strlen(MAGIC)), MAGIC) ? OPENING_PLAIN : OPENING_FOREIGN;
}

const char *greeting_decode_header(struct slice header, uint32_t *body_size)
{
    struct cursor in = {.rest = header};
    bool has_magic = slice_is(take_slice(&in, strlen(MAGIC)), MAGIC);
    uint16_t version = take_u16(&in);

    *body_size = take_u32(&in);
    if (!has_magic || in.failed)
        return NOT_A_BRIDGE;
    if (version != WIRE_VERSION)
        return OTHER_VERSION;
    return *body_size > WIRE_MAX_SIZE ? "a greeting is larger than the limit of 128 KiB" : NULL;
}

/* Whatever is left over is a later release's. */
const char *greeting_decode(struct slice body, struct greeting *greeting)
{
    struct layout layout = {.in.rest = body};

    *greeting = (struct greeting){0};
    lay_greeting(&layout, greeting);
    if (layout.in.failed || greeting->lane >= WIRE_LANES ||
        (greeting->kind != GREETING_TLS && !greeting->address.size))
        return "a greeting is damaged";
    if (greeting->kind > GREETING_LANE)
        return "a greeting asks for a transport that is not offered";
    /* No importer may be a stage, which could change or hold back other readers' frames. */
    if (greeting->role > GPURING_WORKER || (greeting->role == GPURING_WORKER) != !!*greeting->group)
        return "a greeting asks for a kind of reader that is not offered";
    if (greeting->wants_video && greeting->role != GPURING_LOSSLESS &&
        greeting->role != GPURING_LOSSY)
        return "a greeting asks for video, and for only some of its frames";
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

/* The fields of any kind but a packet. Gives whether they are sound. */
static bool lay_message(struct layout *layout, struct message *message)
{
    if (message->kind == MESSAGE_JOINED) {
        layout->in.failed |= !packet_lay_ring(layout, &message->packet.ring);
        lay_number(layout, message->first);
        lay_number(layout, message->is_flowing);
        layout->in.failed |= !lay_has_more(layout); /* only a recording may lack a tally */
        packet_lay_tally(layout, &message->packet.tally);
    } else if (message->kind == MESSAGE_FAILURE) {
        lay_text(layout, message->text, sizeof message->text);
    } else if (message->kind == MESSAGE_VIDEO) {
        layout->in.failed |= lay_number(layout, message->video_size) > PACKET_MAX_CONTENT;
    }
    return !layout->in.failed;
}

/* The kind comes last, so that a packet can be encoded in place. */
void message_encode(struct message *message, struct buffer *out)
{
    out->size = 0;
    if (message->kind == MESSAGE_PACKET)
        put_packet(out, &message->packet);
    lay_message(&(struct layout){.out = out}, message);
    put_u8(out, message->kind);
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
    if (!bytes.size)
        return "a message is empty";
    message->kind = bytes.data[--bytes.size];
    if (message->kind < MESSAGE_HELLO || message->kind > MESSAGE_VIDEO)
        return "a message is of an unknown kind";
    if (message->kind == MESSAGE_PACKET)
        return take_packet(bytes, &message->packet);
    return lay_message(&(struct layout){.in.rest = bytes}, message) ? NULL : "a message is damaged";
}

void video_encode(struct packet *packet, struct buffer *head, struct buffer *out)
{
    struct slice pieces[PACKET_MAX_PIECES];
    size_t count = packet_encode(packet, head, pieces), block = begin_block(out);

    for (size_t i = 0; i < count; i++)
        put_bytes(out, pieces[i]);
    end_block(out, block);
    out->failed |= head->failed;
}

const char *video_decode(struct cursor *in, struct packet *packet)
{
    const char *fault = packet_decode(take_block(in), packet);

    if (!fault && (packet->kind != PACKET_VIDEO || packet->part->omitted_count))
        return "a packet of video is of another kind, or lacks its content";
    return fault;
}
