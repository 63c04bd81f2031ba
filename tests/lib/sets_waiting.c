/* A set among event loops, threads, signals and forks. */
#include "sets.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define QUIET (300 * MS)

/* As an event loop would. */
static void poll_for_batch(int fd, struct gpuring_set_request request)
{
    do
        ck_assert(readable(fd, PATIENCE));
    while (take_batch(0, ROOM, request) == -ETIMEDOUT);
    OK(batch.count);
}

static bool goes_quiet(int fd, struct gpuring_set_request request)
{
    return take_batch(0, ROOM, request) == -ETIMEDOUT && !readable(fd, MOMENT);
}

TEST(the_descriptor_tells_of_new_rings_frames_and_deadlines, ANYWHERE)
{
    struct gpuring_set_request any = SIZED(gpuring_set_request);
    struct gpuring_set_request full = SIZED(gpuring_set_request, .fill_ns = MOMENT);

    watch("?");
    int fd = OK(gpuring_set_fd(set));
    EVENTUALLY(goes_quiet(fd, any));
    struct camera a = plug_in("a");
    shoot(&a, 1);
    poll_for_batch(fd, any);
    ck_assert_str_eq(give_back(), "a:0");

    struct camera b = plug_in("b");
    await_state(1, GPURING_SET_RUNNING);
    EVENTUALLY(goes_quiet(fd, any));
    shoot(&a, 1);
    shoot(&b, 1);
    ck_assert(readable(fd, PATIENCE));
    for (int i = 0; i < 2; i++) {
        ck_assert(readable(fd, 0));
        ck_assert_int_eq(try_take(0, 1), 1);
        give_back();
    }
    shoot(&a, 1);
    poll_for_batch(fd, full);
    ck_assert_str_eq(give_back(), "a:2");
    unwatch();
}

static long times_asleep(void)
{
    struct rusage usage;

    SYS(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_nvcsw;
}

static bool sleeps_once(void)
{
    long before = times_asleep();

    FAILS(gpuring_set_acquire(set, NULL, QUIET, &me.frame, NULL, 1), -ETIMEDOUT);
    return times_asleep() - before <= 1;
}

static ACTION(idle_with_a_set)
{
    int threads = count_entries("/proc/self/task"), descriptors = open_descriptors();
    const char *names[] = {"r*", "absent"};

    OK(gpuring_set_new(names, COUNT(names), NULL, &set));
    await_state(1, GPURING_SET_RUNNING);
    OK(gpuring_set_fd(set));
    EVENTUALLY(sleeps_once());
    ck_assert_int_eq(count_entries("/proc/self/task"), threads + 1);
    ck_assert_ptr_null(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD));
    unwatch();
    EVENTUALLY(count_entries("/proc/self/task") == threads);
    ck_assert_int_eq(open_descriptors(), descriptors);
}

TEST(an_idle_set_wakes_nobody_loads_no_driver_and_leaves_nothing, NEEDS_NO_SANITIZER)
{
    create(.memory = GPURING_MEMORY_HOST);
    OK(try_producer());
    in(spawn(), idle_with_a_set, 0);
}

static void *wait_for_ever(void *result)
{
    struct gpuring_frame *frame;

    do
        *(int *)result = gpuring_set_acquire(set, NULL, GPURING_FOREVER, &frame, NULL, 1);
    while (*(int *)result == -EBUSY);
    if (*(int *)result == 1)
        gpuring_release(frame, GPURING_NO_STREAM);
    return NULL;
}

static pthread_t start_waiter(int *result)
{
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, wait_for_ever, result), 0);
    EVENTUALLY(try_take(0, ROOM) == -EBUSY);
    return thread;
}

TEST(another_thread_may_ask_while_one_waits, ANYWHERE)
{
    int result;

    watch("?");
    pthread_t thread = start_waiter(&result);
    struct camera a = plug_in("a");
    await_state(0, GPURING_SET_RUNNING);
    shoot(&a, 1);
    EVENTUALLY(ring_info(0).received == 1);
    pthread_join(thread, NULL);
    ck_assert_int_eq(result, 1);
    unwatch();
}

static void on_signal(int number)
{
    (void)number;
    gpuring_set_interrupt(set, 1);
}

TEST(a_signal_handler_can_interrupt_a_wait, ANYWHERE)
{
    struct sigaction handling = {.sa_handler = on_signal}, before;
    int result;

    watch("a");
    pthread_t thread = start_waiter(&result);
    SYS(sigaction(SIGUSR1, &handling, &before));
    SYS(raise(SIGUSR1));
    pthread_join(thread, NULL);
    SYS(sigaction(SIGUSR1, &before, NULL));
    ck_assert_int_eq(result, -ECANCELED);
    FAILS(try_take(PATIENCE, ROOM), -ECANCELED);
    gpuring_set_interrupt(set, 0);
    FAILS(try_take(0, ROOM), -ETIMEDOUT);
    unwatch();
}

TEST(a_cancelled_waiter_leaves_the_set_usable, NEEDS_NO_SANITIZER)
{
    struct camera a = plug_in("a");
    int result;
    void *end;

    watch("a");
    pthread_t thread = start_waiter(&result);
    pthread_cancel(thread);
    pthread_join(thread, &end);
    ck_assert_ptr_eq(end, PTHREAD_CANCELED);
    shoot(&a, 1);
    expect_batch("a:0");
    unwatch();
}

TEST(a_forked_child_cannot_use_or_harm_a_set, NEEDS_NO_SANITIZER)
{
    struct camera a = plug_in("a");
    int status;

    watch("a");
    await_state(0, GPURING_SET_RUNNING);
    pid_t child = SYS(fork());
    if (child == 0) {
        bool refused = try_take(0, ROOM) == -ECHILD && gpuring_set_fd(set) == -ECHILD;
        gpuring_set_interrupt(set, 1);
        gpuring_set_free(set);
        _exit(!refused);
    }
    SYS(waitpid(child, &status, 0));
    ck_assert_int_eq(status, 0);
    shoot(&a, 1);
    expect_batch("a:0");
    unwatch();
}

TEST(a_set_can_be_freed_at_any_point_of_joining, ANYWHERE)
{
    plug_in("a");
    plug_in(RING);
    for (int64_t pause = 0; pause < 6 * MS; pause += MS / 4) {
        watch("*");
        nap(pause);
        unwatch();
        ck_assert_int_eq(members(), 1);
    }
}
