/* Driving a graph: it runs once for each frame that is returned, and on that frame's bytes. */
#include <pthread.h>

#include "harness/driving.h"

/* Long enough for the reader to fall asleep, and well within GPURING_DRIVE_WAIT_NS. */
#define PAUSE (5 * MS)

static const uint32_t roles[] = {GPURING_LOSSLESS, GPURING_LOSSY, GPURING_LATEST};

static ACTION(send_slowly)
{
    for (long i = 0; i < n; i++) {
        nap(PAUSE);
        send_frames(me.producer, 1);
    }
}

static ACTION(send_slowly_and_end)
{
    send_slowly(n);
    leave(me.producer);
}

static ACTION(send_unfinished)
{
    stall(WRITING);
    send_slowly(1);
}

/* The first frame shows the drive what to expect. */
static void warm_up(struct peer *camera)
{
    in(camera, send_n, 1);
    OK(try_driven(PATIENCE));
    release_driven();
}

/* A loaded machine may never let the reader wait first, so this goes on until it has. */
static void drive_until_ahead(struct peer *camera)
{
    uint64_t before = gpuring_drive_ahead(driven.drive), since = kit_now_ns();

    while (gpuring_drive_ahead(driven.drive) < before + 3) {
        ck_assert_uint_lt(kit_now_ns() - since, PATIENCE);
        start(camera, send_slowly, 1);
        OK(try_driven(PATIENCE));
        release_driven();
        finish(camera);
    }
    compare_runs();
}

static int drive_to_the_end(void)
{
    uint64_t next = consumer_info(me.consumer).next;
    int ending;

    while (!(ending = try_driven(PATIENCE))) {
        next += me.frame->skipped + me.frame->lost;
        ck_assert_uint_eq(release_driven(), next++);
    }
    compare_runs();
    return ending;
}

TEST_EACH(the_producer_starts_the_graph, NEEDS_CUDA, COUNT(roles))
{
    create(.slots = 4);
    OK(try_consumer(.role = roles[_i]));
    OK(try_drive());
    struct peer *camera = producer_peer();
    drive_until_ahead(camera);
    start(camera, send_and_end, SCALED(500, 200));
    ck_assert_int_eq(drive_to_the_end(), -EPIPE);
    if (roles[_i] == GPURING_LOSSLESS)
        ck_assert_uint_eq(driven.received, ring_status().published);
    end_drive();
}

static ACTION(join_without_cuda)
{
    attach();
    OK(try_producer());
}

static ACTION(send_from_the_cpu)
{
    for (long i = 0; i < n; i++) {
        nap(PAUSE);
        reserve(me.producer)->source_time_ns = (int64_t)kit_now_ns();
        kit_cpu_fill(me.frame->data, me.frame->used, me.frame->source_time_ns);
        OK(gpuring_publish(me.frame, GPURING_NO_STREAM));
    }
}

TEST(a_producer_without_cuda_starts_it_from_a_host_ring, NEEDS_CUDA)
{
    OK(gpuring_create(RING,
                      &SIZED(gpuring_options, .memory = GPURING_MEMORY_HOST,
                             .slot_size = FRAME_SIZE, .flags = GPURING_FOR_GPU),
                      &me.ring));
    struct gpuring *ring = me.ring;
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = in(hire(), join_without_cuda, 0);
    for (int i = 0; gpuring_drive_ahead(driven.drive) < 3; i++) {
        ck_assert_int_lt(i, 2000);
        start(camera, send_from_the_cpu, 1);
        OK(try_driven(PATIENCE));
        release_driven();
        finish(camera);
    }
    end_drive();
    gpuring_close(ring);
}

TEST(a_graph_that_cannot_wait_in_the_stream_still_runs_once, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    OK(try_drive(.graph = counting_graph(true)));
    struct peer *camera = producer_peer();
    drive_until_ahead(camera);
    FAILS(try_driven(MOMENT), -ETIMEDOUT);
    end_drive();
}

