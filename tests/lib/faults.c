/* A context fails at an awkward moment: in the middle of a call, or with nobody looking. */
#include <pthread.h>

#include "harness/halting.h"

static struct gpuring_frame *other_frame;

static void *find_the_fault(void *stream)
{
    FAILS(gpuring_cancel(other_frame, stream), -EIO);
    return NULL;
}

static ACTION(fault_and_find_it)
{
    let_it_fault();
    find_the_fault(stream(WRITING));
}

static ACTION(publish_with_a_fault_at_step)
{
    other_frame = reserve(me.producer);
    reserve(me.producer);
    queue_a_fault();
    interject(n, fault_and_find_it);
    publish(me.frame);
}

TEST_EACH(a_frame_published_as_its_context_fails_is_lost, NEEDS_CUDA,
          STEP_PUBLISH_UNPINNED - STEP_PUBLISH_RECORDED + 1)
{
    struct peer *camera;

    create(.slots = 2);
    OK(try_consumer());
    camera = in(spawn(), join_as_producer, 2);
    in(camera, publish_with_a_fault_at_step, STEP_PUBLISH_RECORDED + _i);
    FAILS(gpuring_consumer_verify(me.consumer, 0), -EOWNERDEAD);
    ck_assert_int_eq(reap(start(camera, leave_the_ruins, 0)), 0);
    ck_assert_uint_eq(drain(me.consumer).received, 0);
    expect_nothing(me.consumer);
    ck_assert_uint_eq(consumer_info(me.consumer).lost, 1);

    /* The loss is remembered when the slot has a new frame. */
    send_frames(producer(), 2);
    FAILS(gpuring_consumer_verify(me.consumer, 0), -EOWNERDEAD);
    expect(me.consumer, 1, 2);
}

static pthread_t finder;
static atomic_bool judged, passed;

static ACTION(wait_for_the_pass)
{
    judged = true;
    EVENTUALLY(passed);
}

static ACTION(start_the_finder)
{
    let_it_fault();
    ck_assert_int_eq(pthread_create(&finder, NULL, find_the_fault, stream(WRITING)), 0);
    EVENTUALLY(judged);
}

static ACTION(let_the_finder_finish)
{
    passed = true;
    ck_assert_int_eq(pthread_join(finder, NULL), 0);
}

/* The finder sees the frame open, and the stage passes it on before the finder can lose it. */
static ACTION(pass_on_with_a_fault)
{
    struct gpuring_frame *frame = acquire(me.consumer);

    other_frame = acquire(me.consumer);
    queue_a_fault();
    interject(STEP_RELEASE_ORDERED, start_the_finder);
    interject(STEP_RECOVERY_FRAME_JUDGED, wait_for_the_pass);
    interject(STEP_RELEASE_STAGE_PASSED, let_the_finder_finish);
    pass_on(frame);
}

TEST(a_frame_passed_on_as_its_context_fails_is_lost, NEEDS_CUDA)
{
    struct peer *stage;

    create(.slots = 2, .stages = 1);
    OK(try_consumer());
    stage = make_consumer(spawn(),
                          SIZED(gpuring_consumer_options, .role = GPURING_STAGE, .max_holds = 2));
    send_frames(producer(), 2);
    in(stage, pass_on_with_a_fault, 0);
    expect_nothing(me.consumer);
    ck_assert_uint_eq(consumer_info(me.consumer).lost, 2);
    ck_assert_int_eq(reap(start(stage, leave_the_ruins, 0)), 0);
}

static ACTION(fault_with_two_frames_held)
{
    acquire(me.consumer);
    acquire(me.consumer);
    queue_a_fault();
    let_it_fault();
    FAILS(gpuring_release(me.frame, stream(WRITING)), -EIO);
}

TEST_EACH(a_frame_held_through_a_fault_and_a_crash_is_lost_once, NEEDS_CUDA, 2)
{
    struct gpuring_consumer_options options =
        SIZED(gpuring_consumer_options, .role = _i ? GPURING_STAGE : GPURING_WORKER, .max_holds = 2,
              .group = _i ? NULL : "group");
    struct gpuring_member_info info;
    struct peer *victim;

    create(.stages = _i);
    OK(new_consumer(options));
    victim = make_consumer(spawn(), options);
    send_frames(producer(), 2);
    kill_peer(in(victim, fault_with_two_frames_held, 0));
    EVENTUALLY(members() == 2);
    nap(MOMENT); /* the count follows the entry */
    info = consumer_info(me.consumer);
    ck_assert_uint_eq(info.next - info.first, 2);
    ck_assert_uint_eq(info.lost, 2);
}

static void *wait_for_an_answer(void *answers)
{
    struct gpuring_frame *frame;

    FAILS(gpuring_acquire(answers, NULL, PATIENCE, &frame), -EIO, "CUDA");
    return NULL;
}

/* With n, the wait begins first, and is asleep by the time that there is a ticket to watch. */
static ACTION(send_a_request_that_faults)
{
    pthread_t waiter;

    OK(create_ring("answers", SIZED(gpuring_options)));
    OK(try_consumer());
    if (n) {
        ck_assert_int_eq(pthread_create(&waiter, NULL, wait_for_an_answer, me.consumer), 0);
        nap(MOMENT);
    }
    queue_a_fault();
    send_frames(me.producer, 1);
    unstall(WRITING);
    if (n)
        ck_assert_int_eq(pthread_join(waiter, NULL), 0);
    else
        wait_for_an_answer(me.consumer);
}

TEST_EACH(a_wait_on_another_ring_finds_the_fault, NEEDS_CUDA, 2)
{
    struct peer *client;

    create();
    OK(try_consumer());
    client = in(in(spawn(), join_as_producer, 0), send_a_request_that_faults, _i);
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    ck_assert_int_eq(reap(start(client, leave_the_ruins, 0)), 0);
}

static ACTION(join_after_a_fault)
{
    other_frame = reserve(me.producer);
    queue_a_fault();
    fault_and_find_it(0);
    FAILS(try_consumer(), -EIO, "CUDA");
    FAILS(try_producer(), -EIO, "CUDA");
}

TEST(a_failed_context_cannot_join_again, NEEDS_CUDA)
{
    struct peer *victim;

    create();
    victim = in(in(spawn(), join_as_producer, 0), join_after_a_fault, 0);
    ck_assert_int_eq(reap(start(victim, leave_the_ruins, 0)), 0);
}

static ACTION(hold_a_frame_through_a_fault)
{
    acquire(me.consumer);
    queue_a_fault();
    let_it_fault();
    FAILS(try_acquire(me.consumer, PATIENCE), -EIO, "CUDA");
}

TEST(a_stage_that_waits_with_a_frame_finds_the_fault, NEEDS_CUDA)
{
    struct peer *stage;

    create(.stages = 1);
    OK(try_consumer());
    stage = make_consumer(spawn(), SIZED(gpuring_consumer_options, .role = GPURING_STAGE));
    send_frames(producer(), 1);
    in(stage, hold_a_frame_through_a_fault, 0);
    expect_nothing(me.consumer);
    ck_assert_uint_eq(consumer_info(me.consumer).lost, 1);
    ck_assert_int_eq(reap(start(stage, leave_the_ruins, 0)), 0);
}
