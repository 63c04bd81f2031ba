/* Copying frames in and out, at odd sizes and with padded pitches. */
#include "harness/harness.h"

#define ROOM (1 << 20)
#define PADDING 0xee

static unsigned char source[ROOM], target[ROOM], wanted[ROOM];

static struct gpuring_desc image(uint32_t format, uint32_t width, uint32_t height, uint32_t align)
{
    struct gpuring_desc desc;

    OK(gpuring_desc_image(&desc, format, width, height, align));
    return desc;
}

/* Each row is a pattern of its own, between padding. Gives the size. */
static size_t draw(unsigned char *to, const struct gpuring_desc *desc, int padding)
{
    size_t size = OK(gpuring_desc_size(desc));

    memset(to, padding, size + 1);
    for (uint64_t index = 0; index < desc->image.planes; index++) {
        struct gpuring_plane plane = SIZED(gpuring_plane);

        OK(gpuring_image_plane(&desc->image, index, &plane));
        for (uint32_t row = 0; row < plane.rows; row++)
            kit_cpu_fill(to + desc->image.offset[index] + row * desc->image.pitch[index],
                         plane.row_size, (desc->image.width + (index << 20)) << 20 | row);
    }
    return size;
}

/* align is the pitch alignment at the source, in the slot and at the target. */
static void round_trip(uint32_t format, uint32_t width, uint32_t height, const uint32_t align[3])
{
    struct gpuring_desc from = image(format, width, height, align[0]);
    struct gpuring_desc to = image(format, width, height, align[2]);
    size_t size = draw(source, &from, 0x11);

    reserve(me.producer)->desc = image(format, width, height, align[1]);
    OK(gpuring_copy_in(me.frame, source, size, align[0] ? &from.image : NULL, stream(WRITING)));
    OK(gpuring_publish(me.frame, stream(WRITING)));

    size = draw(wanted, &to, PADDING);
    memset(target, PADDING, size + 1);
    OK(gpuring_copy_out(acquire(me.consumer), target, size, align[2] ? &to.image : NULL,
                        GPURING_NO_STREAM));
    OK(gpuring_release(me.frame, GPURING_NO_STREAM));
    ck_assert_msg(!memcmp(target, wanted, size + 1), "%s %ux%u, aligned to %u, %u and %u",
                  gpuring_format_name(format), width, height, align[0], align[1], align[2]);
}

static void join_as_both(void)
{
    create(.slot_size = ROOM, .slots = 2);
    OK(try_consumer());
    OK(try_producer());
}

TEST(odd_sizes_come_out_exact_and_padding_stays_behind, ANYWHERE)
{
    static const uint32_t aligns[][3] = {{0, 0, 0}, {0, 256, 0}, {64, 0, 0}, {4, 512, 96}};

    join_as_both();
    for (int i = 0; i < COUNT(aligns); i++) {
        round_trip(GPURING_GRAY8, 1, 1, aligns[i]);
        round_trip(GPURING_YUV420P, 1, 1, aligns[i]);
        round_trip(GPURING_YUV420P, 161, 91, aligns[i]);
        round_trip(GPURING_RGB24, 451, 300, aligns[i]);
        round_trip(GPURING_NV12, 722, 576, aligns[i]);
    }
}

TEST(every_format_survives_any_pitches, ANYWHERE)
{
    static const uint32_t choices[] = {0, 0, 2, 16, 64, 256};
    uint64_t seed = 3;

    join_as_both();
    for (int round = 0; round < SCALED(8, 2); round++)
        for (uint32_t format = 1; gpuring_format_name(format); format++) {
            uint32_t align[3], width = 1 + random_below(&seed, 200);

            for (int i = 0; i < COUNT(align); i++)
                align[i] = choices[random_below(&seed, COUNT(choices))];
            round_trip(format, width, 1 + random_below(&seed, 40), align);
        }
}

TEST(rows_land_where_the_description_says, ANYWHERE)
{
    struct gpuring_desc packed = image(GPURING_NV12, 33, 5, 0);
    struct gpuring_frame *frame;

    join_as_both();
    frame = reserve(me.producer);
    frame->desc = image(GPURING_NV12, 33, 5, 64);
    OK(gpuring_copy_in(frame, source, draw(source, &packed, 0), NULL, GPURING_NO_STREAM));
    frame->desc = (struct gpuring_desc){0};
    frame->used = 8 * 64;
    OK(gpuring_publish(frame, GPURING_NO_STREAM));

    OK(gpuring_copy_out(acquire(me.consumer), target, ROOM, NULL, GPURING_NO_STREAM));
    OK(gpuring_release(me.frame, GPURING_NO_STREAM));
    for (int row = 0; row < 5; row++)
        ck_assert_mem_eq(target + row * 64, source + row * 33, 33);
    for (int row = 0; row < 3; row++)
        ck_assert_mem_eq(target + (5 + row) * 64, source + 5 * 33 + row * 34, 34);
}

