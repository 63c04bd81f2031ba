/* Origins: tying a result to the frame that it came from. */
#include "sets.h"

static void expect_id(struct gpuring_frame_id got, struct gpuring_frame_id wanted)
{
    ck_assert_uint_eq(got.ring, wanted.ring);
    ck_assert_uint_eq(got.sequence, wanted.sequence);
}

/* Publishes a result of a frame in a new ring, and acquires that. */
static struct gpuring_frame *derive(const struct gpuring_frame *from, const char *name)
{
    OK(create_ring(name, SIZED(gpuring_options, .slots = 1)));
    OK(try_consumer());
    struct gpuring_frame *result = reserve(producer());
    OK(gpuring_origin_of(from, &result->origin));
    publish(result);
    return acquire(me.consumer);
}

TEST(an_origin_names_the_first_frame_and_the_step_before, ANYWHERE)
{
    create();
    OK(try_consumer(.role = GPURING_LATEST));
    send_frames(producer(), 3);
    struct gpuring_frame *picture = reserve(me.producer);
    picture->capture_time_ns = 77;
    picture->capture_clock = GPURING_CLOCK_CAMERA;
    FAILS(gpuring_origin_of(picture, &picture->origin), -EINVAL, "no id");
    publish(picture);
    settle();
    picture = acquire(me.consumer);
    ck_assert_uint_eq(picture->origin.id.ring, 0);

    struct gpuring_frame *boxes = derive(picture, "boxes"), *tracks = derive(boxes, "tracks");
    expect_id(boxes->origin.parent, picture->id);
    expect_id(tracks->origin.parent, boxes->id);
    expect_id(tracks->origin.id, picture->id);
    ck_assert_str_eq(tracks->origin.ring, RING);
    ck_assert_int_eq(tracks->origin.publish_time_ns, picture->publish_time_ns);
    ck_assert_int_eq(tracks->origin.capture_time_ns, 77);
    ck_assert_int_eq(tracks->origin.capture_clock, GPURING_CLOCK_CAMERA);
    release(picture);
    release(boxes);
    release(tracks);

    /* The slot's next frame has none. */
    send_frames(me.producer, 1);
    ck_assert_uint_eq(acquire(me.consumer)->origin.id.ring, 0);
    release(me.frame);
    struct gpuring_frame *bad = reserve(me.producer);
    memset(&bad->origin, 'x', sizeof bad->origin);
    FAILS(gpuring_publish(bad, GPURING_NO_STREAM), -EINVAL, "origin");
    OK(gpuring_cancel(bad, GPURING_NO_STREAM));
}

/* == Finding == */

static uint64_t slots_needed;

static struct gpuring_frame_origin origin_at(uint64_t sequence)
{
    return (struct gpuring_frame_origin){.id = {ring_status().id, sequence}, .ring = RING};
}

static int try_find(struct gpuring_frame_origin origin, int64_t timeout_ns)
{
    return gpuring_consumer_find(me.consumer, &origin, timeout_ns, &me.frame, &slots_needed);
}

static struct gpuring_frame *find(uint64_t sequence)
{
    OK(try_find(origin_at(sequence), PATIENCE));
    ck_assert_uint_eq(me.frame->sequence, sequence);
    return me.frame;
}

TEST(a_frame_is_lent_or_the_slots_that_would_have_kept_it_are_told, ANYWHERE)
{
    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LOSSY));
    send_frames(producer(), 9);
    release(find(5));
    FAILS(try_find(origin_at(1), PATIENCE), -ENODATA, "has 4 slots, and 9 would");
    ck_assert_uint_eq(slots_needed, 9);
    FAILS(try_find(origin_at(9), PATIENCE), -ENOENT);
    FAILS(try_find((struct gpuring_frame_origin){0}, 0), -EINVAL, "no origin");
    ck_assert_uint_eq(acquire(me.consumer)->skipped, 5);
    release(me.frame);
    expect(me.consumer, 6, 3);
}

TEST_EACH(frames_that_are_found_never_hold_up_a_producer, ANYWHERE, 2)
{
    create(.slots = 4);
    OK(try_consumer(.role = _i ? GPURING_LOSSLESS : GPURING_LATEST, .max_holds = _i ? 4 : 2));
    send_frames(producer(), 3);
    if (_i)
        expect(me.consumer, 0, 3);
    settle();
    struct gpuring_frame *first = find(0), *second = find(1);
    FAILS(try_find(origin_at(2), 0), _i ? -ENOSPC : -ENOBUFS);
    for (int i = 3; i < 40; i++) {
        send_frames(me.producer, 1);
        if (_i)
            expect(me.consumer, i, 1);
    }
    ck_assert_ptr_eq(find(0), first); /* although the log has forgotten it */
    release(first);
    release(first);
    release(second);
}

TEST(a_frame_that_is_found_and_acquired_is_held_until_both_are_released, ANYWHERE)
{
    create(.slots = 3);
    OK(try_consumer());
    send_frames(producer(.max_holds = 1), 3);
    struct gpuring_frame *found = find(0);
    ck_assert_ptr_eq(acquire(me.consumer), found);
    release(found);
    settle();
    FAILS(try_reserve(me.producer, MOMENT), -ETIMEDOUT);
    release(found);
    FAILS(gpuring_release(found, GPURING_NO_STREAM), -EINVAL, "not held");
    send_frames(me.producer, 1);
    expect(me.consumer, 1, 3);
    ck_assert_uint_eq(consumer_info(me.consumer).received, 4);
}

