/* Groups, whose members share the frames. */
#include "harness/harness.h"

#define worker(name) consumer(.role = GPURING_WORKER, .group = (name))

TEST(each_frame_goes_to_one_member_of_each_group, ANYWHERE)
{
    long count = SCALED(2000, 200);

    create(.slots = 6);
    OK(try_producer());
    for (int i = 0; i < 3; i++)
        start(consumer_peer(.role = GPURING_WORKER, .group = "many"), drain_all, 0);
    start(consumer_peer(.role = GPURING_WORKER, .group = "alone"), drain_all, count);
    send_and_end(count);
    dismiss_all();
    for (long i = 0; i < count; i++)
        ck_assert_uint_eq(board->taken[i], 2);
}

TEST(a_group_is_lossless_while_it_has_members, ANYWHERE)
{
    struct gpuring_consumer *first, *second;

    create(.slots = 3);
    first = worker("group");
    second = worker("group");
    send_frames(producer(), 3);
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    expect(first, 0, 1);
    leave(first);
    expect(second, 1, 1);
    leave(second);
    send_frames(me.producer, 10);
}

TEST(a_new_worker_carries_on_from_its_group, ANYWHERE)
{
    struct gpuring_member_info totals;

    create();
    OK(try_consumer(.role = GPURING_WORKER, .group = "group"));
    send_frames(producer(), 5);
    expect(me.consumer, 0, 2);
    expect(consumer(.role = GPURING_WORKER, .group = "group", .flags = GPURING_START_NEWEST), 2, 3);
    totals = consumer_info(me.consumer);
    ck_assert_str_eq(totals.group, "group");
    ck_assert_uint_eq(totals.first, 0);
    ck_assert_uint_eq(totals.received, 5);
}

TEST(a_group_that_was_empty_starts_afresh, ANYWHERE)
{
    struct gpuring_member_info totals;

    create(.slots = 3);
    OK(try_producer());
    for (int life = 0; life < 300; life++) {
        struct gpuring_consumer *member = worker("group");

        send_frames(me.producer, 1);
        expect(member, me.sent - 1, 1);
        totals = consumer_info(member);
        ck_assert_uint_eq(totals.received + totals.skipped + totals.lost,
                          totals.next - totals.first);
        ck_assert_uint_eq(totals.lost, 0);
        leave(member);
        send_frames(me.producer, life % 5);
    }
}

TEST(frames_that_a_dead_worker_held_are_lost_and_never_replayed, ANYWHERE)
{
    struct gpuring_member_info totals;
    struct peer *victim;

    create(.slots = 4);
    victim = consumer_peer(.role = GPURING_WORKER, .group = "group");
    OK(try_consumer(.role = GPURING_WORKER, .group = "group"));
    send_frames(producer(), 4);
    in(victim, expect_n, 1);
    kill_peer(in(victim, hold_n, 2));
    expect(me.consumer, 3, 1);
    expect_nothing(me.consumer);

    EVENTUALLY(members() == 2);
    totals = consumer_info(me.consumer);
    ck_assert_uint_eq(totals.received, 2);
    ck_assert_uint_eq(totals.lost, 2);
    ck_assert_uint_eq(totals.skipped, 0);
    send_frames(me.producer, 4);
    expect(me.consumer, 4, 4);
}

TEST(group_names_have_limits, ANYWHERE)
{
    create();
    FAILS(try_consumer(.role = GPURING_WORKER), -EINVAL, "group");
    FAILS(try_consumer(.role = GPURING_WORKER, .group = ""), -EINVAL, "empty");
    FAILS(try_consumer(.role = GPURING_WORKER, .group = text("%064d", 0)), -EINVAL, "63");
    for (int i = 0; i < 256; i++)
        leave(worker(text("%063d", i)));
    ck_assert_int_lt(try_consumer(.role = GPURING_WORKER, .group = "one more"), 0);
    ck_assert_ptr_nonnull(strstr(gpuring_error(), "256"));
    ck_assert_int_eq(members(), 0);
    leave(worker(text("%063d", 7)));
}