TEST(a_timeout_frees_the_stream_and_keeps_an_unfinished_frame, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = producer_peer();
    for (int round = 0; round < 3; round++) {
        drive_until_ahead(camera);
        FAILS(try_driven(MOMENT), -ETIMEDOUT, "timed out");
        compare_runs();
        start(camera, send_unfinished, 0);
        FAILS(try_driven(2 * MOMENT), -ETIMEDOUT);
        compare_runs();
        in(finish(camera), unstall_stream, WRITING);
        OK(try_driven(PATIENCE));
        ck_assert_uint_eq(release_driven(), driven.received - 1);
    }
    end_drive();
}

/* Frames finish at about the time when the reader gives up. */
TEST(timeouts_that_race_with_frames_lose_none, NEEDS_CUDA)
{
    uint64_t random = 26;
    int result;

    create();
    OK(try_consumer());
    OK(try_drive());
    start(producer_peer(), send_slowly_and_end, 60);
    while ((result = try_driven(1 + random_below(&random, 400000))) != -EPIPE)
        if (result == 0)
            ck_assert_uint_eq(release_driven(), driven.received - 1);
        else
            ck_assert_int_eq(result, -ETIMEDOUT);
    ck_assert_uint_eq(driven.received, 60);
    end_drive();
}

TEST(a_crash_never_starts_the_graph, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = in(spawn(), join_as_producer, 0);
    drive_until_ahead(camera);
    start(camera, send_unfinished, 0);
    FAILS(try_driven(MOMENT), -ETIMEDOUT);
    kill_peer(finish(camera));
    FAILS(try_driven(PATIENCE), -EOWNERDEAD);
    compare_runs();
    ck_assert_uint_eq(consumer_info(me.consumer).lost, 1);
    drive_until_ahead(producer_peer());
    end_drive();
}

static void *interrupt_soon(void *consumer)
{
    nap(MOMENT);
    gpuring_consumer_interrupt(consumer, 1);
    return NULL;
}

TEST(an_interrupt_frees_the_stream, NEEDS_CUDA)
{
    pthread_t thread;

    create();
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = producer_peer();
    drive_until_ahead(camera);
    ck_assert(!pthread_create(&thread, NULL, interrupt_soon, me.consumer));
    FAILS(try_driven(PATIENCE), -ECANCELED);
    pthread_join(thread, NULL);
    compare_runs();
    gpuring_consumer_interrupt(me.consumer, 0);
    drive_until_ahead(camera);
    end_drive();
}

/* Waiting for the whole context would never end if the drive's stream went on waiting. */
static void *publish_after_all_streams(void *producer)
{
    struct gpuring_frame *frame;

    for (int i = 0; i < 6; i++) {
        nap(PAUSE);
        OK(gpuring_stream_sync(me.ring, GPURING_ALL_STREAMS));
        OK(gpuring_reserve(producer, PATIENCE, &frame));
        fill(frame, WRITING);
        OK(gpuring_publish(frame, GPURING_ALL_STREAMS));
    }
    gpuring_producer_free(producer);
    return NULL;
}

TEST(a_producer_that_waits_for_the_waiting_stream_is_let_through, NEEDS_CUDA)
{
    struct gpuring_producer *own;
    pthread_t thread;

    create();
    OK(try_consumer());
    OK(try_drive());
    OK(gpuring_producer_new(me.ring, NULL, &own));
    ck_assert(!pthread_create(&thread, NULL, publish_after_all_streams, own));
    ck_assert_int_eq(drive_to_the_end(), -EPIPE);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(driven.received, 6);
    end_drive();
}

static void *wait_for_stream(void *which)
{
    OK(gpuring_stream_sync(me.ring, which));
    return NULL;
}

TEST_EACH(no_stream_waits_while_another_thread_needs_it, NEEDS_CUDA, 2)
{
    gpuring_stream legacy = (gpuring_stream)1;
    pthread_t thread;

    create();
    OK(try_consumer());
    OK(try_drive(.stream = _i ? legacy : NULL));
    struct peer *camera = producer_peer();
    for (int i = 0; i < 10; i++) {
        ck_assert(!pthread_create(&thread, NULL, wait_for_stream, _i ? NULL : GPURING_ALL_STREAMS));
        pthread_join(thread, NULL);
        start(camera, send_slowly, 1);
        OK(try_driven(PATIENCE));
        OK(gpuring_stream_sync(me.ring, legacy));
        release_driven();
        finish(camera);
    }
    ck_assert_uint_eq(gpuring_drive_ahead(driven.drive), 0);
    if (!_i)
        drive_until_ahead(camera);
    end_drive();
}

