/* How a set finds its rings, keeps them, and lets them go. */
#include "sets.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define LINGER (20 * MS)

/* Keeps the set's caller at work, since that is who leaves a ring. */
#define WHILE_WAITING(condition) EVENTUALLY(try_take(MS, ROOM) == -ETIMEDOUT && (condition))

static bool has_index(uint32_t index)
{
    struct gpuring_set_info info = SIZED(gpuring_set_info);

    return gpuring_set_describe(set, index, &info) == 0;
}

TEST(indexes_go_to_names_then_to_present_rings_then_to_newcomers, ANYWHERE)
{
    const char *order[] = {"yard", "door", "cam2", "cam7", "cam1"};

    plug_in("cam7");
    plug_in("cam2");
    plug_in("other");
    SYS(mkdir(text("%s/gpuring.cam0", ring_directory()), 0700));
    watch("yard cam* door yard c?m2");
    struct camera late = plug_in("cam1"), door = plug_in("door");
    shoot(&late, 1);
    expect_batch("cam1:0");
    shoot(&door, 1);
    expect_batch("door:0");
    for (int i = 0; i < COUNT(order); i++)
        ck_assert(!strcmp(ring_info(i).name, order[i]));
    ck_assert(!has_index(COUNT(order)));
    ck_assert_uint_eq(ring_info(0).state, GPURING_SET_WAITING);
    unwatch();
}

static ACTION(be_the_camera)
{
    struct camera camera = plug_in(RING);

    camera.sent = n;
    shoot(&camera, 1);
}

TEST(a_ring_is_followed_across_a_crash_an_end_and_a_replacement, ANYWHERE)
{
    watch("r*");
    struct peer *victim = in(hire(), be_the_camera, 10);
    expect_batch("ring:10");
    kill_peer(victim);
    await_state(0, GPURING_SET_CRASHED);

    struct camera camera = plug_in(RING);
    shoot(&camera, 1);
    expect_batch("ring:0");
    ck_assert_uint_eq(ring_info(0).state, GPURING_SET_RUNNING);
    unplug(&camera);
    await_state(0, GPURING_SET_ENDED);

    create(.slot_size = UINT64_C(2) * FRAME_SIZE, .flags = GPURING_REPLACE);
    camera = (struct camera){me.ring, producer(), 20};
    shoot(&camera, 2);
    OK(try_take(PATIENCE, ROOM));
    ck_assert_uint_eq(batch.frames[0]->capacity, UINT64_C(2) * FRAME_SIZE);
    ck_assert_str_eq(give_back(), "ring:21");
    ck_assert_uint_eq(ring_info(0).received, 3);
    ck_assert_uint_eq(ring_info(0).skipped, 1);
    ck_assert(!has_index(1));
    unwatch();
}

TEST(a_stopped_ring_delays_no_other_and_joins_when_it_continues, ANYWHERE)
{
    struct peer *stopped = in(hire(), be_the_camera, 5);
    struct camera camera = plug_in("well");

    stop_peer(stopped);
    watch(RING " well");
    shoot(&camera, 1);
    expect_batch("well:0");
    if (backend == ON_HOST) {
        EVENTUALLY(ring_info(0).error == -ETIMEDOUT);
        ck_assert_uint_eq(ring_info(0).state, GPURING_SET_WAITING);
    }
    continue_peer(stopped);
    expect_batch("ring:5");
    ck_assert_int_eq(ring_info(0).error, 0);
    unwatch();
}

TEST(a_ring_that_cannot_be_joined_says_why_and_is_tried_again, ANYWHERE)
{
    create(.slots = 4);
    struct camera camera = {me.ring, producer(), 0};
    OK(try_consumer(.role = GPURING_LATEST));
    watch(RING);
    await_state(0, GPURING_SET_FAILED);
    struct gpuring_set_info info = ring_info(0);
    ck_assert_int_eq(info.error, -ENOSPC);
    ck_assert_ptr_nonnull(strstr(info.reason, "slots"));
    leave(me.consumer);
    shoot(&camera, 1);
    expect_batch("ring:0");
    ck_assert(!ring_info(0).reason[0]);
    unwatch();
}

TEST(two_sets_let_a_removed_camera_go_and_find_it_again, ANYWHERE)
{
    struct camera camera = plug_in(RING);
    struct gpuring_frame *frame;

    watch("r*", .linger_ns = LINGER);
    await_state(0, GPURING_SET_RUNNING);
    struct gpuring_set *other = set;
    watch("r*", .linger_ns = LINGER);
    await_state(0, GPURING_SET_RUNNING);
    unplug(&camera);
    WHILE_WAITING(gpuring_set_acquire(other, NULL, 0, &frame, NULL, 1) == -ETIMEDOUT &&
                  files_left() == 0);
    gpuring_set_free(other);
    ck_assert_uint_eq(ring_info(0).state, GPURING_SET_ENDED);
    camera = plug_in(RING);
    shoot(&camera, 1);
    expect_batch("ring:0");
    unwatch();
}

