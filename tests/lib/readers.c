/* Lossless, lossy and latest readers, and where they start. */
#include "harness/harness.h"

static const uint32_t never_slowing[] = {GPURING_LOSSY, GPURING_LATEST};

TEST(every_lossless_reader_gets_every_frame, ANYWHERE)
{
    long count = SCALED(500, 100);

    create(.slots = 3);
    OK(try_producer());
    for (int i = 0; i < 3; i++)
        start(consumer_peer(.spin_ns = (int64_t[]){0, GPURING_NO_SPIN, MS}[i]), drain_all, count);
    send_and_end(count);
}

TEST(a_producer_waits_for_the_slowest_lossless_reader, ANYWHERE)
{
    struct peer *slow;

    create(.slots = 3);
    slow = consumer_peer();
    OK(try_consumer());
    send_frames(producer(), 3);
    expect(me.consumer, 0, 3);
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    in(slow, expect_n, 1);
    send_frames(me.producer, 1);
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    start(slow, leave_ring, 0);
    send_frames(me.producer, 2);
}

TEST(a_lossy_reader_that_keeps_within_a_ring_loses_nothing, ANYWHERE)
{
    struct peer *camera;

    create(.slots = 6); /* one is kept for the newest finished frame */
    OK(try_consumer(.role = GPURING_LOSSY));
    camera = producer_peer();
    for (int lap = 0; lap < 5; lap++) {
        in(camera, send_n, 5);
        expect(me.consumer, 5 * lap, 5);
    }
}

TEST(a_lossy_reader_loses_the_oldest_frames, ANYWHERE)
{
    create(.slots = 5);
    OK(try_consumer(.role = GPURING_LOSSY));
    in(producer_peer(), send_n, 103);
    ck_assert_uint_eq(acquire(me.consumer)->sequence, 98);
    ck_assert_uint_eq(me.frame->skipped, 98);
    release(me.frame);
    expect(me.consumer, 99, 4);
    expect_nothing(me.consumer);
}

TEST(a_latest_reader_gets_the_newest_frame_once, ANYWHERE)
{
    create(.slots = 5);
    OK(try_consumer(.role = GPURING_LATEST));
    OK(try_producer());
    for (uint64_t burst = 1; burst < 20; burst += 3) {
        send_frames(me.producer, burst);
        settle();
        ck_assert_uint_eq(acquire(me.consumer)->sequence, me.sent - 1);
        ck_assert_uint_eq(me.frame->skipped, burst - 1);
        release(me.frame);
        FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
    }
}

TEST(a_producer_that_runs_ahead_leaves_the_newest_finished_frame, NEEDS_CUDA)
{
    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LATEST));
    send_frames(producer(), 1);
    settle();
    stall(WRITING);
    send_frames(me.producer, 3);
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    expect(me.consumer, 0, 1);
    expect_nothing(me.consumer);
    unstall(WRITING);
    settle();
    expect(me.consumer, 3, 1);
}

TEST(slow_readers_hold_nobody_up, ANYWHERE)
{
    struct peer *fast, *slow[2][2];
    long count = SCALED(500, 100);

    create(.slots = 6);
    OK(try_producer());
    fast = start(consumer_peer(), drain_all, 1 + count);
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 2; k++)
            slow[i][k] = consumer_peer(.role = never_slowing[i], .max_holds = 1);
    /* Of each kind, one reader never releases and the other is stopped. */
    send_frames(me.producer, 1);
    for (int i = 0; i < 2; i++) {
        in(slow[i][0], hold_n, 1);
        stop_peer(slow[i][1]);
    }

    send_and_end(count);
    finish(fast);
    for (int i = 0; i < 2; i++) {
        continue_peer(slow[i][1]);
        in(slow[i][1], drain_all, 0);
        in(slow[i][0], release_it, 0);
    }
}

