/* Sets that give one event at a time. */
#include "sets.h"

#include <signal.h>
#include <sys/time.h>

#define LINGER (20 * MS)
#define EVENTS GPURING_SET_EVENTS
#define READER(...) (&SIZED(gpuring_consumer_options, __VA_ARGS__))

static struct gpuring_event event = {.struct_size = sizeof event};

static int try_next(int64_t timeout_ns)
{
    return gpuring_set_next(set, timeout_ns, &event);
}

/* Takes as many events as there are words, as in "a:joined a:0 a:ended". */
static void expect_events(const char *wanted)
{
    static const char *const kinds[] = {NULL, "ended", "crashed", "joined", "left", "failed"};
    char got[512] = "";
    size_t used = 0;

    for (const char *word = wanted; word; word = strchr(word + 1, ' ')) {
        OK(try_next(PATIENCE));
        used +=
            snprintf(got + used, sizeof got - used, " %s:%s", event.name,
                     event.frame ? text("%d", (int)event.frame->source_number) : kinds[event.kind]);
        if (event.frame)
            release(event.frame);
    }
    ck_assert_str_eq(got + 1, wanted);
}

TEST(frames_of_all_rings_come_in_order_of_publishing_and_endings_in_their_place, ANYWHERE)
{
    struct camera a = plug_in("a"), b;

    watch("?", .flags = EVENTS, .reader = READER());
    expect_events("a:joined");
    b = plug_in("b");
    expect_events("b:joined");
    shoot(&b, 1);
    shoot(&a, 2);
    shoot(&b, 1);
    leave(b.producer);
    shoot(&a, 1);
    me.ring = b.ring;
    b.producer = producer();
    shoot(&b, 1);
    expect_events("b:0 a:0 a:1 b:1");
    int64_t last_frame_ns = event.time_ns;
    ck_assert_uint_eq(ring_info(1).received, 2); /* which must not take the ending */
    expect_events("b:ended");
    ck_assert_int_eq(event.time_ns, last_frame_ns);
    expect_events("a:2 b:2");
    FAILS(try_next(MOMENT), -ETIMEDOUT);
    unwatch();
}

static ACTION(publish_in_turns)
{
    struct camera a = plug_in("a");

    OK(gpuring_producer_wait_consumers(a.producer, 1, PATIENCE));
    for (long i = 0; i < n; i++) {
        struct camera b = plug_in(text("b%ld", i));
        OK(gpuring_producer_wait_consumers(b.producer, 1, PATIENCE));
        shoot(&b, 1);
        shoot(&a, 1);
        unplug(&b);
    }
}

TEST(that_order_holds_just_after_a_join, NEEDS_QUICK_STARTS)
{
    enum { TURNS = 40 };

    watch("a b*", .flags = EVENTS, .reader = READER(), .linger_ns = LINGER);
    struct peer *sender = start(spawn(), publish_in_turns, TURNS);
    for (int frames = 0; frames < 2 * TURNS;) {
        OK(try_next(PATIENCE));
        if (!event.frame)
            continue;
        ck_assert_int_eq(event.name[0], frames++ % 2 ? 'a' : 'b');
        release(event.frame);
    }
    finish(sender);
    unwatch();
}

TEST(a_ring_that_was_there_starts_as_asked_and_a_later_one_at_its_oldest, ANYWHERE)
{
    struct camera early = plug_in("early");

    shoot(&early, 3);
    watch("early", .flags = EVENTS, .reader = READER(.max_holds = 3));
    expect_events("early:joined");
    ck_assert_uint_eq(event.first, 3);
    ck_assert_uint_eq(event.max_holds, 3);
    FAILS(try_next(MOMENT), -ETIMEDOUT);
    unwatch();

    watch("late", .flags = EVENTS, .reader = READER(.role = GPURING_LOSSY));
    expect_events("late:left");
    struct camera late = plug_in("late");
    shoot(&late, 2);
    expect_events("late:joined late:0 late:1");
    unwatch();
}

static ACTION(replace_and_send)
{
    create(.slots = n, .flags = GPURING_REPLACE);
    me.sent = n;
    send_frames(producer(), 1);
    settle();
}

TEST(a_ring_tells_of_each_step_of_its_life, ANYWHERE)
{
    watch("r*", .flags = EVENTS, .reader = READER(.role = GPURING_LOSSY), .linger_ns = 50 * LINGER);
    struct peer *camera = in(hire(), replace_and_send, 8);

    expect_events("ring:joined ring:8");
    in(camera, replace_and_send, 2);
    expect_events("ring:failed");
    ck_assert_int_eq(event.error, -ENOSPC);
    ck_assert_ptr_nonnull(strstr(gpuring_error(), "too few slots"));
    in(camera, replace_and_send, 6);
    expect_events("ring:joined ring:6");
    kill_peer(camera);
    expect_events("ring:crashed ring:left");
    ck_assert_ptr_null(event.ring);
    FAILS(try_next(MOMENT), -ETIMEDOUT);
    EVENTUALLY(files_left() == 0);
    unwatch();
}

TEST_EACH(coming_back_to_a_ring_repeats_no_ending, ANYWHERE, 2)
{
    struct camera camera = plug_in(RING);

    watch(RING, .flags = EVENTS, .linger_ns = 2 * PATIENCE);
    expect_events("ring:joined");
    struct gpuring_set *keeper = set;
    watch(RING, .flags = EVENTS, .linger_ns = LINGER,
          .reader = _i ? READER(.role = GPURING_WORKER, .group = "g") : READER());
    expect_events("ring:joined");
    shoot(&camera, 1);
    unplug(&camera);
    expect_events("ring:0 ring:ended ring:left");
    camera = plug_in(RING);
    camera.sent = 1;
    shoot(&camera, 1);
    expect_events("ring:joined ring:1");
    gpuring_set_free(keeper);
    unwatch();
}

