/* Stages, which change frames in place before anyone else reads them. */
#include "harness/harness.h"

#define stage(number) consumer(.role = GPURING_STAGE, .stage = (number))

TEST(frames_pass_through_stages_in_order_whatever_the_order_of_starting, ANYWHERE)
{
    long count = SCALED(300, 60);
    struct peer *camera;

    create(.slots = 4, .stages = 2);
    OK(try_consumer());
    camera = in(producer_peer(), send_n, 4);
    start(consumer_peer(.role = GPURING_STAGE, .stage = 1), drain_all, count);
    expect_nothing(me.consumer);
    start(consumer_peer(.role = GPURING_STAGE, .stage = 0), drain_all, count);
    start(camera, send_and_end, count - 4);
    ck_assert_uint_eq(drain(me.consumer).received, count);
}

TEST(fifteen_stages_work, ANYWHERE)
{
    struct gpuring_consumer *stages[15];

    create(.slots = 2, .stages = 15);
    FAILS(try_consumer(.role = GPURING_STAGE, .stage = 15), -EINVAL, "15");
    for (int i = 0; i < COUNT(stages); i++)
        stages[i] = stage(i);
    OK(try_consumer());
    OK(try_producer());
    for (int frame = 0; frame < 5; frame++) {
        send_frames(me.producer, 1);
        for (int i = 0; i < COUNT(stages); i++) {
            FAILS(try_acquire(me.consumer, 0), -ETIMEDOUT);
            pass_on(acquire(stages[i]));
        }
        expect(me.consumer, frame, 1);
    }
}

TEST(an_absent_stage_holds_the_producer_up_by_name, ANYWHERE)
{
    create(.slots = 2, .stages = 2);
    send_frames(producer(), 2);
    pass_on(acquire(stage(0)));
    pass_on(acquire(me.consumer));
    settle();
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT, "stage 1");
    ck_assert_int_eq(ring_status().absent_stage, 1);
    pass_on(acquire(stage(1)));
    ck_assert_int_eq(ring_status().absent_stage, -1);
    send_frames(me.producer, 1);
}

TEST(a_stage_redescribes_a_frame, ANYWHERE)
{
    struct gpuring_frame *frame;
    struct gpuring_desc desc;

    create(.stages = 1);
    send_frames(producer(), 1);
    frame = acquire(stage(0));
    OK(gpuring_desc_image(&frame->desc, GPURING_RGBA, 1000, 1000, 0));
    FAILS(gpuring_release(frame, stream(WRITING)), -EINVAL);

    OK(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, (int64_t[]){77}));
    frame->desc = desc;
    frame->source_number = 42;
    *(char *)frame->metadata = 'x';
    pass_on(frame);

    frame = acquire(consumer(.flags = GPURING_START_NEWEST));
    ck_assert_mem_eq(&frame->desc, &desc, sizeof(desc));
    ck_assert_uint_eq(frame->used, 77);
    ck_assert_uint_eq(frame->source_number, 42);
    ck_assert_int_eq(*(char *)frame->metadata, 'x');
    release(frame);
}

TEST(a_frame_that_a_stage_drops_is_skipped_by_all_after_it, ANYWHERE)
{
    struct gpuring_consumer *first, *second, *reader;

    create(.slots = 3, .stages = 2);
    first = stage(0), second = stage(1), reader = consumer();
    OK(try_producer());
    for (int lap = 0; lap < 4; lap++) {
        send_frames(me.producer, 3);
        OK(gpuring_cancel(acquire(first), stream(WRITING)));
        pass_on(acquire(first));
        pass_on(acquire(first));
        ck_assert_uint_eq(acquire(second)->skipped, 1);
        OK(gpuring_cancel(me.frame, stream(WRITING)));
        pass_on(acquire(second));
        ck_assert_uint_eq(acquire(reader)->sequence, 3 * lap + 2);
        ck_assert_uint_eq(me.frame->skipped, 2);
        release(me.frame);
    }
}

TEST(readers_keep_their_order_when_a_stage_does_not, ANYWHERE)
{
    struct gpuring_consumer *reader;
    struct gpuring_frame *first;

    create(.stages = 1);
    reader = consumer();
    send_frames(producer(), 2);
    first = acquire(stage(0));
    pass_on(acquire(me.consumer));
    expect_nothing(reader);
    pass_on(first);
    expect(reader, 0, 2);
}

TEST(members_of_one_stage_share_its_frames, ANYWHERE)
{
    long count = SCALED(500, 100);

    create(.slots = 6, .stages = 1);
    OK(try_consumer());
    for (int i = 0; i < 2; i++)
        start(consumer_peer(.role = GPURING_STAGE), drain_all, 0);
    start(producer_peer(), send_and_end, count);
    ck_assert_uint_eq(drain(me.consumer).received, count);
}

TEST(a_successor_carries_on_from_a_dead_stage, ANYWHERE)
{
    struct gpuring_consumer *reader;
    struct peer *victim;

    create(.slots = 4, .stages = 1);
    reader = consumer();
    victim = consumer_peer(.role = GPURING_STAGE);
    send_frames(producer(), 4);
    kill_peer(in(victim, hold_n, 2));

    ck_assert_uint_eq(acquire(stage(0))->sequence, 2);
    pass_on(me.frame);
    ck_assert_uint_eq(acquire(reader)->sequence, 2);
    ck_assert_uint_eq(me.frame->lost, 2);
    release(me.frame);
    EVENTUALLY(consumer_info(me.consumer).lost == 2);
    send_frames(me.producer, 3);
}

TEST(the_end_of_a_stream_waits_for_the_stages, ANYWHERE)
{
    struct gpuring_consumer *reader;

    create(.stages = 1);
    reader = consumer();
    OK(try_producer());
    send_and_end(2);
    expect_nothing(reader);
    pass_on(acquire(stage(0)));
    expect(reader, 0, 1);
    expect_nothing(reader);
    pass_on(acquire(me.consumer));
    ck_assert_uint_eq(drain(reader).received, 1);
}

TEST(readers_wait_for_the_kernels_of_a_stage, NEEDS_CUDA)
{
    struct gpuring_consumer *reader;

    create(.stages = 1);
    reader = consumer();
    send_frames(producer(), 1);
    acquire(stage(0));
    stall(WRITING);
    pass_on(me.frame);
    expect_nothing(reader);
    unstall(WRITING);
    expect(reader, 0, 1);
}
