/* Looking at a ring changes nothing for its users. */
#include "harness/harness.h"

#define OBSERVE (GPURING_OBSERVE | GPURING_NO_CUDA)

static ACTION(see_it_abandoned)
{
    ck_assert_uint_eq(ring_status().abandoned, n);
}

TEST_EACH(an_observer_does_not_keep_the_name_even_when_stopped, ANYWHERE, 2)
{
    create(.slots = 3);
    struct peer *observer = in(spawn(), attach_only, OBSERVE);

    in(observer, see_it_abandoned, false);
    if (_i)
        stop_peer(observer);
    leave_all();
    ck_assert_int_eq(try_count_rings(), 0);
    FAILS(try_open(0), -ENOENT);
    create(.slots = 5);
    ck_assert_uint_eq(ring_status().origin, GPURING_CREATED);
    OK(try_consumer());
    if (_i)
        continue_peer(observer);
    in(observer, see_it_abandoned, true);
    nap(MOMENT); /* for the two rings to meet, which must not cost the new one its name */
    send_frames(producer(), 2);
    expect(me.consumer, 0, 2);
}

TEST(an_observer_has_only_readers_that_nobody_waits_for_or_counts, ANYWHERE)
{
    FAILS(try_create(.flags = GPURING_OBSERVE), -EINVAL, "GPURING_OBSERVE");
    create();
    OK(try_producer());
    attach(.flags = GPURING_OBSERVE);
    struct gpuring_producer *writer = me.producer;
    struct gpuring_consumer *reader = consumer(.role = GPURING_LOSSY);

    FAILS(try_consumer(), -EINVAL, "observer");
    FAILS(try_producer(), -EINVAL, "observer");
    FAILS(gpuring_producer_wait_consumers(writer, 1, MOMENT), -ETIMEDOUT, "0 have joined");
    ck_assert_uint_eq(ring_status().consumers, 0);
    ck_assert(consumer_info(reader).observer && !producer_info(writer).observer);
    send_frames(writer, 2);
    expect(reader, 0, 2);
}

static ACTION(observe_with_a_reader)
{
    attach(.flags = GPURING_OBSERVE);
    OK(try_consumer(.role = GPURING_LATEST));
}

TEST(a_killed_observer_is_cleared_up_by_one_who_came_later, ANYWHERE)
{
    struct peer *creator = in(spawn(), create_slots, 5);
    struct peer *observer = in(spawn(), observe_with_a_reader, 0);

    attach();
    dismiss(creator);
    kill_peer(observer);
    EVENTUALLY(members() == 0);
    leave_all();
    ck_assert_int_eq(files_left(), 0);
}
