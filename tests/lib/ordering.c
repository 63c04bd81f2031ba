/* Publishing and releasing are ordered after the work on their streams, and never wait for it. */
#include "harness/harness.h"

#define SLOW (100 * MS)

static ACTION(publish_at_once)
{
    for (int i = 0; i < 3; i++) {
        struct gpuring_frame *frame = reserve(me.producer);

        KIT(kit_delay(kit(), stream(WRITING), SLOW));
        fill(frame, WRITING);
        OK(gpuring_publish(frame, stream(WRITING)));
    }
}

TEST(a_frame_published_too_soon_is_exact, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    start(producer_peer(), publish_at_once, 0);
    expect(me.consumer, 0, 3);
}

static ACTION(publish_without_a_stream)
{
    stall(WRITING);
    fill(reserve(me.producer), WRITING);
    OK(gpuring_publish(me.frame, GPURING_NO_STREAM));
}

TEST(control_it_is_torn_without_the_ordering, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    in(producer_peer(), publish_without_a_stream, 0);
    release(acquire(me.consumer));
    ck_assert_uint_gt(wrong_bytes(), 0);
}

TEST(a_frame_released_too_soon_is_exact, NEEDS_CUDA)
{
    create(.slots = 2);
    OK(try_consumer());
    start(producer_peer(), send_n, 6);
    for (int i = 0; i < 4; i++) {
        acquire(me.consumer);
        KIT(kit_delay(kit(), stream(READING), SLOW));
        release(me.frame);
    }
    expect(me.consumer, 4, 2);
}

TEST(control_it_is_overwritten_without_the_ordering, NEEDS_CUDA)
{
    create(.slots = 1);
    OK(try_consumer());
    start(producer_peer(), send_n, 2);
    stall(READING);
    check(acquire(me.consumer));
    OK(gpuring_release(me.frame, GPURING_NO_STREAM));
    OK(gpuring_release(acquire(me.consumer), GPURING_NO_STREAM));
    unstall(READING);
    ck_assert_uint_gt(wrong_bytes(), 0);
}

TEST(publish_and_release_return_before_their_streams_run, NEEDS_CUDA)
{
    create(.slots = 1);
    OK(try_consumer());
    OK(try_producer());
    stall(WRITING);
    send_frames(me.producer, 1);
    expect_nothing(me.consumer);
    unstall(WRITING);

    stall(READING);
    release(acquire(me.consumer));
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    unstall(READING);
    send_frames(me.producer, 1);
}

TEST(the_frame_path_never_copies_maps_allocates_or_synchronises, NEEDS_TEST_DRIVER)
{
    static const char *const forbidden[] = {
        "cuMemcpyAsync", "cuMemcpy2DAsync_v2",  "cuMemMap",         "cuMemAlloc_v2",
        "cuEventCreate", "cuStreamSynchronize", "cuCtxSynchronize", "cuMemHostRegister_v2"};

    create(.slots = 2);
    OK(try_consumer());
    OK(try_producer());
    for (int i = 0; i < COUNT(forbidden); i++) {
        driver_symbol(forbidden[i]);
        HOOK(test_driver_fail)(forbidden[i]);
        for (int frame = 0; frame < 5; frame++) {
            send_frames(me.producer, 1);
            release(acquire(me.consumer));
        }
        ck_assert_ptr_null(HOOK(test_driver_failed_call)());
    }
    HOOK(test_driver_fail)(NULL);
}

TEST(a_cancelled_slot_waits_for_its_stream, NEEDS_CUDA)
{
    create(.slots = 1);
    reserve(producer());
    stall(SPARE);
    fill(me.frame, SPARE);
    OK(gpuring_cancel(me.frame, stream(SPARE)));
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    unstall(SPARE);
    send_frames(me.producer, 1);
}