TEST(a_set_stays_while_anyone_could_start_a_producer, ANYWHERE)
{
    struct peer *holder = in(hire(), create_slots, 8);

    watch(RING, .linger_ns = LINGER);
    FAILS(try_take(10 * LINGER, ROOM), -ETIMEDOUT);
    in(in(holder, join_as_producer, 0), send_and_end, 1);
    OK(try_take(PATIENCE, ROOM));
    give_back();
    FAILS(try_take(5 * LINGER, ROOM), -ETIMEDOUT);
    kill_peer(holder);
    WHILE_WAITING(files_left() == 0);
    unwatch();
}

/* Another set, which lingers for long, keeps the ring. Gives a handle that the first set cannot
 * tell from a set's. */
static struct gpuring *keep_by_another_set(struct gpuring_set **other)
{
    struct gpuring *ring;

    watch(RING, .linger_ns = PATIENCE * 2);
    EVENTUALLY(gpuring_set_ring(set, 0, &ring) == 0);
    *other = set;
    return ring;
}

static uint32_t consumers_of(struct gpuring *ring)
{
    struct gpuring_status status = SIZED(gpuring_status);

    OK(gpuring_get_status(ring, &status));
    return status.consumers;
}

TEST_EACH(any_new_producer_brings_a_set_back_and_no_frame_repeats, ANYWHERE, 4)
{
    struct camera camera = plug_in(RING);
    struct gpuring_set *other;
    struct gpuring *kept = keep_by_another_set(&other);

    watch(RING " absent", .linger_ns = LINGER, .flags = _i % 2 ? GPURING_SET_LOSSLESS : 0);
    shoot(&camera, 1);
    expect_batch("ring:0");
    unplug(&camera);
    WHILE_WAITING(consumers_of(kept) == 1);
    if (_i < 2)
        camera = plug_in(RING);
    else
        OK(gpuring_producer_new(kept, NULL, &camera.producer));
    camera.sent = 1;
    await_state(0, GPURING_SET_RUNNING);
    FAILS(try_take(5 * LINGER, ROOM), -ETIMEDOUT);
    shoot(&camera, 1);
    expect_batch("ring:1");
    ck_assert_uint_eq(ring_info(0).received, 2);
    ck_assert_uint_eq(ring_info(0).skipped, 0);
    if (_i >= 2)
        gpuring_producer_free(camera.producer);
    gpuring_close(kept);
    gpuring_set_free(other);
    unwatch();
}

TEST(a_handle_that_has_a_follower_may_still_start_a_producer, ANYWHERE)
{
    create();
    OK(try_consumer(.role = GPURING_LATEST, .flags = GPURING_FOLLOW));
    watch(RING, .linger_ns = LINGER);
    FAILS(try_take(10 * LINGER, ROOM), -ETIMEDOUT);
    shoot(&(struct camera){me.ring, producer(), 0}, 1);
    expect_batch("ring:0");
    unwatch();
}

static ACTION(replace_with_slots)
{
    create(.slots = n, .flags = GPURING_REPLACE);
    shoot(&(struct camera){me.ring, producer(), n}, 1);
}

TEST(work_on_a_replaced_ring_delays_no_call, NEEDS_TEST_DRIVER)
{
    struct peer *camera = in(hire(), be_the_camera, 0);

    watch(RING);
    OK(try_take(PATIENCE, ROOM));
    stall(READING);
    release(batch.frames[0]);
    in(in(camera, replace_with_slots, 7), leave_ring, 0);
    OK(try_take(PATIENCE, ROOM));
    unstall(READING);
    ck_assert_str_eq(give_back(), "ring:7");
    unwatch();
}

TEST(a_replacement_that_cannot_be_joined_fails_alone_and_the_next_is_read, ANYWHERE)
{
    struct camera other = plug_in("other");
    struct peer *camera = in(hire(), be_the_camera, 0);

    watch(RING " other");
    expect_batch("ring:0");
    in(camera, replace_with_slots, 2);
    await_state(0, GPURING_SET_FAILED);
    shoot(&other, 1);
    expect_batch("other:0");
    in(camera, replace_with_slots, 7);
    expect_batch("ring:7");
    ck_assert_uint_eq(ring_info(0).skipped, 1);
    unwatch();
}

TEST(leaving_a_replaced_ring_does_not_hide_that_the_next_cannot_be_joined, ANYWHERE)
{
    struct camera camera = plug_in(RING);
    struct gpuring *ring = NULL;

    watch("r*", .flags = GPURING_SET_LOSSLESS, .max_holds = 4, .linger_ns = LINGER);
    await_state(0, GPURING_SET_RUNNING);
    in(hire(), replace_with_slots, 2);
    unplug(&camera);
    EVENTUALLY((gpuring_close(ring), gpuring_set_ring(set, 0, &ring) == -ENOENT));
    ck_assert_uint_eq(ring_info(0).state, GPURING_SET_FAILED);
    FAILS(try_take(PATIENCE, ROOM), -EOWNERDEAD, "could not be joined");
    unwatch();
}

