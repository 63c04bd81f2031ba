/* Which frames a set puts in a batch, and when. */
#include "sets.h"

static struct camera a, b, c;

static void watch_three(uint32_t flags)
{
    a = plug_in("a");
    b = plug_in("b");
    c = plug_in("c");
    watch("a b c", .flags = flags);
    for (int i = 0; i < 3; i++)
        await_state(i, GPURING_SET_RUNNING);
}

TEST(a_batch_has_the_newest_unseen_frame_of_each_ring, ANYWHERE)
{
    watch_three(0);
    FAILS(try_take(MOMENT, ROOM), -ETIMEDOUT, "no ring");
    ck_assert_int_eq(ring_info(0).last_frame_ns, GPURING_NO_TIME);
    shoot(&c, 1);
    shoot(&a, 25);
    ck_assert_int_eq(try_take(0, ROOM), 2);
    ck_assert_uint_eq(batch.frames[0]->skipped, 24);
    ck_assert_int_eq(ring_info(0).last_frame_ns, batch.frames[0]->publish_time_ns);
    ck_assert_str_eq(give_back(), "a:24 c:0");
    FAILS(try_take(0, ROOM), -ETIMEDOUT);
    ck_assert_uint_eq(ring_info(0).received, 1);
    ck_assert_uint_eq(ring_info(0).skipped, 24);
    unwatch();
}

TEST(rings_take_turns_and_those_left_out_lose_nothing, ANYWHERE)
{
    const char *turns[] = {"a:0 b:0", "a:1 c:1", "b:2 c:2", "a:3 b:3"};

    watch_three(0);
    for (int i = 0; i < COUNT(turns); i++) {
        shoot(&a, 1);
        shoot(&b, 1);
        shoot(&c, 1);
        OK(try_take(0, 2, .fill_ns = GPURING_FOREVER));
        ck_assert_str_eq(give_back(), turns[i]);
    }
    expect_batch("c:3");
    unwatch();
}

TEST(a_full_batch_is_waited_for_and_a_silent_ring_only_once, ANYWHERE)
{
    watch_three(0);
    shoot(&a, 1);
    shoot(&b, 1);
    FAILS(try_take(0, ROOM, .fill_ns = PATIENCE), -ETIMEDOUT);
    shoot(&c, 1);
    expect_batch("a:0 b:0 c:0", .fill_ns = GPURING_FOREVER);

    shoot(&a, 1);
    shoot(&b, 1);
    uint64_t began = kit_now_ns();
    expect_batch("a:1 b:1", .fill_ns = MOMENT);
    ck_assert_uint_ge(kit_now_ns() - began, MOMENT);
    shoot(&a, 1);
    shoot(&b, 1);
    ck_assert_int_eq(try_take(0, ROOM, .fill_ns = PATIENCE), 2);
    give_back();

    shoot(&c, 1);
    expect_batch("c:1");
    shoot(&a, 1);
    shoot(&b, 1);
    FAILS(try_take(0, ROOM, .fill_ns = PATIENCE), -ETIMEDOUT);
    leave(c.producer);
    ck_assert_int_eq(try_take(0, ROOM, .fill_ns = PATIENCE), 2);
    give_back();

    shoot(&a, 1);
    ck_assert_int_eq(try_take(MOMENT, ROOM, .fill_ns = GPURING_FOREVER), 1);
    give_back();
    unwatch();
}

TEST(an_old_frame_is_skipped_and_counted, ANYWHERE)
{
    watch_three(0);
    shoot(&a, 1);
    nap(2 * MS);
    FAILS(try_take(0, ROOM, .max_age_ns = MS), -ETIMEDOUT);
    ck_assert_uint_eq(ring_info(0).skipped, 1);
    ck_assert_uint_eq(ring_info(0).received, 0);
    shoot(&a, 1);
    OK(try_take(0, ROOM, .max_age_ns = PATIENCE));
    ck_assert_uint_eq(batch.frames[0]->skipped, 1);
    ck_assert_str_eq(give_back(), "a:1");
    unwatch();
}

TEST(a_ring_at_the_hold_limit_delays_no_other, ANYWHERE)
{
    a = plug_in("a");
    b = plug_in("b");
    watch("a b", .max_holds = 1);
    shoot(&a, 1);
    await_state(1, GPURING_SET_RUNNING);
    OK(try_take(PATIENCE, ROOM));
    struct gpuring_frame *held = batch.frames[0];
    shoot(&a, 1);
    shoot(&b, 1);
    expect_batch("b:0", .fill_ns = GPURING_FOREVER);
    leave(b.producer);
    FAILS(try_take(PATIENCE, ROOM), -ENOBUFS, "max_holds");
    release(held);
    expect_batch("a:1");
    unwatch();
}