TEST_EACH(bytes_and_tensors_are_copied_through_buffers, ANYWHERE, 2)
{
    struct gpuring_frame *frame;
    struct gpuring *ring;
    void *from, *to;

    join_as_both();
    ring = me.ring;
    OK(gpuring_buffer_new(ring, memory_kind(), 1000, &from));
    OK(gpuring_buffer_new(ring, GPURING_MEMORY_HOST, 1000, &to));
    frame = reserve(me.producer);
    if (_i)
        OK(gpuring_desc_tensor(&frame->desc, GPURING_FLOAT, 16, 2, (int64_t[]){5, 100}));
    KIT(kit_delay(kit(), stream(WRITING), MOMENT));
    KIT(kit_fill(kit(), stream(WRITING), from, 1000, frame->source_time_ns = 5));
    OK(gpuring_copy_in(frame, from, 1000, NULL, stream(WRITING)));
    OK(gpuring_publish(frame, stream(WRITING)));

    ck_assert_uint_eq(acquire(me.consumer)->used, 1000);
    OK(gpuring_copy_out(me.frame, to, 1000, NULL, stream(READING)));
    release(me.frame);
    OK(gpuring_stream_sync(ring, stream(READING)));
    leave_all();
    ck_assert_uint_eq(kit_cpu_check(to, 1000, 5), 0);
    gpuring_buffer_free(ring, from);
    gpuring_buffer_free(ring, NULL);
    gpuring_buffer_free(ring, to);
    ck_assert_int_eq(files_left(), 0);
}

TEST(a_buffer_is_copied_in_stream_order_or_at_once, ANYWHERE)
{
    void *first, *second;

    create();
    OK(gpuring_buffer_new(me.ring, memory_kind(), 1001, &first));
    OK(gpuring_buffer_new(me.ring, memory_kind(), 1001, &second));
    KIT(kit_delay(kit(), stream(WRITING), MOMENT));
    KIT(kit_fill(kit(), stream(WRITING), first, 1001, 9));
    OK(gpuring_buffer_copy(me.ring, second, first, 1001, stream(WRITING)));
    OK(gpuring_stream_sync(me.ring, stream(WRITING)));
    OK(gpuring_buffer_copy(me.ring, target, second, 1001, GPURING_NO_STREAM));
    ck_assert_uint_eq(kit_cpu_check(target, 1001, 9), 0);
    gpuring_buffer_free(me.ring, first);
    gpuring_buffer_free(me.ring, second);
}

TEST(a_copy_that_does_not_fit_is_refused, ANYWHERE)
{
    struct gpuring_desc other = image(GPURING_GRAY8, 10, 11, 0);
    struct gpuring_desc padded = image(GPURING_GRAY8, 10, 10, 16);
    struct gpuring_frame *frame;

    create();
    OK(try_consumer());
    frame = reserve(producer());
    FAILS(gpuring_copy_in(frame, source, FRAME_SIZE + 1, NULL, NULL), -EINVAL, "20001", "20000");
    frame->desc = image(GPURING_GRAY8, 1000, 1000, 0);
    FAILS(gpuring_copy_in(frame, source, ROOM, NULL, NULL), -EINVAL, "1000000", "20000");
    frame->desc = image(GPURING_GRAY8, 10, 10, 0);
    FAILS(gpuring_copy_in(frame, source, 99, NULL, NULL), -EINVAL, "99", "100");
    FAILS(gpuring_copy_in(frame, source, 100, &padded.image, NULL), -EINVAL, "100");
    FAILS(gpuring_copy_in(frame, source, ROOM, &other.image, NULL), -EINVAL);
    publish(frame);

    frame = acquire(me.consumer);
    FAILS(gpuring_copy_out(frame, target, 99, NULL, NULL), -EINVAL, "99", "100");
    ck_assert_int_lt(gpuring_copy_in(frame, source, 100, NULL, NULL), 0);
    release(frame);
}
