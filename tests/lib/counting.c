/* Every loss is counted, and every failure looks like one. */
#include "sets.h"

#include <fcntl.h>
#include <sched.h>

#define DURABLE_WORKER .role = GPURING_WORKER, .group = "g", .flags = GPURING_DURABLE

TEST(no_two_frames_have_one_id, ANYWHERE)
{
    struct gpuring_frame_id ids[4];

    for (int i = 0; i < COUNT(ids); i++) {
        create();
        OK(try_consumer());
        send_frames(producer(), 1);
        ids[i] = acquire(me.consumer)->id;
        ck_assert_uint_eq(ids[i].ring, ring_status().id);
        ck_assert_uint_eq(ids[i].sequence, me.frame->sequence);
        release(me.frame);
        for (int before = 0; before < i; before++)
            ck_assert(memcmp(&ids[before], &ids[i], sizeof *ids));
        if (i % 2)
            leave_all();
    }
}

TEST(a_replacement_inherits_a_durable_group_and_counts_its_queue, ANYWHERE)
{
    create();
    uint64_t first = ring_status().id;
    leave(consumer(DURABLE_WORKER));
    send_frames(producer(), 5);
    create(.slots = 7, .flags = GPURING_REPLACE);
    send_frames(producer(), 2);
    create(.slots = 8, .flags = GPURING_REPLACE);
    ck_assert_uint_eq(ring_status().lineage, first);
    ck_assert_uint_eq(ring_status().published_before, 7);
    send_frames(producer(), 3);
    ck_assert_uint_eq(acquire(consumer(DURABLE_WORKER))->skipped, 7);
    release(me.frame);
    expect(me.consumer, 1, 2);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 3);
    ck_assert_uint_eq(consumer_info(me.consumer).skipped, 7);
}

static void end_stream(bool fails)
{
    if (fails)
        gpuring_producer_fail(me.producer);
    leave(me.producer);
}

TEST_EACH(a_durable_group_hears_once_of_a_crash_between_its_workers, ANYWHERE, 2)
{
    create();
    leave(consumer(DURABLE_WORKER));
    gpuring_producer_drop(producer());
    end_stream(true);
    if (_i)
        create(.slots = 7, .flags = GPURING_REPLACE);
    leave(consumer(DURABLE_WORKER));
    FAILS(try_acquire(consumer(DURABLE_WORKER), 0), -EOWNERDEAD);
    ck_assert_uint_eq(consumer_info(me.consumer).source_dropped, 1);
    leave(me.consumer);
    send_frames(producer(), 1);
    ck_assert_uint_eq(acquire(consumer(DURABLE_WORKER))->dropped, 1);
    release(me.frame);
    end_stream(false);
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
}

TEST(a_crash_is_told_even_when_its_ending_is_forgotten, ANYWHERE)
{
    create();
    OK(try_consumer(.role = GPURING_LOSSY));
    for (int run = 0; run < 200; run++) {
        OK(try_producer());
        end_stream(run == 3);
    }
    FAILS(try_acquire(me.consumer, 0), -EOWNERDEAD);
    FAILS(try_acquire(me.consumer, 0), -EPIPE);
}

TEST_EACH(a_job_that_a_worker_did_not_finish_is_lost_and_the_next_frame_says_so, ANYWHERE, 2)
{
    create();
    struct peer *victim = _i ? consumer_peer(DURABLE_WORKER) : NULL;

    OK(try_consumer(DURABLE_WORKER));
    send_frames(producer(), 2);
    if (_i)
        kill_peer(in(victim, hold_n, 1));
    else
        OK(gpuring_cancel(acquire(me.consumer), stream(READING)));
    EVENTUALLY(consumer_info(me.consumer).lost == 1);
    ck_assert_uint_eq(acquire(me.consumer)->lost, 1);
    release(me.frame);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 1);
}

TEST_EACH(another_producer_does_not_hide_a_crash, ANYWHERE, 2)
{
    create();
    OK(try_consumer(.flags = GPURING_FOLLOW));
    struct gpuring_producer *survivor = producer();

    kill_peer(producer_peer());
    EVENTUALLY(ring_status().producers == 1);
    if (_i) {
        create(.slots = 3, .flags = GPURING_REPLACE);
        survivor = producer();
        FAILS(try_acquire(me.consumer, PATIENCE), -ESTALE);
    }
    leave(producer());
    leave(survivor);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    leave(producer());
    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
}

TEST(a_live_producer_costs_only_the_reader_that_is_behind, ANYWHERE)
{
    create(.slots = 4);
    struct gpuring_consumer *slow = consumer(), *quick = consumer();
    leave(consumer(DURABLE_WORKER));
    OK(try_producer(.flags = GPURING_PRODUCER_LIVE));

    for (int i = 0; i < 20; i++) {
        OK(try_reserve(me.producer, 0));
        publish(me.frame);
        expect(quick, i, 1);
    }
    ck_assert(!ring_status().full);
    leave(me.producer);
    struct tally tally = drain(slow);
    ck_assert_uint_eq(tally.received, 4);
    ck_assert_uint_eq(tally.skipped, 16);
    ck_assert_uint_eq(acquire(consumer(DURABLE_WORKER))->skipped, 16);
    release(me.frame);
}

TEST(a_stage_holds_a_live_producer_back, ANYWHERE)
{
    create(.slots = 3, .stages = 1);
    send_frames(producer(.flags = GPURING_PRODUCER_LIVE), 3);
    settle();
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT, "stage");
}