TEST_EACH(each_users_stream_keeps_a_shared_frame, NEEDS_CUDA, 2)
{
    create(.slots = 3);
    OK(try_consumer());
    send_frames(producer(), 3);
    struct gpuring_frame *frames[] = {acquire(me.consumer), acquire(me.consumer)};
    ck_assert_ptr_eq(find(0), frames[0]);
    stall(READING);
    release(frames[0]);
    OK(gpuring_release_many(frames, 1 + _i, stream(SPARE)));
    FAILS(try_find(origin_at(0), MOMENT), -ETIMEDOUT); /* its fence is still in use */
    ck_assert_uint_ne(slot_info(0).holders, 0);
    unstall(READING);
    release(find(0));
    if (!_i)
        release(frames[1]);
}

TEST(a_frame_is_found_only_once_its_stages_have_finished, ANYWHERE)
{
    create(.stages = 1);
    struct gpuring_consumer *stage = consumer(.role = GPURING_STAGE);
    FAILS(try_find(origin_at(0), 0), -EINVAL, "cannot find");
    OK(try_consumer(.role = GPURING_LATEST));
    send_frames(producer(), 2);
    struct gpuring_frame *open = acquire(stage);
    FAILS(try_find(origin_at(0), MOMENT), -ETIMEDOUT, "in a stage");
    pass_on(open);
    release(find(0));
    OK(gpuring_cancel(acquire(stage), GPURING_NO_STREAM));
    FAILS(try_find(origin_at(1), PATIENCE), -ENOENT, "dropped");
}

TEST(frames_are_found_on_both_sides_of_a_growth, ANYWHERE)
{
    create(.flags = GPURING_GROW, .slot_size = FRAME_SIZE);
    OK(try_consumer(.role = GPURING_LATEST));
    send_frames(producer(), 1);
    send_size(me.producer, 9 * FRAME_SIZE);
    for (int i = 0; i < 4; i++)
        release(find(i % 2));
}

TEST(after_a_replacement_each_origin_names_its_own_rings_frame, ANYWHERE)
{
    create(.slots = 8);
    struct gpuring_consumer *follower = consumer(.role = GPURING_LATEST, .flags = GPURING_FOLLOW);
    watch("r*");
    await_state(0, GPURING_SET_WAITING);
    send_frames(producer(), 1);
    struct gpuring_frame_origin origins[2] = {origin_at(0)};
    OK(gpuring_set_find(set, &origins[0], PATIENCE, &me.frame, NULL));
    release(me.frame);

    create(.slots = 9, .flags = GPURING_REPLACE);
    send_frames(producer(), 1);
    origins[1] = origin_at(0);
    OK(try_consumer(.role = GPURING_LATEST));
    FAILS(try_find(origins[0], PATIENCE), -ENOENT, "gone");
    me.consumer = follower;
    for (int i = 1; i >= 0; i--) { /* neither has read on to the new ring */
        OK(try_find(origins[i], PATIENCE));
        expect_id(me.frame->id, origins[i].id);
        release(me.frame);
    }
    OK(gpuring_set_find(set, &origins[1], PATIENCE, &me.frame, NULL));
    expect_id(me.frame->id, origins[1].id);
    release(me.frame);
    unwatch();
}

static void send_carried(uint64_t ring, uint64_t sequence)
{
    reserve(me.producer)->source_id = (struct gpuring_frame_id){ring, sequence};
    publish(me.frame);
    settle();
}

TEST(a_carried_frame_is_found_by_the_id_that_it_had_at_first, ANYWHERE)
{
    struct gpuring_frame_origin far = {.id = {7, 101}, .ring = "far"};

    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LATEST));
    OK(try_producer());
    send_carried(7, 100);
    FAILS(try_find(far, MOMENT), -ETIMEDOUT, "on its way");
    send_carried(7, 101);
    send_carried(7, 103);
    send_carried(8, 101);
    OK(try_find(far, 0));
    ck_assert_uint_eq(me.frame->sequence, 1);
    release(me.frame);
    far.id.sequence = 102;
    FAILS(try_find(far, PATIENCE), -ENOENT, "not among");
    far.id.sequence = 90;
    FAILS(try_find(far, PATIENCE), -ENODATA, "15 would");
    far.id.ring = 9;
    FAILS(try_find(far, PATIENCE), -ENOENT);
}

TEST(finding_beside_a_producer_that_runs_flat_out_gives_only_whole_frames, ANYWHERE)
{
    create(.slots = 4);
    OK(try_consumer(.role = GPURING_LOSSY));
    struct peer *peer = start(in(spawn(), join_as_producer, 0), send_forever, 0);
    struct gpuring_frame_origin origin = origin_at(0);
    EVENTUALLY(ring_status().published > 4);

    for (int found = 0, tries = 0; found < SCALED(300, 30); tries++) {
        origin.id.sequence = ring_status().published - 1 - tries % 4;
        int result = try_find(origin, PATIENCE);
        if (result == -ENODATA)
            continue;
        OK(result);
        ck_assert_uint_eq(me.frame->source_number, origin.id.sequence);
        release(me.frame);
        found++;
        if (tries % 3 == 0)
            release(acquire(me.consumer));
    }
    settle();
    kill_peer(peer);
}
