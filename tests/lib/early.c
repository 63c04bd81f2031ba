/* Early acquire: the consumer's stream waits for the frame, and its thread does not. */
#include "harness/harness.h"

static const uint32_t roles[] = {GPURING_LOSSLESS, GPURING_LOSSY, GPURING_WORKER};

static struct gpuring_consumer *early(uint32_t role)
{
    return consumer(.role = role, .flags = GPURING_EARLY,
                    .group = role == GPURING_WORKER ? "group" : NULL);
}

TEST(an_early_reader_gets_every_frame, ANYWHERE)
{
    long count = SCALED(1000, 200);

    create(.slots = 3);
    early(GPURING_LOSSLESS);
    start(producer_peer(), send_and_end, count);
    ck_assert_uint_eq(drain(me.consumer).received, count);
    OK(gpuring_consumer_verify(me.consumer, count - 1));
}

TEST_EACH(the_stream_waits_for_a_frame_acquired_early, NEEDS_CUDA, COUNT(roles))
{
    struct peer *camera;

    create();
    early(roles[_i]);
    camera = in(in(producer_peer(), stall_stream, WRITING), send_n, 2);
    release(acquire(me.consumer));
    acquire(me.consumer);
    nap(MOMENT);
    ck_assert_int_eq(kit_stream_query(kit(), stream(READING)), -EINPROGRESS);
    FAILS(gpuring_consumer_verify(me.consumer, 0), -EINPROGRESS);
    FAILS(gpuring_consumer_verify(me.consumer, 1), -EINPROGRESS);

    in(camera, unstall_stream, WRITING);
    release(me.frame);
    settle();
    OK(gpuring_consumer_verify(me.consumer, 0));
    OK(gpuring_consumer_verify(me.consumer, 1));
}

TEST(a_stream_never_waits_for_a_frame_that_is_only_reserved, NEEDS_CUDA)
{
    struct gpuring_frame *frame;

    create();
    early(GPURING_LOSSLESS);
    frame = reserve(producer());
    expect_nothing(me.consumer);
    KIT(kit_stream_query(kit(), stream(READING)));
    publish(frame);
}

TEST(without_a_stream_an_early_reader_waits_like_any_other, NEEDS_CUDA)
{
    create();
    early(GPURING_LOSSLESS);
    OK(try_producer());
    stall(WRITING);
    send_frames(me.producer, 1);
    FAILS(gpuring_acquire(me.consumer, GPURING_NO_STREAM, MOMENT, &me.frame), -ETIMEDOUT);
    unstall(WRITING);
    OK(gpuring_acquire(me.consumer, GPURING_NO_STREAM, PATIENCE, &me.frame));
    release(me.frame);
}

TEST(an_early_reader_waits_for_the_last_stage, NEEDS_CUDA)
{
    struct peer *editor;

    create(.stages = 1);
    early(GPURING_LOSSLESS);
    editor = in(consumer_peer(.role = GPURING_STAGE), stall_stream, WRITING);
    OK(try_producer());
    send_and_end(1);
    expect_nothing(me.consumer);
    in(editor, drain_all, 1);
    release(acquire(me.consumer));
    FAILS(gpuring_consumer_verify(me.consumer, 0), -EINPROGRESS);
    in(editor, unstall_stream, WRITING);
}

TEST(killing_the_producer_frees_a_parked_stream, NEEDS_CUDA)
{
    struct gpuring_frame *held;
    struct peer *camera;

    create(.slots = 3);
    early(GPURING_LOSSLESS);
    camera = in(producer_peer(), send_n, 1);
    expect(me.consumer, 0, 1);
    in(in(camera, stall_stream, WRITING), send_n, 2);
    release(acquire(me.consumer));
    check(held = acquire(me.consumer));
    kill_peer(camera);

    /* This thread now blocks in the driver, so the library must free the stream from another. */
    ck_assert_uint_gt(wrong_bytes(), 0);
    OK(gpuring_consumer_verify(me.consumer, 0));
    FAILS(gpuring_consumer_verify(me.consumer, 1), -EOWNERDEAD);
    FAILS(gpuring_consumer_verify(me.consumer, 2), -EOWNERDEAD);
    OK(gpuring_release(held, stream(READING)));
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);

    OK(try_producer());
    for (int i = 3; i < 30; i++) {
        send_frames(me.producer, 1);
        expect(me.consumer, i, 1);
        OK(gpuring_consumer_verify(me.consumer, i));
    }
    FAILS(gpuring_consumer_verify(me.consumer, 1), -EOWNERDEAD);
}

