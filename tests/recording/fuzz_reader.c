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

static enum media_result check_packet(void *user)
{
    struct packet *packet = user;
    uint64_t omitted = 0;

    REQUIRE(packet->ring.name[0] && packet->parts <= GPURING_MAX_PARTS);
    REQUIRE(packet->kind != PACKET_VIDEO || (!packet->parts && !packet->part->omitted_count));
    touch(packet->metadata.data, packet->metadata.size);
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        check_part(&packet->part[i]);
        omitted += packet->part[i].omitted_count;
    }
    if (!omitted)
        check_round_trip(packet);
    return MEDIA_OK;
}

static enum media_result check_ring(void *user, const struct ring_shape *ring)
{
    (void)user;
    REQUIRE(ring->name[0] && memchr(ring->name, '\0', sizeof ring->name));
    return MEDIA_OK;
}

static enum media_result check_cut(void *user, const char *path)
{
    (void)user;
    REQUIRE(path[0]);
    return MEDIA_OK;
}

/* FFmpeg's decoders are fuzzed by their own project. */
const struct ffmpeg_module *ffmpeg_module_load(struct ffmpeg_problem *problem)
{
    *problem = (struct ffmpeg_problem){"there is no decoder"};
    return NULL;
}

static void check_file(int fd, struct moment start)
{
    static const struct recording_visitor visitor = {check_ring, check_packet, check_cut};
    struct text path = text_format("/proc/self/fd/%d", fd);

    reader = (struct recording_reader){.context = &context,
                                       .start = start,
                                       .limit = LIMIT,
                                       .visitor = &visitor,
                                       .user = &reader.packet};
    context.message[0] = '\0';

    enum media_result result = recording_open(&reader, (char *[]){path.chars, NULL});
    if (!result)
        result = recording_read(&reader);
    REQUIRE(result == MEDIA_OK || (result == MEDIA_ERROR && context.message[0]));
    recording_close(&reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", 0);

    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    check_file(fd, (struct moment){0});
    check_file(fd, (struct moment){MOMENT_OFFSET, 2 * MILLISECOND});
    close(fd);
    return 0;
}
