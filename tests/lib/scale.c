/* Many rings in one process, many slots in one ring, and many workers in one group. */
#include "harness/harness.h"

#include <sys/resource.h>

#define RINGS 40

static long times_asleep(void)
{
    struct rusage process, thread;

    SYS(getrusage(RUSAGE_SELF, &process));
    SYS(getrusage(RUSAGE_THREAD, &thread));
    return process.ru_nvcsw - thread.ru_nvcsw;
}

static bool others_sleep_through(int64_t ns)
{
    long before = times_asleep();

    nap(ns);
    return times_asleep() == before;
}

static ACTION(produce_on_every_ring)
{
    for (int i = 0; i < RINGS; i++) {
        OK(open_ring(text("%d", i), SIZED(gpuring_options), PATIENCE));
        OK(try_producer());
    }
}

static ACTION(hold_many_rings)
{
    int threads = count_entries("/proc/self/task"), descriptors = open_descriptors(), fds[RINGS];
    struct gpuring_consumer *readers[RINGS];

    for (int i = 0; i < RINGS; i++) {
        OK(create_ring(text("%d", i), SIZED(gpuring_options, .memory = GPURING_MEMORY_HOST)));
        fds[i] = OK(gpuring_consumer_fd(readers[i] = consumer()));
    }
    EVENTUALLY(board->word[0]);
    EVENTUALLY(others_sleep_through(300 * MS));
    ck_assert_int_eq(count_entries("/proc/self/task"), threads + 2);
    ck_assert_int_eq(count_descriptors("inotify"), 1);

    board->word[1] = 1;
    for (int i = 0; i < RINGS; i++) {
        ck_assert(readable(fds[i], PATIENCE));
        FAILS(gpuring_acquire(readers[i], GPURING_NO_STREAM, 0, &me.frame), -EOWNERDEAD);
    }
    leave_all();
    EVENTUALLY(count_entries("/proc/self/task") == threads);
    ck_assert_int_eq(open_descriptors(), descriptors);
}

TEST(all_rings_share_two_threads_and_one_inotify_instance, NEEDS_NO_SANITIZER)
{
    struct peer *holder = start(spawn(), hold_many_rings, 0);
    struct peer *camera = in(spawn(), produce_on_every_ring, 0);

    board->word[0] = 1;
    EVENTUALLY(board->word[1] || finished(holder, 0));
    kill_peer(camera);
    finish(holder);
}

static ACTION(open_the_rings_of_a_camera)
{
    int descriptors = open_descriptors();

    for (int i = 0; i < RINGS; i++)
        OK(open_ring(text("%d", i), SIZED(gpuring_options), PATIENCE));
    EVENTUALLY(open_descriptors() - descriptors <= 6 * RINGS + 4); /* and some for the process */
    EVENTUALLY(count_descriptors("pidfd") <= 1);
}

static ACTION(create_rings_that_grow)
{
    for (int i = 0; i < RINGS; i++)
        OK(gpuring_create(text("%d", i), &SIZED(gpuring_options, .memory = GPURING_MEMORY_HOST),
                          &me.ring));
}

TEST(a_ring_takes_five_descriptors_and_one_for_each_peer, ANYWHERE)
{
    in(spawn(), create_rings_that_grow, 0);
    in(spawn(), open_the_rings_of_a_camera, 0);
}

TEST(a_stopped_process_on_one_ring_delays_no_other, ANYWHERE)
{
    struct peer *stopped, *victim;

    OK(create_ring("other", SIZED(gpuring_options)));
    OK(try_consumer());
    create();
    stopped = consumer_peer(.role = GPURING_LOSSY);
    stop_peer(stopped);
    remove_contents(ring_directory());
    victim = producer_peer();
    OK(try_consumer());
    kill_peer(victim);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    OK(open_ring("other", SIZED(gpuring_options), PATIENCE));
    continue_peer(stopped);
}

/* However many slots are stepped over, each one that comes back is found. */
TEST(every_slot_is_used_again_after_many_were_held, ANYWHERE)
{
    enum { SLOTS = 64, HELD = 40 };
    struct gpuring_frame *held[HELD];
    struct gpuring_consumer *reader;

    create(.slots = SLOTS);
    reader = consumer(.max_holds = HELD + 1);
    send_frames(producer(), HELD);
    for (int i = 0; i < HELD; i++)
        held[i] = acquire(reader);
    for (int back = 0, next = HELD; back <= HELD; back += 8) {
        int room = SLOTS - HELD + back;
        for (int i = back - 8; i >= 0 && i < back; i++)
            release(held[i * 7 % HELD]);
        send_frames(me.producer, room);
        settle();
        FAILS(try_reserve(me.producer, 0), -ETIMEDOUT);
        expect(reader, next, room);
        next += room;
    }
}

static ACTION(work_until_the_end)
{
    struct rusage before, after;

    SYS(getrusage(RUSAGE_THREAD, &before));
    while (try_acquire(me.consumer, GPURING_FOREVER) == 0) {
        release(me.frame);
        board->word[0]++;
    }
    SYS(getrusage(RUSAGE_THREAD, &after));
    board->word[1] += after.ru_nvcsw - before.ru_nvcsw;
}

static void start_workers(struct peer **workers, int count)
{
    create(.slots = 4);
    for (int i = 0; i < count; i++)
        workers[i] =
            start(consumer_peer(.role = GPURING_WORKER, .group = "g"), work_until_the_end, 0);
    OK(try_producer());
}

static void send_one_by_one(long frames)
{
    while (frames-- > 0) {
        long taken = board->word[0];
        send_frames(me.producer, 1);
        EVENTUALLY(board->word[0] > taken);
    }
}

TEST(a_frame_wakes_few_of_a_groups_idle_workers, NEEDS_QUICK_STARTS)
{
    enum { WORKERS = 12, FRAMES = 200 };
    struct peer *workers[WORKERS];
    uint64_t began;

    start_workers(workers, WORKERS);
    began = kit_now_ns();
    send_one_by_one(FRAMES);
    leave(me.producer);
    for (int i = 0; i < WORKERS; i++)
        finish(workers[i]);
    /* Those on standby look by themselves, together at most once in 9 ms. */
    if (backend == ON_HOST)
        ck_assert_int_lt(board->word[1], 3 * FRAMES + (long)(kit_now_ns() - began) / (9 * MS));
    ck_assert_int_eq(board->word[0], FRAMES);
}

TEST(stopped_workers_strand_no_frame, ANYWHERE)
{
    struct peer *workers[3];

    start_workers(workers, COUNT(workers));
    for (int i = 0; i < COUNT(workers) - 1; i++) {
        send_one_by_one(3);
        nap(MOMENT); /* for all to be asleep, with no frame in hand */
        stop_peer(workers[i]);
    }
    send_one_by_one(1);
    leave(me.producer);
    for (int i = 0; i < COUNT(workers); i++) {
        if (i < COUNT(workers) - 1)
            continue_peer(workers[i]);
        finish(workers[i]);
    }
}
