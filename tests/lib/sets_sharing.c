/* Sets as stages and as groups. */
#include "sets.h"

static struct camera plug_in_with_stage(const char *name)
{
    OK(create_ring(name, SIZED(gpuring_options, .stages = 1)));
    return (struct camera){.ring = me.ring, .producer = producer()};
}

TEST(a_set_is_the_stage_of_each_ring, ANYWHERE)
{
    struct camera a = plug_in_with_stage("a");
    struct gpuring_consumer *after_a = consumer();

    shoot(&a, 2);
    watch("?", .reader = &SIZED(gpuring_consumer_options, .role = GPURING_STAGE));
    struct camera b = plug_in_with_stage("b");
    struct gpuring_consumer *after_b = consumer();
    shoot(&b, 1);
    await_state(1, GPURING_SET_RUNNING);
    ck_assert_int_eq(try_take(PATIENCE, ROOM, .fill_ns = PATIENCE), 2);
    expect_nothing(after_a);
    batch.frames[0]->source_number = 70;
    OK(gpuring_release(batch.frames[0], GPURING_NO_STREAM));
    OK(gpuring_cancel(batch.frames[1], GPURING_NO_STREAM));
    ck_assert_uint_eq(acquire(after_a)->source_number, 70);
    release(me.frame);
    expect_nothing(after_b);
    expect_batch("a:1");
    FAILS(try_take(0, ROOM, .match = GPURING_MATCH_SOURCE_TIME), -EINVAL, "cannot match");
    leave(a.producer);
    leave(b.producer);
    FAILS(try_take(PATIENCE, ROOM), -EPIPE, "ended");
    unwatch();
}

TEST(two_sets_of_a_group_share_the_frames, ANYWHERE)
{
    struct gpuring_consumer_options worker = {
        .struct_size = sizeof worker, .role = GPURING_WORKER, .group = "models"};
    struct camera a = plug_in("a");
    struct gpuring_set *sets[2];

    for (int i = 0; i < 2; i++) {
        watch("a", .reader = &worker);
        await_state(0, GPURING_SET_RUNNING);
        sets[i] = set;
    }
    shoot(&a, 4);
    for (int i = 0; i < 4; i++) {
        set = sets[i % 2];
        expect_batch(text("a:%d", i));
    }
    for (int i = 0; i < 2; i++) {
        set = sets[i];
        FAILS(try_take(0, ROOM), -ETIMEDOUT, "no batch");
        ck_assert_uint_eq(ring_info(0).received, 4);
        unwatch();
    }
    unplug(&a);
}