TEST(frames_that_the_reader_skips_start_nothing, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = producer_peer();
    drive_until_ahead(camera);
    uint64_t wanted = driven.received + 4;
    OK(gpuring_consumer_skip_to(me.consumer, wanted));
    start(camera, send_slowly, 5);
    OK(try_driven(PATIENCE));
    ck_assert_uint_eq(me.frame->skipped, 4);
    ck_assert_uint_eq(release_driven(), wanted);
    finish(camera);
    end_drive();
}

TEST(a_frame_that_is_held_already_can_be_run_on, NEEDS_CUDA)
{
    create();
    OK(try_consumer());
    struct gpuring_consumer *other = me.consumer;
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = in(producer_peer(), send_n, 1);
    OK(try_driven(PATIENCE));
    release_driven();
    OK(gpuring_acquire(other, GPURING_NO_STREAM, PATIENCE, &me.frame));
    for (int i = 0; i < 20; i++, driven.received++)
        OK(gpuring_drive_run(driven.drive, me.frame));
    release_driven();
    compare_runs();
    FAILS(gpuring_drive_run(driven.drive, me.frame), -EINVAL, "not held");
    leave(other);
    drive_until_ahead(camera);
    end_drive();
}

static ACTION(drive_for_ever)
{
    attach();
    OK(try_consumer(.role = n));
    OK(try_drive());
    board->word[0] = 1;
    ck_assert_int_eq(drive_to_the_end(), -EPIPE);
    end_drive();
}

/* Its stream runs on while it is stopped, so the frame must still be there when it wakes. */
TEST_EACH(a_stopped_reader_keeps_the_frame_that_it_was_offered, NEEDS_CUDA, 2)
{
    create(.slots = 5);
    OK(try_producer(.flags = GPURING_PRODUCER_LIVE));
    struct peer *reader = start(spawn(), drive_for_ever, _i ? GPURING_LATEST : GPURING_LOSSLESS);
    EVENTUALLY(board->word[0]);
    for (int round = 0; round < 5; round++) {
        send_slowly(3);
        nap(PAUSE);
        stop_peer(reader);
        send_frames(me.producer, 100);
        continue_peer(reader);
    }
    leave(me.producer);
    finish(reader);
}

TEST(a_reader_that_is_killed_while_waiting_keeps_no_slot, NEEDS_CUDA)
{
    create(.slots = 2);
    OK(try_producer());
    struct peer *reader = start(spawn(), drive_for_ever, GPURING_LOSSLESS);
    EVENTUALLY(board->word[0]);
    send_slowly(3);
    nap(PAUSE);
    stop_peer(reader);
    send_frames(me.producer, 1);
    kill_peer(reader);
    EVENTUALLY(members() == 1);
    OK(try_consumer(.max_holds = 2));
    send_frames(me.producer, 2);
    expect(me.consumer, 4, 2);
    send_frames(me.producer, 2);
    expect(me.consumer, 6, 2);
}

static ACTION(grow)
{
    nap(PAUSE);
    OK(gpuring_reserve_size(me.producer, n, PATIENCE, &me.frame));
    me.frame->used = FRAME_SIZE;
    publish(me.frame);
}

static ACTION(send_small_slowly)
{
    for (long i = 0; i < n; i++)
        grow(FRAME_SIZE);
}

TEST(frames_are_found_as_the_ring_grows, NEEDS_CUDA)
{
    create(.flags = GPURING_GROW, .slot_size = FRAME_SIZE, .slots = 3);
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = producer_peer();
    for (long size = 4 << 20; size <= 16 << 20; size *= 2) {
        start(camera, grow, size);
        for (int i = 0; i < 6; i++) {
            OK(try_driven(PATIENCE));
            release_driven();
            start(finish(camera), send_small_slowly, i < 5);
        }
        finish(camera);
    }
    end_drive();
}

static ACTION(replace_and_produce)
{
    create(.flags = GPURING_REPLACE, .slots = n);
    OK(try_producer());
}