TEST(a_set_with_no_reader_keeps_each_ring_of_its_name, ANYWHERE)
{
    struct gpuring *ring;

    create(.slots = 3);
    watch(RING, .flags = EVENTS, .linger_ns = GPURING_FOREVER);
    FAILS(gpuring_set_ring(set, 1, &ring), -ENOENT);
    expect_events("ring:joined");
    create(.slots = 5, .flags = GPURING_REPLACE);
    leave_all();
    expect_events("ring:joined");
    OK(gpuring_set_ring(set, 0, &ring));
    ck_assert_ptr_eq(ring, event.ring);
    gpuring_close(ring);
    attach();
    ck_assert_uint_eq(ring_memory().slots, 5);
    ck_assert_int_eq(members(), 0);
    unwatch();
}

TEST(an_observing_set_leaves_an_abandoned_ring_for_the_next, ANYWHERE)
{
    create(.slots = 3);
    watch("*", .flags = EVENTS, .ring_flags = GPURING_OBSERVE | GPURING_NO_CUDA);
    expect_events("ring:joined");
    leave_all();
    create(.slots = 5);
    ck_assert_uint_eq(ring_status().origin, GPURING_CREATED);
    expect_events("ring:left ring:joined");
    unwatch();
}

TEST(exact_names_are_no_patterns, ANYWHERE)
{
    plug_in("a1");
    plug_in("a[1]");
    watch("a[1]", .flags = EVENTS | GPURING_SET_EXACT_NAMES);
    expect_events("a[1]:joined");
    FAILS(try_next(MOMENT), -ETIMEDOUT);
    unwatch();
}

TEST(the_hold_limit_and_the_descriptor_work_as_for_batches, ANYWHERE)
{
    struct camera camera = plug_in(RING);

    watch(RING, .flags = EVENTS, .reader = READER(.max_holds = 1));
    int fd = OK(gpuring_set_fd(set));
    expect_events("ring:joined");
    EVENTUALLY(try_next(0) == -ETIMEDOUT && !readable(fd, MOMENT));
    shoot(&camera, 2);
    ck_assert(readable(fd, PATIENCE));
    OK(try_next(0));
    struct gpuring_frame *held = event.frame;
    FAILS(try_next(PATIENCE), -ENOBUFS);
    release(held);
    expect_events("ring:1");
    unwatch();
}

static void on_alarm(int number)
{
    (void)number;
}

static ACTION(wait_for_a_signal)
{
    struct itimerval often = {{0, 10000}, {0, 10000}};

    watch("x*", .flags = EVENTS, .ring_flags = GPURING_INTERRUPTIBLE);
    SYS(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL));
    SYS(setitimer(ITIMER_REAL, &often, NULL));
    int result = try_next(PATIENCE);
    SYS(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
    ck_assert_int_eq(result, -EINTR);
    unwatch();
}

TEST(a_signal_ends_an_interruptible_wait, ANYWHERE)
{
    in(spawn(), wait_for_a_signal, 0);
}

TEST(events_and_batches_do_not_mix, ANYWHERE)
{
    FAILS(try_watch(RING, .reader = READER()), -EINVAL, "takes a reader");
    FAILS(try_watch(RING, .flags = EVENTS | GPURING_SET_LOSSLESS), -EINVAL, "takes a reader");
    FAILS(try_watch(RING, .flags = EVENTS, .reader = READER(.flags = GPURING_EARLY)), -EINVAL);
    watch(RING);
    FAILS(try_next(0), -EINVAL, "GPURING_SET_EVENTS");
    unwatch();
    watch(RING, .flags = EVENTS);
    FAILS(try_take(0, ROOM), -EINVAL, "GPURING_SET_EVENTS");
    unwatch();
}

TEST_EACH(a_ring_whose_grown_memory_cannot_be_mapped_fails_alone, NEEDS_NO_SANITIZER, 2)
{
    struct gpuring_frame *frame;

    create(.memory = GPURING_MEMORY_HOST, .flags = GPURING_GROW, .slots = 4);
    struct gpuring_producer *grower = producer();
    watch("*", .flags = EVENTS, .reader = READER(.role = _i ? GPURING_LOSSY : GPURING_LOSSLESS));
    expect_events(text("%s:joined", RING));
    struct camera b = plug_in("b");
    expect_events("b:joined");
    OK(gpuring_reserve_size(grower, 32 << 20, PATIENCE, &frame));
    OK(gpuring_publish(frame, GPURING_NO_STREAM));
    shoot(&b, 1);

    limit_new_mappings(64 << 20);
    expect_events(text("%s:failed", RING));
    ck_assert_int_eq(event.error, -ENOMEM);
    ck_assert_ptr_nonnull(strstr(gpuring_error(), "cannot map"));
    expect_events("b:0");
    FAILS(try_next(120 * MS), -ETIMEDOUT); /* it is tried again, and told once */
    shoot(&b, 1);
    expect_events("b:1");

    limit_new_mappings(-1);
    OK(try_next(PATIENCE));
    ck_assert(event.frame && event.frame->sequence == 0 && ring_info(0).error == 0);
    OK(gpuring_release(event.frame, GPURING_NO_STREAM));
    unwatch();
}