TEST(a_producer_can_insist_on_being_alone, ANYWHERE)
{
    create();
    struct peer *other = producer_peer();

    FAILS(try_producer(.flags = GPURING_PRODUCER_ALONE), -EBUSY, text("pid %d", other->pid));
    FAILS(try_producer(.flags = 1U << 9), -EINVAL, "flag");
    kill_peer(other);
    EVENTUALLY(try_producer(.flags = GPURING_PRODUCER_ALONE) == 0);
}

TEST(drops_before_an_ending_are_counted_once, ANYWHERE)
{
    struct gpuring_event event = SIZED(gpuring_event);

    create();
    OK(gpuring_producer_drop(producer()));
    OK(try_consumer());
    watch(RING, .flags = GPURING_SET_EVENTS, .reader = &SIZED(gpuring_consumer_options));
    OK(gpuring_set_next(set, PATIENCE, &event));
    OK(gpuring_producer_drop_many(me.producer, 3));
    leave(me.producer);
    OK(gpuring_producer_drop_many(producer(), 10));
    send_frames(me.producer, 1);

    FAILS(try_acquire(me.consumer, PATIENCE), -EPIPE);
    ck_assert_uint_eq(consumer_info(me.consumer).source_dropped, 3);
    ck_assert_uint_eq(acquire(me.consumer)->dropped, 13);
    release(me.frame);
    ck_assert_uint_eq(consumer_info(me.consumer).source_dropped, 13);

    OK(gpuring_set_next(set, PATIENCE, &event));
    ck_assert_uint_eq(event.dropped, 3);
    OK(gpuring_set_next(set, PATIENCE, &event));
    ck_assert_uint_eq(event.frame->dropped, 10);
    release(event.frame);
    unwatch();
}

static ACTION(wait_and_read)
{
    attach();
    nap(n * MS);
    OK(try_consumer());
    ck_assert_uint_eq(drain(me.consumer).received, 30);
}

static bool is_waited_for(void)
{
    struct flock any = {.l_type = F_WRLCK};
    int root = SYS(open(ring_directory(), O_RDONLY | O_CLOEXEC));

    SYS(fcntl(root, F_OFD_GETLK, &any));
    close(root);
    return any.l_type != F_UNLCK;
}

TEST_EACH(a_reader_that_was_waiting_gets_every_frame, ANYWHERE, 2)
{
    kit();
    struct peer *reader = start(hire(), wait_and_read, _i * 200L);

    EVENTUALLY(is_waited_for());
    create(.slots = _i ? 4 : 40);
    send_frames(producer(), 30);
    leave_all();
    finish(reader);
}

TEST(a_set_that_was_waiting_gets_every_frame, ANYWHERE)
{
    watch(RING, .flags = GPURING_SET_LOSSLESS);
    struct peer *sender = in(hire(), create_slots, 4);

    in(in(in(sender, join_as_producer, 0), send_n, 3), leave_ring, 0);
    for (int i = 0; i < 3; i++) {
        OK(try_take(PATIENCE, ROOM));
        ck_assert_uint_eq(batch.frames[0]->sequence, i);
        give_back();
    }
    unwatch();
}

static ACTION(join_late_and_count)
{
    OK(try_consumer(.role = GPURING_LOSSY));
    ck_assert_uint_eq(acquire(me.consumer)->skipped, n);
    release(me.frame);
}

TEST(a_waiter_that_makes_no_reader_holds_nobody_up_for_long_and_counts_later, ANYWHERE)
{
    struct peer *waiter = start(hire(), attach_only, 0);

    EVENTUALLY(is_waited_for());
    create(.slots = 4);
    send_frames(producer(), 10);
    in(finish(waiter), join_late_and_count, 6);
}

TEST(a_stopped_or_killed_waiter_blocks_no_creator, ANYWHERE)
{
    struct peer *waiter = start(spawn(), attach_only, 0);

    EVENTUALLY(is_waited_for());
    stop_peer(waiter);
    create(.slots = 2);
    send_frames(producer(), 5);
    kill_peer(waiter);
    ck_assert(!is_waited_for());
}

static ACTION(publish_from_the_future)
{
    SYS(unshare(CLONE_NEWTIME));
    FILE *offsets = fopen("/proc/self/timens_offsets", "we");
    ck_assert_ptr_nonnull(offsets);
    fputs("monotonic 100000 0\n", offsets);
    SYS(fclose(offsets));
    int future = SYS(open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC));
    SYS(setns(future, CLONE_NEWTIME));
    close(future);

    create(.memory = GPURING_MEMORY_HOST);
    OK(try_consumer());
    OK(gpuring_publish(reserve(producer()), GPURING_NO_STREAM));
    OK(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame));
    board->word[0] = (long)kit_now_ns();
    ck_assert_int_lt(llabs(board->word[0] - me.frame->publish_time_ns), PATIENCE);
    OK(gpuring_release(me.frame, NULL));
}

TEST(a_publish_time_is_on_each_readers_own_clock, NEEDS_NAMESPACES | NEEDS_NO_SANITIZER)
{
    create(.memory = GPURING_MEMORY_HOST, .flags = GPURING_NO_CUDA);
    OK(try_consumer());
    in(spawn(), publish_from_the_future, 0);
    ck_assert_int_gt(board->word[0] - (long)kit_now_ns(), 2 * PATIENCE);
    OK(gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame));
    ck_assert_int_lt(llabs((int64_t)kit_now_ns() - me.frame->publish_time_ns), PATIENCE);
    OK(gpuring_release(me.frame, NULL));
}
