/* Any bytes are refused, or are a greeting or message within the limits that means the same when it
 * is encoded and decoded again. It says "sound" of those, so that the seeds can be checked. */
#include "../fuzz/fuzz.h"
#include "bridge/wire.h"

static struct message message;

static void check_same(struct buffer *first, struct buffer *second)
{
    REQUIRE(first->size == second->size && !memcmp(first->data, second->data, first->size));
    buffer_free(first);
    buffer_free(second);
    fputs("sound\n", stderr);
}

static void check_greeting(struct greeting *greeting)
{
    struct buffer first = {0}, second = {0};
    uint32_t size;

    REQUIRE(greeting->role <= GPURING_WORKER);
    REQUIRE(greeting->kind <= GREETING_LANE && greeting->lane < WIRE_LANES);
    REQUIRE(greeting->kind == GREETING_TLS || greeting->address.size);
    greeting_encode(greeting, &first);
    REQUIRE(!greeting_decode_header((struct slice){first.data, WIRE_HEADER_SIZE}, &size));
    REQUIRE(!greeting_decode((struct slice){first.data + WIRE_HEADER_SIZE, size}, greeting));
    greeting_encode(greeting, &second);
    check_same(&first, &second);
}

static void check_message(void)
{
    struct buffer first = {0}, second = {0};
    const struct packet *packet = &message.packet;

    for (uint32_t i = 0; message.kind == MESSAGE_PACKET && i < packet_part_count(packet); i++)
        REQUIRE(i < GPURING_MAX_PARTS && packet->part[i].used <= PACKET_MAX_CONTENT);
    message_encode(&message, &first);
    REQUIRE(!message_decode(buffer_slice(&first), &message));
    message_encode(&message, &second);
    check_same(&first, &second);
}

static void check_video(struct packet *packet)
{
    struct buffer head = {0}, first = {0}, second = {0};

    video_encode(packet, &head, &first);
    REQUIRE(!video_decode(&(struct cursor){.rest = buffer_slice(&first)}, packet));
    video_encode(packet, &head, &second);
    buffer_free(&head);
    check_same(&first, &second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = {data, size};
    struct greeting greeting = {0};
    uint32_t body_size;

    REQUIRE((opening_of(bytes) == OPENING_UNSEEN) == !size);
    if (!greeting_decode_header(bytes, &body_size)) {
        REQUIRE(body_size <= WIRE_MAX_SIZE && opening_of(bytes) == OPENING_PLAIN);
        bytes = (struct slice){data + WIRE_HEADER_SIZE, size - WIRE_HEADER_SIZE};
    }
    if (!greeting_decode(bytes, &greeting))
        check_greeting(&greeting);
    if (!message_decode(bytes, &message))
        check_message();
    for (struct cursor in = {.rest = bytes}; in.rest.size && !video_decode(&in, &message.packet);)
        check_video(&message.packet);
    return 0;
}