TEST(a_later_crash_never_makes_a_lost_frame_look_finished, NEEDS_CUDA)
{
    int result;

    create(.slots = 8, .slot_size = 64);
    early(GPURING_LOSSY);
    OK(try_producer());
    for (int crash = 0; crash < 2; crash++) {
        kill_peer(in(in(producer_peer(), stall_stream, WRITING), send_n, 1));
        send_frames(me.producer, 1023);
        EVENTUALLY(members() == 2);
    }
    FAILS(gpuring_consumer_verify(me.consumer, 1024), -EOWNERDEAD);
    result = gpuring_consumer_verify(me.consumer, 0);
    ck_assert(result == -EOWNERDEAD || result == -ENODATA);
}

TEST(a_reader_killed_while_parked_gives_its_slots_back, NEEDS_CUDA)
{
    struct peer *victim;

    create(.slots = 2);
    victim = consumer_peer(.flags = GPURING_EARLY);
    OK(try_producer());
    stall(WRITING);
    send_frames(me.producer, 2);
    kill_peer(in(victim, hold_n, 2));
    unstall(WRITING);
    send_frames(me.producer, 10);
    EVENTUALLY(members() == 1);
}

TEST(latest_readers_and_stages_cannot_be_early, ANYWHERE)
{
    create(.stages = 1);
    FAILS(try_consumer(.role = GPURING_LATEST, .flags = GPURING_EARLY), -EINVAL, "EARLY");
    FAILS(try_consumer(.role = GPURING_STAGE, .flags = GPURING_EARLY), -EINVAL, "EARLY");
}

TEST(a_frame_that_was_never_published_is_not_verified, ANYWHERE)
{
    create();
    ck_assert_int_lt(gpuring_consumer_verify(early(GPURING_LOSSLESS), 0), 0);
    ck_assert_int_lt(gpuring_consumer_verify(me.consumer, UINT64_MAX), 0);
}

static ACTION(publish_an_image)
{
    OK(gpuring_desc_image(&reserve(me.producer)->desc, GPURING_NV12, 30, 30, 64));
    publish(me.frame);
}

static ACTION(unstall_in_a_while)
{
    nap(10 * MOMENT);
    unstall(WRITING);
}

TEST(a_copy_that_fails_half_way_writes_nothing_after_it_returns, NEEDS_TEST_DRIVER)
{
    static const char zeros[FRAME_SIZE];
    struct peer *camera;
    void *target;

    create();
    early(GPURING_LOSSLESS);
    OK(gpuring_buffer_new(me.ring, GPURING_MEMORY_HOST, FRAME_SIZE, &target));
    camera = in(in(producer_peer(), stall_stream, WRITING), publish_an_image, 0);
    acquire(me.consumer);
    start(camera, unstall_in_a_while, 0);
    HOOK(test_driver_fail)("cuMemcpy2DAsync_v2:2");
    FAILS(gpuring_copy_out(me.frame, target, FRAME_SIZE, NULL, GPURING_NO_STREAM), -EIO);
    memset(target, 0, FRAME_SIZE);
    finish(camera);
    OK(gpuring_stream_sync(me.ring, GPURING_ALL_STREAMS));
    ck_assert_msg(!memcmp(target, zeros, FRAME_SIZE), "the copy went on after its call");
    OK(gpuring_release(me.frame, NULL));
    gpuring_buffer_free(me.ring, target);
}

TEST_EACH(a_frame_that_the_stream_cannot_wait_for_is_skipped, NEEDS_TEST_DRIVER, 2)
{
    struct peer *camera;

    create();
    early(GPURING_LOSSLESS);
    if (_i)
        OK(gpuring_consumer_fd(me.consumer));
    camera = in(in(producer_peer(), stall_stream, WRITING), send_n, 2);
    HOOK(test_driver_fail)("cuStreamWaitValue64_v2");
    FAILS(try_acquire(me.consumer, PATIENCE), -EINVAL, "cuStreamWaitValue64");
    in(camera, unstall_stream, WRITING);
    ck_assert_uint_eq(acquire(me.consumer)->sequence, 1);
    ck_assert_uint_eq(me.frame->skipped, 1);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 1);
    release(me.frame);
}