TEST(a_frame_on_the_gpu_delays_no_other_and_comes_when_finished, NEEDS_CUDA)
{
    watch_three(0);
    shoot(&b, 1);
    stall(WRITING);
    me.sent = 0;
    send_frames(a.producer, 1);
    expect_batch("b:0");
    int fd = OK(gpuring_set_fd(set));
    FAILS(try_take(MOMENT, ROOM), -ETIMEDOUT);
    unstall(WRITING);
    do
        ck_assert(readable(fd, PATIENCE));
    while (try_take(0, ROOM) == -ETIMEDOUT);
    ck_assert_str_eq(give_back(), "a:0");
    unwatch();
}

TEST_EACH(a_lossless_set_gives_every_frame_and_then_ends, ANYWHERE, 2)
{
    a = plug_in("a");
    b = plug_in("b");
    shoot(&a, 3);
    watch("a b", .flags = GPURING_SET_LOSSLESS);
    await_state(0, GPURING_SET_RUNNING);
    shoot(&a, 7);
    FAILS(try_reserve(a.producer, 0), -ETIMEDOUT);
    shoot(&b, 1);
    unplug(&a);
    expect_batch("a:0 b:0", .fill_ns = GPURING_FOREVER);
    for (int i = 1; i < 10; i++)
        expect_batch(text("a:%d", i));
    FAILS(try_take(MOMENT, ROOM), -ETIMEDOUT);
    if (_i)
        gpuring_producer_fail(b.producer);
    unplug(&b);
    for (int i = 0; i < 2; i++)
        FAILS(try_take(PATIENCE, ROOM), _i ? -EOWNERDEAD : -EPIPE, _i ? "'b'" : "ended");
    ck_assert_uint_eq(ring_info(0).received, 10);
    ck_assert_uint_eq(ring_info(0).skipped, 0);
    unwatch();
}

static ACTION(send_a_file)
{
    struct camera file = plug_in(text("file%ld", n));

    OK(gpuring_producer_wait_consumers(file.producer, 1, PATIENCE));
    send_frames(file.producer, SCALED(1000, 100));
    unplug(&file);
}

TEST_EACH(every_frame_of_busy_rings_is_accounted_for, ANYWHERE, 2)
{
    struct peer *senders[] = {start(hire(), send_a_file, 0), start(hire(), send_a_file, 1)};
    uint64_t next[2] = {0};

    watch("file0 file1", .flags = _i ? GPURING_SET_LOSSLESS : 0);
    while (next[0] + next[1] < 2 * (uint64_t)SCALED(1000, 100)) {
        OK(try_take(PATIENCE, ROOM));
        for (int i = 0; i < batch.count; i++) {
            const struct gpuring_frame *frame = batch.frames[i];
            ck_assert_uint_eq(frame->sequence, next[batch.indexes[i]] + (_i ? 0 : frame->skipped));
            next[batch.indexes[i]] = frame->sequence + 1;
        }
        give_back();
    }
    for (int i = 0; i < 2; i++) {
        finish(senders[i]);
        ck_assert_uint_eq(ring_info(i).received + ring_info(i).skipped, next[i]);
    }
    unwatch();
}

TEST(a_frame_outlives_its_set_and_names_its_ring, ANYWHERE)
{
    struct gpuring_memory memory = SIZED(gpuring_memory);
    struct gpuring *ring;

    watch_three(0);
    shoot(&b, 1);
    ck_assert_int_eq(gpuring_set_acquire(set, NULL, PATIENCE, &me.frame, NULL, 1), 1);
    unwatch();
    OK(gpuring_frame_ring(me.frame, &ring));
    OK(gpuring_get_memory(ring, &memory));
    ck_assert_ptr_eq(me.frame->data, (const char *)memory.base + me.frame->offset);
    gpuring_close(ring);
    release(me.frame);
}

TEST(bad_arguments_are_named, ANYWHERE)
{
    struct gpuring_set_info info = SIZED(gpuring_set_info);

    FAILS(gpuring_set_new(NULL, 0, NULL, &set), -EINVAL, "names");
    FAILS(try_watch("a b/*"), -EINVAL, "slash");
    FAILS(try_watch("a "), -EINVAL, "empty");
    FAILS(try_watch("a", .flags = 1U << 30), -EINVAL, "flags");
    FAILS(try_watch("a", .ring_flags = GPURING_REPLACE), -EINVAL, "flags");
    FAILS(try_take(0, ROOM), -EINVAL, "NULL");
    watch("a", .flags = GPURING_SET_LOSSLESS);
    FAILS(try_take(0, 0), -EINVAL, "room");
    FAILS(try_take(0, ROOM, .match = 3), -EINVAL, "match");
    FAILS(try_take(0, ROOM, .within_ns = 1), -EINVAL, "within_ns");
    FAILS(try_take(0, ROOM, .max_age_ns = 1), -EINVAL, "lossless");
    FAILS(try_take(0, 1, .match = GPURING_MATCH_SOURCE_TIME), -EINVAL, "needs 2");
    FAILS(gpuring_set_describe(set, 1, &info), -ENOENT);
    unwatch();
}
