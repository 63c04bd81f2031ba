/* The packets that are kept beside a ring. */
#include <gpuring_packets.h>
#include <grp.h>
#include <sys/stat.h>

#include "harness/harness.h"

#define MIB (1 << 20)
#define KEY_PERIOD 30
#define OWNER 61001
#define GUEST 61002
#define STRANGER 61003
#define GROUP 61010

static struct gpuring_packet_writer *writer;
static struct gpuring_packet_reader *reader;
static struct gpuring_packet packet;
static uint64_t written;
static uint8_t bytes[MIB];

#define try_writer(...)                                                                            \
    gpuring_packet_writer_new(me.ring, &SIZED(gpuring_packet_writer_options, __VA_ARGS__), &writer)

/* Each packet is filled with its number. */
static int try_write(uint64_t size)
{
    uint64_t number = written++;

    memset(bytes, (int)(number % 251), size);
    return gpuring_write_packet(
        writer, &SIZED(gpuring_packet, .codec = GPURING_CODEC_H264, .data = bytes, .size = size,
                       .flags = number % KEY_PERIOD ? 0 : GPURING_PACKET_KEY,
                       .source_number = number, .image.width = (uint32_t)number + 1));
}

static void write_packets(int count, uint64_t size)
{
    while (count-- > 0)
        OK(try_write(size));
}

static int try_read(int64_t timeout_ns)
{
    packet.struct_size = sizeof packet;
    int error = gpuring_read_packet(reader, timeout_ns, &packet);
    const uint8_t *data = packet.data;

    if (!error && packet.size &&
        (*data != packet.source_number % 251 || memcmp(data, data + 1, packet.size - 1) != 0 ||
         packet.image.width != packet.source_number / KEY_PERIOD * KEY_PERIOD + 1))
        ck_abort_msg("packet %d is torn", (int)packet.source_number);
    return error;
}

static void expect_packet(uint64_t number, uint64_t skipped)
{
    OK(try_read(PATIENCE));
    ck_assert_uint_eq(packet.source_number, number);
    ck_assert_uint_eq(packet.skipped, skipped);
}

static ACTION(finish_up)
{
    gpuring_packet_reader_free(reader);
    gpuring_packet_writer_free(writer);
    reader = NULL;
    writer = NULL;
    written = 0;
}

static ACTION(keep_n)
{
    attach();
    OK(try_writer(.max_size = MIB));
    write_packets((int)n, 1000);
}

TEST(readers_start_and_resume_at_a_key_packet, ANYWHERE)
{
    create();
    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    FAILS(try_read(0), -ENOENT, "nobody keeps packets");
    OK(try_writer(.max_size = MIB));
    FAILS(try_read(MS), -ETIMEDOUT, "packet");
    write_packets(40, 10000);
    expect_packet(0, 0);
    expect_packet(1, 0);

    write_packets(160, 10000); /* of which a hundred fit */
    expect_packet(120, 118);
    FAILS(try_write(MIB), -ENOSPC, "no room");
    write_packets(20, 100);
    for (int number = 121; number < 200; number++)
        expect_packet(number, 0);
    expect_packet(210, 10);

    gpuring_packet_reader_free(reader);
    OK(gpuring_packet_reader_new(me.ring, GPURING_START_NEWEST, &reader));
    expect_packet(210, 0);
    ck_assert_int_eq(OK(try_count_rings()), 1);
    finish_up(0);
}

TEST(a_reader_outlives_a_killed_writer_and_moves_to_the_next, ANYWHERE)
{
    create();
    struct peer *first = in(spawn(), keep_n, 3);

    FAILS(try_writer(), -EBUSY, RING);
    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    expect_packet(0, 0);
    kill_peer(first);
    expect_packet(1, 0);
    expect_packet(2, 0);
    EVENTUALLY(try_read(MS) == -ENOENT);

    OK(try_writer());
    write_packets(1, 1);
    expect_packet(0, 0);
    ck_assert(packet.flags & GPURING_PACKET_FIRST);
    finish_up(0);
}

TEST(a_reader_that_is_behind_goes_straight_from_a_killed_writer_to_the_next, ANYWHERE)
{
    create();
    struct peer *first = in(spawn(), keep_n, 3);

    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    expect_packet(0, 0);
    kill_peer(first);
    OK(try_writer());
    write_packets(1, 1);
    usleep(150000); /* so that the reader looks at its writer before it reaches the end */
    expect_packet(1, 0);
    expect_packet(2, 0);
    OK(try_read(0));
    ck_assert(packet.flags & GPURING_PACKET_FIRST);
    finish_up(0);
}

TEST(the_last_to_leave_a_ring_clears_up_after_its_killed_writer, ANYWHERE)
{
    create();
    kill_peer(in(spawn(), keep_n, 1));
    leave_all();
    ck_assert_int_eq(files_left(), 0);
}

static ACTION(read_one)
{
    attach();
    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    expect_packet(0, 0);
    leave_all();
}

