/* Groups whose last worker goes, and what becomes of their frames. */
#include "harness/harness.h"

#define WORKER .role = GPURING_WORKER, .group = "g"

static struct gpuring_member_info absent_group(void)
{
    struct gpuring_member_info info = SIZED(gpuring_member_info), found = {0};

    for (uint32_t id = 0; id < ring_status().member_ids; id++)
        if (gpuring_get_member(me.ring, id, &info) == 0 && info.absent)
            found = info;
    return found;
}

TEST(a_plain_group_counts_what_it_missed, ANYWHERE)
{
    create();
    send_frames(producer(), 2); /* from before the group, so not its to count */
    OK(try_consumer(WORKER));
    send_frames(me.producer, 9);
    expect(me.consumer, 2, 1);
    leave(me.consumer);
    OK(try_consumer(WORKER));
    send_frames(me.producer, 1);
    ck_assert_uint_eq(acquire(me.consumer)->skipped, 8);
    release(me.frame);
    ck_assert_uint_eq(consumer_info(me.consumer).first, 2);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 2);
    ck_assert_uint_eq(consumer_info(me.consumer).skipped, 8);
}

TEST_EACH(a_durable_group_keeps_its_frames_while_its_only_worker_restarts, ANYWHERE, 2)
{
    struct peer *worker;

    create(.slots = 8);
    worker = consumer_peer(WORKER, .flags = GPURING_DURABLE);
    send_frames(producer(), 5);
    in(in(worker, expect_n, 1), settle_work, 0);
    ck_assert(!absent_group().absent);
    if (_i)
        kill_peer(worker);
    else
        in(worker, leave_ring, 0);
    EVENTUALLY(absent_group().absent);
    send_frames(me.producer, 4);
    leave(me.producer);

    /* The group is durable, whatever a later worker asks for. */
    OK(try_consumer(WORKER, .flags = GPURING_START_NEWEST));
    ck_assert(consumer_info(me.consumer).durable);
    expect(me.consumer, 1, 8);
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 9);
}

TEST(an_absent_group_is_named_for_holding_the_producer_up_and_can_be_removed, ANYWHERE)
{
    int fd;

    create(.slots = 3);
    leave(consumer(WORKER, .flags = GPURING_DURABLE));
    leave(consumer(WORKER, .flags = GPURING_DURABLE));
    ck_assert_int_eq(members(), 1);
    ck_assert_uint_eq(ring_status().consumers, 0);
    fd = OK(gpuring_producer_fd(producer()));
    send_frames(me.producer, 3);
    settle();
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT, "durable group 'g'", "no member");
    ck_assert(absent_group().blocking);
    ck_assert_str_eq(absent_group().group, "g");

    FAILS(gpuring_remove_group(me.ring, "h"), -ENOENT, "'h'");
    FAILS(gpuring_remove_group(me.ring, NULL), -EINVAL);
    OK(gpuring_remove_group(me.ring, "g"));
    ck_assert(readable(fd, PATIENCE));
    send_frames(me.producer, 3);
    ck_assert_uint_eq(consumer_info(consumer(WORKER)).skipped, 6);
    ck_assert(!consumer_info(me.consumer).durable);
}

TEST(a_durable_group_needs_a_worker_and_a_member_id_of_its_own, ANYWHERE)
{
    create();
    FAILS(try_consumer(.flags = GPURING_DURABLE), -EINVAL, "GPURING_WORKER");
    while (members() < (int)ring_status().member_ids - 1)
        OK(try_consumer());
    FAILS(try_consumer(WORKER, .flags = GPURING_DURABLE), -EUSERS);
    OK(try_consumer(WORKER));
}

TEST(a_durable_group_keeps_its_count_of_producers_across_a_restart, ANYWHERE)
{
    create();
    OK(try_consumer(WORKER, .flags = GPURING_DURABLE, .producers = 2));
    leave(producer());
    expect_nothing(me.consumer);
    leave(me.consumer);
    OK(try_consumer(WORKER, .producers = 2));
    leave(producer());
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    leave(me.consumer);
    expect_nothing(consumer(WORKER, .producers = 2));
}
