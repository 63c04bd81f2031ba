/* Many members of many kinds on one ring. */
#include "harness/harness.h"

#define MAX_MEMBERS 62

TEST(each_of_several_producers_keeps_its_own_order, ANYWHERE)
{
    long count = SCALED(700, 100);
    uint64_t next[64] = {0};
    struct peer *cameras[3];

    create(.slots = 5);
    OK(try_consumer());
    for (int i = 0; i < COUNT(cameras); i++)
        cameras[i] = producer_peer();
    for (int i = 0; i < COUNT(cameras); i++)
        start(cameras[i], send_and_end, count);
    for (long i = 0; i < COUNT(cameras) * count; i++) {
        struct gpuring_frame *frame = acquire(me.consumer);

        ck_assert_uint_eq(frame->sequence, i);
        ck_assert_uint_lt(frame->producer, COUNT(next));
        ck_assert_uint_eq(frame->source_number, next[frame->producer]++);
        release(frame);
    }
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(a_producer_that_keeps_a_slot_holds_no_other_up, ANYWHERE)
{
    struct peer *slow;

    create(.slots = 2);
    OK(try_consumer());
    slow = in(producer_peer(), reserve_one, 0);
    OK(try_producer());
    for (int i = 0; i < 20; i++) {
        send_frames(me.producer, 1);
        expect(me.consumer, i, 1);
    }
    in(slow, publish_it, 0);
    expect(me.consumer, 20, 1);
}

TEST(every_kind_mixes_on_one_ring, ANYWHERE)
{
    long each = SCALED(500, 50), count = 2 * each;
    struct peer *other;

    create(.slots = 12, .stages = 2);
    OK(try_producer());
    other = producer_peer();
    start(consumer_peer(.role = GPURING_STAGE, .stage = 0), drain_all, count);
    start(consumer_peer(.role = GPURING_STAGE, .stage = 1), drain_all, count);
    start(consumer_peer(), drain_all, count);
    start(consumer_peer(.flags = GPURING_EARLY), drain_all, count);
    start(consumer_peer(.role = GPURING_LOSSY), drain_all, 0);
    start(consumer_peer(.role = GPURING_LATEST), drain_all, 0);
    for (int i = 0; i < 2; i++)
        start(consumer_peer(.role = GPURING_WORKER, .group = "group"), drain_all, 0);
    start(other, send_and_end, each);
    send_and_end(each);
    dismiss_all();
    ck_assert_uint_eq(ring_status().published, count);
    for (long i = 0; i < count; i++)
        ck_assert_uint_eq(board->taken[i], 1);
}

static struct gpuring_consumer *crowd[MAX_MEMBERS];

static ACTION(join_as_crowd)
{
    attach();
    for (long i = 0; i < n; i++)
        crowd[i] = consumer();
}

static ACTION(read_as_crowd)
{
    for (long frame = 0; frame < n; frame++)
        for (int i = 0; crowd[i]; i++)
            release(acquire(crowd[i]));
    settle();
}

TEST(a_ring_has_room_for_62_members, ANYWHERE)
{
    int processes = SCALED(61, 2), each = 61 / processes;
    struct peer *last = NULL;

    create(.slots = 3, .slot_size = 1000);
    OK(try_producer());
    for (int i = 0; i < processes; i++) {
        last = in(hire(), join_as_crowd, i ? each : each + 61 % processes);
        start(last, read_as_crowd, 10);
    }
    ck_assert_int_eq(members(), MAX_MEMBERS);
    FAILS(try_consumer(), -EUSERS, "62");
    FAILS(try_producer(), -EUSERS, "62");
    attach(); /* which needs no entry */
    send_frames(me.producer, 10);
    dismiss(last);
    OK(try_consumer());
}