TEST_EACH(a_reader_whose_stream_is_stuck_holds_nobody_up, NEEDS_CUDA, COUNT(never_slowing))
{
    create(.slots = 4);
    OK(try_consumer(.role = never_slowing[_i]));
    OK(try_producer());
    stall(READING);
    /* It releases all that it gets, but its stream is still using those slots. */
    for (int i = 0; i < 20; i++) {
        send_frames(me.producer, 1);
        KIT(kit_stream_sync(kit(), stream(WRITING)));
        if (try_acquire(me.consumer, 0) == 0)
            release(me.frame);
    }
    ck_assert_uint_eq(consumer_info(me.consumer).received, 2);
    unstall(READING);
    release(acquire(me.consumer));
}

TEST_EACH(the_counts_add_up_behind_a_producer_at_full_speed, ANYWHERE, COUNT(never_slowing))
{
    long count = SCALED(5000, 1000);
    struct tally tally;

    create(.slots = 4);
    OK(try_consumer(.role = never_slowing[_i]));
    start(producer_peer(), send_and_end, count);
    tally = drain(me.consumer);
    ck_assert_uint_gt(tally.received, 0);
    ck_assert_uint_eq(tally.received + tally.skipped, count);
    ck_assert_uint_eq(tally.lost, 0);
}

TEST_EACH(a_late_reader_starts_at_the_next_frame_or_the_newest, ANYWHERE, 4)
{
    const char *group = _i == GPURING_WORKER ? "group" : NULL;
    struct gpuring_consumer *reader;

    create();
    send_frames(producer(), 13);
    settle();
    reader = consumer(.role = _i, .group = group, .flags = GPURING_START_NEWEST);
    ck_assert_uint_eq(consumer_info(reader).first, 12);
    expect(reader, 12, 1);

    reader = consumer(.role = _i, .group = group ? "another" : NULL);
    ck_assert_uint_eq(consumer_info(reader).first, 13);
    expect_nothing(reader);
    send_frames(me.producer, 1);
    expect(reader, 13, 1);
}

TEST(the_newest_frame_is_kept_for_a_lossless_reader_that_starts_at_it, ANYWHERE)
{
    struct gpuring_frame *held;

    create(.slots = 1);
    OK(try_consumer());
    send_frames(producer(), 1);
    held = acquire(me.consumer);
    FAILS(try_reserve(me.producer, 0), -ETIMEDOUT); /* it now has its eye on that slot */
    OK(try_consumer(.flags = GPURING_START_NEWEST));
    release(held);
    settle();
    FAILS(try_reserve(me.producer, 0), -ETIMEDOUT);
    expect(me.consumer, 0, 1);
    send_frames(me.producer, 1);
}

TEST_EACH(starting_at_the_oldest_answers_for_the_whole_ring, ANYWHERE, 2)
{
    create(.slots = 4);
    send_frames(producer(), 10);
    leave(me.producer);
    OK(try_consumer(.role = _i ? GPURING_LOSSY : GPURING_LOSSLESS, .flags = GPURING_START_OLDEST));
    ck_assert_uint_eq(acquire(me.consumer)->skipped, 6);
    release(me.frame);
    expect(me.consumer, 7, 3);
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
    FAILS(try_consumer(.role = GPURING_LATEST, .flags = GPURING_START_OLDEST), -EINVAL);
    FAILS(try_consumer(.flags = GPURING_START_OLDEST | GPURING_START_NEWEST), -EINVAL);
}

TEST(starting_at_the_newest_of_no_frames_waits_for_the_first, ANYWHERE)
{
    create();
    expect_nothing(consumer(.flags = GPURING_START_NEWEST));
    send_frames(producer(), 2);
    expect(me.consumer, 0, 2);
}

TEST(joining_at_the_newest_under_a_running_producer_loses_nothing, ANYWHERE)
{
    struct peer *camera;

    create(.slots = 2);
    camera = start(producer_peer(), send_forever, 0);
    for (int i = 0; i < SCALED(200, 20); i++) {
        uint64_t first = acquire(consumer(.flags = GPURING_START_NEWEST))->sequence;

        release(me.frame);
        expect(me.consumer, first + 1, 3);
        leave(me.consumer);
    }
    kill_peer(camera);
}