TEST(a_busy_set_keeps_and_gives_only_the_last_of_many_replacements, ANYWHERE)
{
    struct peer *camera = in(hire(), be_the_camera, 0);

    watch(RING);
    expect_batch("ring:0");
    int before = open_descriptors();
    for (int slots = 5; slots <= 9; slots++)
        in(camera, replace_with_slots, slots);
    EVENTUALLY(open_descriptors() < before + 15);
    expect_batch("ring:9");
    ck_assert_uint_eq(ring_info(0).skipped, 4);
    unwatch();
}

TEST_EACH(rings_are_found_in_a_directory_that_was_made_anew, ANYWHERE, 2)
{
    int in_use = SYS(open(ring_directory(), O_RDONLY | O_CLOEXEC));

    watch(_i ? "r*" : RING, .flags = GPURING_SET_LOSSLESS);
    FAILS(try_take(MOMENT, ROOM), -ETIMEDOUT);
    SYS(rmdir(ring_directory()));
    SYS(mkdir(ring_directory(), 0700));
    struct camera camera = plug_in(RING);
    shoot(&camera, 1);
    expect_batch("ring:0");
    close(in_use);
    unwatch();
}

TEST(a_host_ring_is_opened_for_the_gpu_when_asked, NEEDS_CUDA)
{
    kit();
    create(.memory = GPURING_MEMORY_HOST);
    OK(gpuring_publish(reserve(producer()), GPURING_NO_STREAM));
    watch(RING, .ring_flags = GPURING_FOR_GPU);
    OK(try_take(PATIENCE, ROOM));
    OK(gpuring_release(batch.frames[0], stream(READING)));
    unwatch();
}

static ACTION(read_256_rings)
{
    enum { RINGS = 256 };
    struct gpuring_options options =
        SIZED(gpuring_options, .slot_size = 64, .slots = 4, .memory = GPURING_MEMORY_HOST);
    static struct camera cameras[RINGS];
    struct rlimit files;

    SYS(getrlimit(RLIMIT_NOFILE, &files));
    files.rlim_cur = files.rlim_max;
    SYS(setrlimit(RLIMIT_NOFILE, &files));
    int count = files.rlim_cur > (rlim_t)RINGS * 20 ? RINGS : (int)files.rlim_cur / 20;
    watch("cam*");
    for (int i = 0; i < count; i++) {
        OK(gpuring_create(text("cam%d", i), &options, &cameras[i].ring));
        OK(gpuring_producer_new(cameras[i].ring, NULL, &cameras[i].producer));
        OK(gpuring_publish(reserve(cameras[i].producer), GPURING_NO_STREAM));
    }
    EVENTUALLY(has_index(count - 1));
    ck_assert_int_eq(
        try_take(PATIENCE, ROOM, .fill_ns = GPURING_FOREVER, .max_age_ns = GPURING_FOREVER), count);
    OK(gpuring_release_many(batch.frames, count, GPURING_NO_STREAM));
    unwatch();
    for (int i = 0; i < count; i++) {
        gpuring_producer_free(cameras[i].producer);
        gpuring_close(cameras[i].ring);
    }
}

TEST(one_batch_has_hundreds_of_rings, NEEDS_NO_SANITIZER)
{
    in(spawn(), read_256_rings, 0);
}

TEST(a_ring_beyond_the_limit_is_reported_once_and_gets_the_next_free_index, ANYWHERE)
{
    static char names[GPURING_SET_MAX_RINGS][12];
    const char *list[GPURING_SET_MAX_RINGS] = {"cam*"};

    for (int i = 1; i < COUNT(list); i++) {
        snprintf(names[i], sizeof names[i], "%d", i);
        list[i] = names[i];
    }
    struct camera first = plug_in("cam1");
    OK(gpuring_set_new(list, COUNT(list), &SIZED(gpuring_set_options, .linger_ns = LINGER), &set));
    await_state(GPURING_SET_MAX_RINGS - 1, GPURING_SET_RUNNING);
    struct camera second = plug_in("cam2");
    FAILS(try_take(PATIENCE, ROOM), -ENOSPC, "'cam2'");
    FAILS(try_take(MOMENT, ROOM), -ETIMEDOUT);
    shoot(&first, 2);
    expect_batch("cam1:1");
    shoot(&second, 1);
    unplug(&first);
    expect_batch("cam2:0");
    ck_assert_uint_eq(batch.indexes[0], GPURING_SET_MAX_RINGS - 1);
    ck_assert_uint_eq(ring_info(batch.indexes[0]).received, 1);
    ck_assert_uint_eq(ring_info(batch.indexes[0]).skipped, 0);

    /* With an index free, nobody is left out. */
    unplug(&second);
    WHILE_WAITING(files_left() == 0);
    first = plug_in("cam1");
    shoot(&first, 1);
    expect_batch("cam1:0");
    unwatch();
}
