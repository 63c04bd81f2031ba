/* The end of a stream, a producer that starts again, and a ring that is replaced. */
#include "harness/harness.h"

TEST_EACH(each_ending_comes_once_after_the_last_frame, ANYWHERE, 4)
{
    create();
    expect_nothing(consumer(.role = _i, .group = _i == GPURING_WORKER ? "group" : NULL));
    for (int run = 0; run < 3; run++) {
        OK(try_producer());
        send_and_end(1);
        expect(me.consumer, run, 1);
        FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
        FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
    }
}

TEST(a_stream_of_no_frames_ends_too, ANYWHERE)
{
    struct peer *reader;

    create();
    reader = start(consumer_peer(), drain_all, 0);
    ck_assert(!finished(reader, MOMENT));
    leave(producer());
    finish(reader);
}

TEST(the_stream_ends_with_its_last_producer, ANYWHERE)
{
    struct gpuring_producer *first, *second;

    create();
    OK(try_consumer());
    first = producer(), second = producer();
    leave(first);
    expect_nothing(me.consumer);
    leave(second);
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
}

TEST(a_reserved_frame_puts_the_end_off, ANYWHERE)
{
    struct gpuring_frame *last;

    create();
    OK(try_consumer());
    last = reserve(producer());
    leave(me.producer);
    expect_nothing(me.consumer);
    publish(last);
    ck_assert_uint_eq(drain(me.consumer).received, 1);
}

TEST(every_worker_learns_of_the_end, ANYWHERE)
{
    struct gpuring_consumer *workers[2];

    create();
    for (int i = 0; i < 2; i++)
        workers[i] = consumer(.role = GPURING_WORKER, .group = "group");
    OK(try_producer());
    send_and_end(3);
    ck_assert_uint_eq(drain(workers[0]).received, 3);
    ck_assert_uint_eq(drain(workers[1]).received, 0);
}

TEST(an_ending_before_a_reader_joined_is_not_its_own, ANYWHERE)
{
    create();
    OK(try_producer());
    send_and_end(3);
    expect_nothing(consumer());
}

TEST(a_reader_that_lags_meets_an_ending_between_two_streams, ANYWHERE)
{
    create();
    OK(try_consumer());
    OK(try_producer());
    send_and_end(2);
    send_frames(producer(), 3);
    ck_assert_uint_eq(drain(me.consumer).received, 2);
    expect(me.consumer, 2, 3);
}

static ACTION(restart_with_width)
{
    struct gpuring_desc desc;

    kit();
    OK(gpuring_desc_image(&desc, GPURING_GRAY8, n, n, 0));
    create(.slot_size = n * n, .flags = GPURING_REPLACE);
    OK(gpuring_producer_wait_consumers(producer(), 1, PATIENCE));
    for (int i = 0; i < 15; i++) {
        reserve(me.producer)->desc = desc;
        publish(me.frame);
    }
    leave_all();
}

static void expect_width(uint32_t width, uint64_t first)
{
    for (int i = 0; i < 15; i++) {
        ck_assert_uint_eq(acquire(me.consumer)->sequence, first + i);
        ck_assert_uint_eq(me.frame->desc.image.width, width);
        release(me.frame);
    }
    settle();
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(readers_follow_a_producer_to_smaller_and_then_larger_frames, ANYWHERE)
{
    struct peer *camera = start(hire(), restart_with_width, 100);

    attach();
    OK(try_consumer());
    expect_width(100, 0);
    start(finish(camera), restart_with_width, 50);
    expect_width(50, 15);

    start(finish(camera), restart_with_width, 200);
    FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    leave_all();
    attach();
    OK(try_consumer());
    expect_width(200, 0);
}

static ACTION(reserve_until_replaced)
{
    FAILS(try_reserve(me.producer, PATIENCE), -ESTALE);
}

TEST(members_of_a_replaced_ring_are_told_and_keep_their_frames, ANYWHERE)
{
    struct gpuring_consumer *old_reader;
    struct gpuring_frame *held;
    struct peer *camera;
    struct gpuring *old;

    create(.slots = 2);
    old = me.ring;
    old_reader = consumer();
    camera = in(producer_peer(), send_n, 2);
    held = acquire(old_reader);
    expect(old_reader, 1, 1);
    start(in(camera, send_n, 1), reserve_until_replaced, 0);

    create(.slots = 5, .flags = GPURING_REPLACE);
    finish(camera);
    ck_assert_int_eq(drain(old_reader).ending, -ESTALE);
    FAILS(try_acquire(old_reader, 0), -ESTALE);
    send_frames(producer(), 10);
    release(held);

    attach();
    ck_assert_uint_eq(ring_memory().slots, 5);
    ck_assert_uint_eq(ring_status().replaced, 0);
    me.ring = old;
    ck_assert_uint_eq(ring_status().replaced, 1);
}

TEST(a_producer_that_leaves_a_replaced_ring_ends_no_stream, ANYWHERE)
{
    create();
    OK(try_consumer());
    OK(try_producer());
    create(.slots = 2, .flags = GPURING_REPLACE);
    leave(me.producer);
    FAILS(try_acquire(me.consumer, 0), -ESTALE);
}

TEST(a_replacement_that_fails_leaves_the_old_ring_alone, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    FAILS(try_create(.slot_size = UINT64_C(1) << 39, .flags = GPURING_REPLACE), -ENOMEM);
    attach();
    send_frames(producer(), 1);
    expect(me.consumer, 0, 1);
}