TEST(a_drive_follows_its_reader_to_the_next_ring, NEEDS_CUDA)
{
    create(.slots = 3);
    OK(try_consumer(.flags = GPURING_FOLLOW));
    OK(try_drive());
    drive_until_ahead(producer_peer());
    struct peer *next = start(hire(), replace_and_produce, 7);
    FAILS(try_driven(PATIENCE), -ESTALE, "moved");
    drive_until_ahead(finish(next));
    end_drive();
}

static ACTION(begin_a_frame)
{
    reserve(me.producer);
}

static ACTION(end_the_frame)
{
    publish(me.frame);
}

static ACTION(send_a_misfit_and_a_frame)
{
    send_size(me.producer, FRAME_SIZE / 2);
    send_frames(me.producer, 1);
}

TEST(a_refused_frame_passes_on_what_was_missed_between_rings, NEEDS_CUDA)
{
    create(.slots = 3);
    OK(try_consumer(.flags = GPURING_FOLLOW));
    OK(try_drive());
    struct peer *old = in(producer_peer(), begin_a_frame, 0);
    struct peer *next = start(hire(), replace_and_produce, 7);
    FAILS(try_driven(PATIENCE), -ESTALE, "moved");
    in(old, end_the_frame, 0);
    in(finish(next), send_a_misfit_and_a_frame, 0);
    FAILS(try_driven(PATIENCE), -EINVAL, "bytes");
    OK(try_driven(PATIENCE));
    ck_assert_uint_eq(me.frame->skipped, 2);
    release_driven();
    end_drive();
}

TEST(stages_come_before_the_graph, NEEDS_CUDA)
{
    create(.stages = 1);
    OK(try_consumer());
    OK(try_drive());
    start(consumer_peer(.role = GPURING_STAGE), drain_all, 10);
    start(producer_peer(), send_slowly_and_end, 10);
    ck_assert_int_eq(drive_to_the_end(), -EPIPE);
    ck_assert_uint_eq(driven.received, 10);
    end_drive();
}

TEST_EACH(a_release_on_any_stream_follows_the_run, NEEDS_CUDA, 2)
{
    create(.slots = 1);
    OK(try_consumer());
    OK(try_drive());
    struct peer *camera = producer_peer();
    warm_up(camera);
    in(camera, send_n, 1);
    stall(READING);
    OK(try_driven(PATIENCE));
    OK(gpuring_release(me.frame, _i ? GPURING_NO_STREAM : stream(SPARE)));
    ck_assert(!finished(start(camera, send_n, 1), MOMENT));
    unstall(READING);
    finish(camera);
    end_drive();
}

/* The first write of a publish is its fence. Any later ones are the trigger and the second fence.
 */
static bool send_with_a_failure(int nth_write)
{
    HOOK(test_driver_fail)(text("cuStreamWriteValue64_v2:%d", nth_write));
    send_slowly(1);
    bool has_failed = HOOK(test_driver_failed_call)();
    HOOK(test_driver_fail)(NULL);
    return has_failed;
}

TEST_EACH(a_producer_that_cannot_ring_only_costs_time, NEEDS_TEST_DRIVER, 2)
{
    create();
    OK(try_producer());
    struct peer *reader = start(spawn(), drive_for_ever, GPURING_LOSSLESS);
    EVENTUALLY(board->word[0]);
    EVENTUALLY(send_with_a_failure(2 + _i));
    send_slowly(12);
    leave(me.producer);
    finish(reader);
}

TEST(every_failure_in_making_a_drive_leaves_nothing, NEEDS_TEST_DRIVER)
{
    create();
    OK(try_consumer());
    OK(try_drive());
    gpuring_graph graph = counting_graph(false);
    int64_t ranges = HOOK(test_driver_count)(TEST_DRIVER_RANGES, 0);
    int nth = 0;
    do {
        HOOK(test_driver_fail)(text("%d", ++nth));
        (void)try_drive(.graph = graph);
    } while (HOOK(test_driver_failed_call)());
    HOOK(test_driver_fail)(NULL);
    ck_assert_int_gt(nth, 10);
    ck_assert_int_eq(HOOK(test_driver_count)(TEST_DRIVER_RANGES, 0), ranges);
    end_drive();
}