TEST(an_unread_frame_keeps_its_slot_until_it_is_written, NEEDS_CUDA)
{
    create(.slots = 2);
    reserve(producer());
    stall(SPARE);
    fill(me.frame, SPARE);
    OK(gpuring_publish(me.frame, stream(SPARE)));
    for (int i = 0; i < 10; i++) {
        ck_assert_uint_eq(reserve(me.producer)->slot, 1);
        publish(me.frame);
    }
}

TEST(streams_finish_in_any_order, NEEDS_CUDA)
{
    struct gpuring_consumer *lossless, *latest;

    create();
    lossless = consumer();
    latest = consumer(.role = GPURING_LATEST);
    reserve(producer());
    stall(SPARE);
    fill(me.frame, SPARE);
    OK(gpuring_publish(me.frame, stream(SPARE)));
    send_frames(me.producer, 1);

    expect(latest, 1, 1);
    expect_nothing(lossless);
    unstall(SPARE);
    expect(lossless, 0, 2);
    expect_nothing(latest);
}

TEST(a_release_that_finishes_first_frees_only_its_own_slot, NEEDS_CUDA)
{
    create(.slots = 2);
    OK(try_consumer());
    send_frames(producer(), 2);
    stall(SPARE);
    OK(gpuring_release(acquire(me.consumer), stream(SPARE)));
    for (int i = 1; i < 5; i++) {
        expect(me.consumer, i, 1);
        ck_assert_uint_eq(reserve(me.producer)->slot, 1);
        publish(me.frame);
    }
}

TEST(the_null_stream_is_the_default_stream, NEEDS_CUDA)
{
    struct gpuring_frame *frame;

    create();
    OK(try_consumer());
    frame = reserve(producer());
    KIT(kit_delay(kit(), NULL, SLOW));
    KIT(kit_fill(kit(), NULL, frame->data, frame->used, frame->source_time_ns = 1));
    OK(gpuring_publish(frame, NULL));
    expect(me.consumer, 0, 1);
}

TEST(one_stream_is_ordered_after_another, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    reserve(producer());
    stall(SPARE);
    fill(me.frame, SPARE);
    OK(gpuring_stream_order(me.ring, stream(SPARE), stream(WRITING)));
    OK(gpuring_publish(me.frame, stream(WRITING)));
    expect_nothing(me.consumer);
    unstall(SPARE);
    OK(gpuring_stream_sync(me.ring, stream(WRITING)));
    OK(try_acquire(me.consumer, 0));
    release(me.frame);
}

TEST(all_streams_means_every_stream_of_the_context, NEEDS_CUDA)
{
    create(.slots = 1);
    OK(try_consumer());
    reserve(producer());
    stall(SPARE);
    fill(me.frame, SPARE);
    OK(gpuring_publish(me.frame, GPURING_ALL_STREAMS));
    expect_nothing(me.consumer);
    unstall(SPARE);

    acquire(me.consumer);
    stall(READING);
    check(me.frame);
    OK(gpuring_release(me.frame, GPURING_ALL_STREAMS));
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    unstall(READING);
    send_frames(me.producer, 1);
}

TEST(leaving_waits_for_queued_work, NEEDS_CUDA)
{
    struct peer *camera;

    create();
    OK(try_consumer());
    camera = in(producer_peer(), publish_at_once, 0);
    kill_peer(in(camera, leave_ring, 0));
    expect(me.consumer, 0, 3);
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(synchronising_is_an_explicit_option, NEEDS_CUDA)
{
    create(.flags = GPURING_SYNC_STREAMS, .slots = 1);
    OK(try_consumer());
    reserve(producer());
    KIT(kit_delay(kit(), stream(WRITING), SLOW));
    publish(me.frame);
    KIT(kit_stream_query(kit(), stream(WRITING)));

    OK(try_acquire(me.consumer, 0));
    KIT(kit_delay(kit(), stream(READING), SLOW));
    release(me.frame);
    KIT(kit_stream_query(kit(), stream(READING)));

    start(producer_peer(), publish_at_once, 0); /* which does not synchronise */
    expect(me.consumer, 1, 3);
}
