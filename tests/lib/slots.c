/* Holds, and rings of every size. */
#include "harness/harness.h"

TEST_EACH(every_slot_of_a_ring_is_used, ANYWHERE, 4)
{
    uint32_t slots = (uint32_t[]){1, 3, 1024, 4096}[_i];
    struct peer *camera;

    create(.slots = slots, .slot_size = 100);
    OK(try_consumer());
    camera = in(producer_peer(), send_n, slots);
    FAILS(try_reserve(producer(), 0), -ETIMEDOUT);
    start(camera, send_n, 50);
    for (uint32_t i = 0; i < slots + 50; i++) {
        ck_assert_uint_eq(acquire(me.consumer)->sequence, i);
        ck_assert(i >= slots || me.frame->slot == i);
        release(me.frame);
    }
}

static ACTION(use_slots_beyond_4_gib)
{
    SYS(setenv("TEST_DRIVER_MEMORY", "8000000000", 1));
    create(.slots = 3, .slot_size = UINT64_C(1) << 31);
    OK(try_consumer());
    OK(try_producer());
    for (uint64_t i = 0; i < 3; i++) {
        ck_assert_uint_eq(reserve(me.producer)->offset, i << 31);
        me.frame->used = FRAME_SIZE;
        publish(me.frame);
    }
    expect(me.consumer, 0, 3);
}

TEST(a_ring_may_be_larger_than_4_gib, NEEDS_CUDA)
{
    in(spawn(), use_slots_beyond_4_gib, 0);
}

TEST(one_slot_serves_a_stage_and_two_readers, ANYWHERE)
{
    create(.slots = 1, .stages = 1);
    OK(try_producer());
    start(consumer_peer(.role = GPURING_STAGE), drain_all, 50);
    start(consumer_peer(), drain_all, 50);
    start(consumer_peer(), drain_all, 50);
    send_and_end(50);
}

TEST(holds_are_limited, ANYWHERE)
{
    struct gpuring_frame *first, *second;

    create();
    OK(try_consumer());
    send_frames(producer(), 3);
    first = reserve(me.producer);
    FAILS(try_reserve(me.producer, GPURING_FOREVER), -ENOBUFS, "max_holds");
    publish(first);

    first = acquire(me.consumer);
    second = acquire(me.consumer);
    FAILS(try_acquire(me.consumer, GPURING_FOREVER), -ENOBUFS, "max_holds");
    release(second);
    expect(me.consumer, 2, 2);
    release(first);
}

static void shuffle(struct gpuring_frame **frames, int count, uint64_t *seed)
{
    for (int i = count - 1; i > 0; i--) {
        uint32_t k = random_below(seed, i + 1);
        struct gpuring_frame *moved = frames[k];

        frames[k] = frames[i];
        frames[i] = moved;
    }
}

static ACTION(publish_in_any_order)
{
    struct gpuring_frame *frames[4];
    uint64_t seed = 1;

    for (long round = 0; round < n; round++) {
        for (int i = 0; i < COUNT(frames); i++)
            frames[i] = reserve(me.producer);
        shuffle(frames, COUNT(frames), &seed);
        for (int i = 0; i < COUNT(frames); i++)
            publish(frames[i]);
    }
}

TEST(holds_finish_in_any_order, ANYWHERE)
{
    struct gpuring_frame *frames[5];
    uint64_t seed = 2, next = 0;

    create(.slots = 9);
    OK(try_consumer(.max_holds = 5));
    start(in(hire(), join_as_producer, 4), publish_in_any_order, 50);
    while (next < 200) {
        for (int i = 0; i < COUNT(frames); i++) {
            frames[i] = acquire(me.consumer);
            ck_assert_uint_eq(frames[i]->source_number, next);
            ck_assert_uint_eq(frames[i]->sequence, next++);
        }
        shuffle(frames, COUNT(frames), &seed);
        for (int i = 0; i < COUNT(frames); i++)
            release(frames[i]);
    }
}

TEST_EACH(a_frame_held_for_ten_laps_is_unchanged, ANYWHERE, 4)
{
    struct gpuring_frame *held, before;
    struct peer *camera;

    create(.slots = 4);
    OK(try_consumer(.role = _i, .group = _i == GPURING_WORKER ? "group" : NULL));
    camera = in(producer_peer(), send_n, 1);
    before = *(held = acquire(me.consumer));

    start(camera, send_and_end, 40);
    ck_assert_int_eq(drain(me.consumer).ending, -EPIPE);
    ck_assert_mem_eq(held, &before, sizeof(before));
    ck_assert_uint_eq(slot_info(held->slot).sequence, 0);
    release(held);
}

TEST(a_producer_takes_the_oldest_slot_that_nobody_holds, ANYWHERE)
{
    static const uint32_t order[] = {1, 2, 3, 1, 0, 2, 3, 1, 0};
    struct gpuring_frame *held;

    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LOSSY));
    send_frames(producer(), 1);
    held = acquire(me.consumer);
    for (int i = 0; i < COUNT(order); i++) {
        if (i == 4)
            release(held);
        settle();
        ck_assert_uint_eq(reserve(me.producer)->slot, order[i]);
        publish(me.frame);
    }
}

TEST(joining_is_refused_if_it_could_starve_a_producer, ANYWHERE)
{
    struct gpuring_consumer *lossy;

    create(.slots = 8);
    OK(try_producer(.max_holds = 2));
    lossy = consumer(.role = GPURING_LOSSY, .max_holds = 3);
    FAILS(try_consumer(.role = GPURING_LATEST, .max_holds = 3), -ENOSPC, "8", "9");
    OK(try_consumer(.role = GPURING_LATEST, .max_holds = 2));
    FAILS(try_producer(), -ENOSPC, "8", "9");
    OK(try_consumer(.max_holds = 8)); /* a lossless reader may slow producers anyway */
    ck_assert_int_eq(members(), 4);
    leave(lossy);
    OK(try_producer(.max_holds = 3));
}

TEST(frames_that_a_freed_reader_still_holds_count_against_the_slots, ANYWHERE)
{
    struct gpuring_frame *held;

    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LOSSY));
    send_frames(producer(), 1);
    held = acquire(me.consumer);
    leave(me.consumer);
    FAILS(try_consumer(.role = GPURING_LOSSY), -ENOSPC);
    release(held);
    OK(try_consumer(.role = GPURING_LOSSY));
}

TEST(one_slot_is_too_few_for_readers_that_never_slow_anyone, ANYWHERE)
{
    create(.slots = 1);
    OK(try_producer());
    FAILS(try_consumer(.role = GPURING_LOSSY, .max_holds = 1), -ENOSPC);
    FAILS(try_consumer(.role = GPURING_LATEST, .max_holds = 1), -ENOSPC);
}

TEST(the_tightest_ring_that_is_allowed_never_starves, ANYWHERE)
{
    struct gpuring_frame *held[3];
    struct gpuring_consumer *lossy, *latest;

    create(.slots = 5);
    OK(try_producer());
    lossy = consumer(.role = GPURING_LOSSY, .max_holds = 1);
    latest = consumer(.role = GPURING_LATEST);
    for (int i = 0; i < COUNT(held); i++) {
        send_frames(me.producer, 1);
        held[i] = acquire(i ? latest : lossy);
    }
    for (int i = 0; i < 20; i++) {
        settle();
        OK(try_reserve(me.producer, 0));
        publish(me.frame);
    }
    for (int i = 0; i < COUNT(held); i++)
        release(held[i]);
}