TEST(a_stopped_reader_holds_up_no_writer_old_or_new, ANYWHERE)
{
    create();
    for (int i = 0; i < 2; i++) {
        OK(try_writer(.max_size = MIB));
        write_packets(1, 1);
        struct peer *peer = in(spawn(), read_one, 0);
        stop_peer(peer);
        write_packets(100, MIB / 10);
        finish_up(0);
    }
    kill_all();
}

TEST(packets_belong_to_one_ring_and_not_to_its_name, ANYWHERE)
{
    create(.slots = 4);
    OK(try_writer());
    write_packets(1, 1);
    create(.slots = 5, .flags = GPURING_REPLACE);
    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    FAILS(try_read(0), -ENOENT, "nobody");
    finish_up(0);
}

static ACTION(flood)
{
    uint64_t random = 1;

    keep_n(0);
    for (;;)
        OK(try_write(random_below(&random, 60000)));
}

TEST(a_reader_that_is_lapped_gets_no_torn_packet, ANYWHERE)
{
    create();
    struct peer *flooder = start(spawn(), flood, 0);

    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    OK(try_read(PATIENCE));
    for (int laps = 0, count = 0; laps < 20; count++) {
        uint64_t last = packet.source_number;

        if (count % 8 == 7)
            nap(MS / 10);
        OK(try_read(PATIENCE));
        ck_assert_uint_eq(packet.source_number, last + 1 + packet.skipped);
        ck_assert(!packet.skipped || packet.flags & GPURING_PACKET_KEY);
        laps += packet.skipped > 0;
    }
    kill_peer(flooder);
    finish_up(0);
    ck_assert_int_eq(OK(try_count_rings()), 1);
}

static uint64_t memory_taken(void)
{
    struct stat status;

    for (int fd = 0; fd < 1024; fd++) {
        if (fstat(fd, &status) == 0 && status.st_size > GPURING_DEFAULT_HISTORY_SIZE)
            return (uint64_t)status.st_blocks * 512;
    }
    ck_abort_msg("the packets' memory has no descriptor");
}

static uint64_t bytes_kept(void)
{
    uint64_t sum = 0;

    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    while (try_read(0) == 0)
        sum += packet.size + 128 + (packet.flags & GPURING_PACKET_KEY ? 192 : 0);
    gpuring_packet_reader_free(reader);
    reader = NULL;
    return sum;
}

/* An hour at 30 frames a second, sped up, with busy scenes and still ones. */
TEST(memory_follows_the_packets_for_an_hour, ANYWHERE)
{
    uint64_t random = 1;

    create();
    OK(try_writer(.keep_ns = 5 * MS));
    for (int minute = 0; minute < 60; minute++) {
        uint32_t usual = minute % 3 == 0 ? 20000 : minute % 3 == 1 ? 100 : 3000;

        for (int i = 0; i < 60 * KEY_PERIOD; i++) {
            if (try_write(random_below(&random, i % KEY_PERIOD ? usual : 30 * usual)))
                ck_abort_msg("%s", gpuring_error());
        }
        ck_assert_uint_le(memory_taken(), bytes_kept() * 3 / 2 + MIB);
    }
    nap(10 * MS);
    write_packets(1, 10);
    nap(10 * MS);
    write_packets(1, 10);
    ck_assert_uint_le(memory_taken(), MIB / 2);
    finish_up(0);
}

static ACTION(become)
{
    SYS(setgroups(n != STRANGER, &(gid_t){GROUP}));
    SYS(setresgid(n, n, n));
    SYS(setresuid(n, n, n));
}

static ACTION(keep_for_group)
{
    create_host_ring(n);
    OK(try_writer());
    write_packets(1, 1);
}

static ACTION(read_if_let_in)
{
    ck_assert_int_eq(access(text("%s/gpuring-packets." RING, ring_directory()), X_OK) == 0, n);
    if (!n)
        return;
    attach();
    OK(gpuring_packet_reader_new(me.ring, 0, &reader));
    expect_packet(0, 0);
    finish_up(0);
}

TEST_EACH(packets_are_as_private_as_their_ring, NEEDS_ROOT, 2)
{
    SYS(chmod(ring_directory(), 01777));
    struct peer *owner = in(in(spawn(), become, OWNER), keep_for_group, _i ? GROUP : 0);

    in(in(spawn(), become, GUEST), read_if_let_in, _i);
    in(in(spawn(), become, STRANGER), read_if_let_in, false);
    in(owner, finish_up, 0);
}

TEST(bad_packets_and_options_are_refused, ANYWHERE)
{
    create();
    FAILS(try_writer(.max_size = 1000), -EINVAL, "1 MiB");
    FAILS(try_writer(.keep_ns = -1), -EINVAL, "negative");
    FAILS(gpuring_packet_reader_new(me.ring, GPURING_FOLLOW, &reader), -EINVAL, "flag");
    OK(try_writer());
    FAILS(gpuring_write_packet(writer, &SIZED(gpuring_packet, .codec = 99)), -EINVAL, "codec");
    FAILS(gpuring_write_packet(writer,
                               &SIZED(gpuring_packet, .codec = GPURING_CODEC_HEVC, .size = 1)),
          -EINVAL, "data");
    finish_up(0);
}
