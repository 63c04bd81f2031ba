/* Batches of frames whose times agree. */
#include "sets.h"

#define BY_CAPTURE .match = GPURING_MATCH_CAPTURE_TIME, .within_ns = 2

static struct camera a, b, c;

/* The frame's source number is its time. */
static void shoot_by(struct camera *camera, uint32_t clock, int64_t time)
{
    struct gpuring_frame *frame = reserve(camera->producer);

    frame->capture_clock = clock;
    frame->capture_time_ns = clock ? time : 0;
    me.sent = time;
    publish(frame);
    settle();
}

static void shoot_at(struct camera *camera, int64_t time)
{
    shoot_by(camera, GPURING_CLOCK_ARRIVAL, time);
}

static void watch_a_pair(uint32_t flags)
{
    a = plug_in("a");
    b = plug_in("b");
    watch("?", .flags = flags);
    await_state(0, GPURING_SET_RUNNING);
    await_state(1, GPURING_SET_RUNNING);
}

TEST(the_newest_match_is_found_though_one_camera_lags, ANYWHERE)
{
    watch_a_pair(0);
    for (int time = 10; time <= 50; time += 10)
        shoot_at(&a, time);
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "'b'");
    shoot_at(&b, 11);
    shoot_at(&b, 25);
    shoot_at(&b, 32);
    shoot_at(&b, 37);
    expect_batch("a:30 b:32", BY_CAPTURE);
    FAILS(try_take(0, ROOM, BY_CAPTURE), -ETIMEDOUT);
    shoot_at(&b, 48);
    expect_batch("a:50 b:48", BY_CAPTURE);
    shoot_at(&b, 51);
    FAILS(try_take(0, ROOM, BY_CAPTURE), -ETIMEDOUT);
    for (int i = 0; i < 2; i++) {
        ck_assert_uint_eq(ring_info(i).received, 2);
        ck_assert_uint_eq(ring_info(i).skipped, 3);
    }
    expect_batch("b:51");
    unwatch();
}

TEST(a_camera_that_lags_past_the_slots_is_named_with_the_cure, ANYWHERE)
{
    watch_a_pair(GPURING_SET_WARN);
    for (int time = 10; time <= 150; time += 10)
        shoot_at(&a, time);
    for (int time = 10; time <= 30; time += 10) {
        shoot_at(&b, time);
        if (time < 30)
            FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "'b' is", "'a', whose 10 slots");
    }
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ENXIO, "give it 17 slots");
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "give it 17 slots");
    shoot_at(&b, 150);
    expect_batch("a:150 b:150", BY_CAPTURE);
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "no frame that matches");
    unwatch();
}

TEST(a_slow_caller_is_not_taken_for_a_lagging_camera, ANYWHERE)
{
    watch_a_pair(GPURING_SET_WARN);
    for (int time = 10; time <= 100; time += 10)
        shoot_at(&b, time);
    for (int time = 10; time <= 250; time += 10)
        shoot_at(&a, time);
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "no frame that matches");
    unwatch();
}

TEST(a_lossless_set_gives_every_match_and_strands_no_producer, ANYWHERE)
{
    watch_a_pair(GPURING_SET_LOSSLESS);
    for (int time = 10; time <= 50; time += 10)
        shoot_at(&a, time);
    shoot_at(&b, 9);
    shoot_at(&b, 30);
    unplug(&b);
    expect_batch("a:10 b:9", BY_CAPTURE);
    expect_batch("a:30 b:30", BY_CAPTURE);
    unplug(&a);
    FAILS(try_take(PATIENCE, ROOM, BY_CAPTURE), -EPIPE);
    ck_assert_uint_eq(ring_info(0).skipped, 3);
    unwatch();
}

TEST(a_rig_goes_on_without_a_camera_only_if_asked, ANYWHERE)
{
    watch_a_pair(0);
    c = plug_in("c");
    await_state(2, GPURING_SET_RUNNING);
    shoot_at(&a, 10);
    shoot_at(&b, 10);
    FAILS(try_take(MOMENT, ROOM, BY_CAPTURE), -ETIMEDOUT, "'c'");
    FAILS(try_take(0, ROOM, BY_CAPTURE, .min_frames = 2, .fill_ns = PATIENCE), -ETIMEDOUT);
    unplug(&c);
    expect_batch("a:10 b:10", BY_CAPTURE, .min_frames = 2, .fill_ns = GPURING_FOREVER);
    unwatch();
}

TEST(clocks_that_cannot_be_compared_are_refused, ANYWHERE)
{
    watch_a_pair(0);
    shoot_by(&b, GPURING_CLOCK_NONE, 1);
    FAILS(try_take(0, ROOM, BY_CAPTURE), -EDOM, "'b'", "no capture time");
    shoot_by(&a, GPURING_CLOCK_CAMERA, 10);
    shoot_by(&b, GPURING_CLOCK_ARRIVAL, 10);
    FAILS(try_take(0, ROOM, BY_CAPTURE), -EDOM, "'a' has capture times from its camera's", "'b'");
    shoot_by(&a, GPURING_CLOCK_DRIVER, 20);
    shoot_by(&b, GPURING_CLOCK_ARRIVAL, 20);
    expect_batch("a:20 b:20", BY_CAPTURE);
    ck_assert_uint_eq(ring_info(1).skipped, 2);
    OK(gpuring_publish(reserve(a.producer), GPURING_NO_STREAM));
    FAILS(try_take(0, ROOM, .match = GPURING_MATCH_SOURCE_TIME), -EDOM, "no source time");
    unwatch();
}

static void publish_at(struct camera *camera, int64_t source_time)
{
    reserve(camera->producer)->source_time_ns = source_time;
    OK(gpuring_publish(me.frame, GPURING_NO_STREAM));
}

TEST(source_times_match_however_far_apart_they_start, ANYWHERE)
{
    watch_a_pair(0);
    publish_at(&a, INT64_MIN + 1);
    publish_at(&b, INT64_MAX);
    FAILS(try_take(0, ROOM, .match = GPURING_MATCH_SOURCE_TIME, .within_ns = 5), -ETIMEDOUT);
    publish_at(&a, INT64_MAX - 5);
    ck_assert_int_eq(try_take(0, ROOM, .match = GPURING_MATCH_SOURCE_TIME, .within_ns = 5), 2);
    ck_assert_int_eq(batch.frames[0]->source_time_ns, INT64_MAX - 5);
    OK(gpuring_release_many(batch.frames, 2, GPURING_NO_STREAM));
    unwatch();
}
