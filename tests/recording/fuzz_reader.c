/* Any file gives the reader sound packets or a message, and a packet means the same when it is
 * encoded and decoded again. */
#include "../fuzz/fuzz.h"
#include "recording/recording_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#define LIMIT (1 << 20) /* in place of RECORDING_MAX_CHUNK, for speed */

static struct media_context context;
static struct recording_reader reader;
static struct packet again;

/* So that ASan checks both ends. */
static void touch(const volatile uint8_t *bytes, uint64_t size)
{
    if (size)
        (void)(bytes[0] + bytes[size - 1]);
}

static void check_part(const struct packet_part *part)
{
    uint64_t omitted = packet_omitted_size(part);

    REQUIRE(omitted <= part->used && part->used <= PACKET_MAX_CONTENT);
    REQUIRE(part->desc.content == GPURING_BYTES ||
            gpuring_desc_size(&part->desc) == (int64_t)part->used);
    touch(part->data, part->used - omitted);
    touch(part->omitted_data, omitted);
}

static void check_round_trip(struct packet *packet)
{
    struct buffer head = {0}, second_head = {0}, whole = {0};
    struct slice pieces[PACKET_MAX_PIECES];
    size_t count = packet_encode(packet, &head, pieces);

    for (size_t i = 0; i < count; i++)
        put_bytes(&whole, pieces[i]);
    REQUIRE(!packet_decode(buffer_slice(&whole), &again));
    REQUIRE(packet_encode(&again, &second_head, pieces) == count);
    REQUIRE(head.size == second_head.size && !memcmp(head.data, second_head.data, head.size));
    buffer_free(&head);
    buffer_free(&second_head);
    buffer_free(&whole);
}

static void check_packet(struct packet *packet)
{
    uint64_t omitted = 0;

    REQUIRE(packet->ring.name[0] && packet->parts <= GPURING_MAX_PARTS);
    touch(packet->metadata.data, packet->metadata.size);
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        check_part(&packet->part[i]);
        omitted += packet->part[i].omitted_count;
    }
    if (!omitted)
        check_round_trip(packet);
}

static enum media_result check_ring(void *user, const struct ring_shape *ring)
{
    (void)user;
    REQUIRE(ring->name[0] && memchr(ring->name, '\0', sizeof ring->name));
    return MEDIA_OK;
}

static enum media_result open_reader(int fd)
{
    reader = (struct recording_reader){
        .mcap = {.context = &context, .name = "input", .fd = fd, .limit = LIMIT}};
    context.message[0] = '\0';
    return mcap_reader_open(&reader.mcap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);

    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    if (open_reader(fd) == MEDIA_OK)
        REQUIRE(recording_survey(&reader, check_ring, NULL) == MEDIA_OK);
    recording_reader_close(&reader);

    enum media_result result = open_reader(fd);
    while (!result && !(result = recording_read(&reader)))
        check_packet(&reader.packet);
    REQUIRE(result == MEDIA_END || (result == MEDIA_ERROR && context.message[0]));
    recording_reader_close(&reader);
    close(fd);
    return 0;
}
