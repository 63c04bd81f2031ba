/* The rules that a front end asks the library for: room, stalls and counted drops. */
#include "harness/harness.h"

TEST(the_status_gives_exactly_the_room_that_joining_finds, ANYWHERE)
{
    create(.slots = 8);
    ck_assert_uint_eq(ring_status().spare_holds, 6);
    OK(try_producer(.max_holds = 2));
    OK(try_consumer(.max_holds = 8));
    OK(try_consumer(.role = GPURING_LATEST));
    ck_assert_uint_eq(ring_status().spare_holds, 3);
    ck_assert_uint_eq(ring_status().spare_members, GPURING_MAX_MEMBERS - 3);
    FAILS(try_consumer(.role = GPURING_LOSSY, .max_holds = 4), -ENOSPC);
    OK(try_consumer(.role = GPURING_LOSSY, .max_holds = 3));
    ck_assert_uint_eq(ring_status().spare_holds, 0);
}

TEST(the_status_counts_slots_that_are_held, ANYWHERE)
{
    create();
    struct gpuring_consumer *first = consumer(), *second = consumer();

    send_frames(producer(), 2);
    struct gpuring_frame *held[] = {acquire(first), acquire(second), reserve(me.producer)};
    ck_assert_uint_eq(ring_status().held_slots, 2);
    release(held[0]);
    release(held[1]);
    publish(held[2]);
    ck_assert_uint_eq(ring_status().held_slots, 0);
}

static uint32_t fitted(uint32_t role, uint32_t wanted)
{
    return consumer_info(consumer(.role = role, .flags = GPURING_FIT_HOLDS, .max_holds = wanted))
        .max_holds;
}

TEST(holds_can_fit_the_ring, ANYWHERE)
{
    create(.slots = 9);
    ck_assert_uint_eq(fitted(GPURING_LOSSLESS, 100), 4);
    ck_assert_uint_eq(fitted(GPURING_LOSSLESS, 2), 1);
    ck_assert_uint_eq(fitted(GPURING_LOSSY, 100), 3);
    ck_assert_uint_eq(fitted(GPURING_LOSSY, 100), 3);
    ck_assert_uint_eq(fitted(GPURING_LOSSY, 100), 1);
    FAILS(try_consumer(.role = GPURING_LOSSY, .flags = GPURING_FIT_HOLDS), -ENOSPC);
}

static struct gpuring_stall stall_of_producer(void)
{
    struct gpuring_stall found = {.struct_size = sizeof found};

    OK(gpuring_producer_stall(me.producer, &found));
    return found;
}

static struct gpuring_stall stall_of_consumer(void)
{
    struct gpuring_stall found = {.struct_size = sizeof found};

    OK(gpuring_consumer_stall(me.consumer, &found));
    return found;
}

TEST(a_stall_says_what_a_wait_is_for, ANYWHERE)
{
    create(.slots = 2);
    uint32_t reader = consumer_info(consumer()).id;

    ck_assert_uint_eq(stall_of_consumer().cause, GPURING_STALL_NO_PRODUCER);
    uint32_t writer = producer_info(producer()).id;
    ck_assert_uint_eq(stall_of_consumer().cause, GPURING_STALL_MEMBERS);
    ck_assert_uint_eq(stall_of_consumer().members, 1U << writer);
    ck_assert_uint_eq(stall_of_producer().cause, GPURING_STALL_NONE);

    send_frames(me.producer, 2);
    settle();
    ck_assert_uint_eq(stall_of_consumer().cause, GPURING_STALL_NONE);
    ck_assert_uint_eq(stall_of_producer().members, 1U << reader);
    struct gpuring_stall full = stall_of_producer();
    FAILS(try_reserve(me.producer, 1), -ETIMEDOUT, "lossless reader", full.text);

    struct gpuring_frame *first = acquire(me.consumer), *second = acquire(me.consumer);
    ck_assert_uint_eq(stall_of_consumer().cause, GPURING_STALL_OWN_HOLDS);
    release(first);
    ck_assert_uint_eq(stall_of_consumer().cause, GPURING_STALL_MEMBERS);
    release(second);
}

TEST(a_stall_names_an_absent_stage, ANYWHERE)
{
    create(.slots = 1, .stages = 1);
    send_frames(producer(), 1);
    settle();
    ck_assert_uint_eq(stall_of_producer().cause, GPURING_STALL_ABSENT_STAGE);
}

TEST(many_drops_are_counted_at_once, ANYWHERE)
{
    create();
    OK(try_consumer());
    OK(gpuring_producer_drop_many(producer(), UINT64_C(5000000000)));
    FAILS(gpuring_producer_drop_many(me.producer, UINT64_MAX), -EINVAL);
    send_frames(me.producer, 1);
    ck_assert_uint_eq(acquire(me.consumer)->dropped, UINT64_C(5000000000));
    release(me.frame);
}
