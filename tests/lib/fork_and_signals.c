/* Living in someone else's process: fork, exec, signals and output. */
#include "harness/harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>

static int use_inherited_handles(struct gpuring_frame *written, struct gpuring_frame *read)
{
    const int results[] = {
        try_reserve(me.producer, PATIENCE),
        gpuring_acquire(me.consumer, NULL, PATIENCE, &me.frame),
        gpuring_publish(written, NULL),
        gpuring_cancel(written, NULL),
        gpuring_copy_in(written, "", 1, NULL, NULL),
        gpuring_release(read, NULL),
        gpuring_producer_drop(me.producer),
        gpuring_producer_wait_consumers(me.producer, 9, PATIENCE),
        gpuring_producer_fd(me.producer),
        gpuring_consumer_fd(me.consumer),
        gpuring_consumer_verify(me.consumer, 0),
        gpuring_consumer_info(me.consumer, &SIZED(gpuring_member_info)),
        gpuring_get_status(me.ring, &SIZED(gpuring_status)),
        gpuring_get_memory(me.ring, &SIZED(gpuring_memory)),
        gpuring_stream_sync(me.ring, NULL),
        try_consumer(),
        try_producer(),
    };

    for (int i = 0; i < COUNT(results); i++)
        if (results[i] != -ECHILD)
            return 1 + i;
    gpuring_producer_interrupt(me.producer, 1);
    gpuring_consumer_interrupt(me.consumer, 1);
    gpuring_producer_free(me.producer);
    gpuring_consumer_free(me.consumer);
    gpuring_close(me.ring);
    return strstr(gpuring_error(), "fork") ? 0 : 100;
}

static ACTION(fork_and_misbehave)
{
    struct gpuring_frame *written, *read;
    int status;
    pid_t child;

    create();
    OK(gpuring_consumer_fd(consumer()));
    send_frames(producer(), 1);
    read = acquire(me.consumer);
    written = reserve(me.producer);
    child = SYS(fork());
    if (child == 0) /* a leak checker would blame the child for what the parent has open */
        (SANITIZED ? _exit : exit)(use_inherited_handles(written, read));
    SYS(waitpid(child, &status, 0));
    ck_assert_msg(status == 0, "the child's status is %#x", status);

    ck_assert_int_eq(members(), 2);
    release(read);
    publish(written);
    expect(me.consumer, 1, 1);
    attach();
}

TEST(a_forked_child_is_refused_and_harms_nothing, ANYWHERE)
{
    in(hire(), fork_and_misbehave, 0);
}

TEST(a_sleeping_child_does_not_hide_its_parents_death, ANYWHERE)
{
    struct peer *parent = in(in(spawn(), create_slots, 1), join_as_producer, 0);

    attach();
    OK(try_consumer());
    kill_peer(in(in(parent, reserve_one, 0), fork_a_sleeper, 0));
    FAILS(try_acquire(me.consumer, PATIENCE), -EOWNERDEAD);
    send_frames(producer(), 1);
    leave_all();
    FAILS(try_open(0), -ENOENT);
    board->word[0] = 1;
    EVENTUALLY(board->word[1]);
}

static dev_t device_of(int fd)
{
    struct stat status;

    SYS(fstat(fd, &status));
    return status.st_rdev;
}

/* In a /dev of its own, /dev/zero's device plays the driver's. */
static ACTION(fork_with_driver_descriptors)
{
    int driver = SYS(open("/dev/zero", O_RDONLY)), other = SYS(open("/dev/full", O_RDONLY));
    dev_t zero = device_of(driver), full = device_of(other), null = makedev(1, 3);
    int status;

    SYS(unshare(CLONE_NEWNS));
    SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    int null_node = SYS(open("/dev/null", O_PATH)), zero_node = SYS(open("/dev/zero", O_PATH));
    SYS(mount("none", "/dev", "tmpfs", 0, NULL));
    SYS(symlink(text("/proc/self/fd/%d", null_node), "/dev/null"));
    SYS(symlink(text("/proc/self/fd/%d", zero_node), "/dev/nvidia-uvm"));

    pid_t child = SYS(fork());
    if (child == 0)
        _exit(device_of(driver) != null || device_of(other) != full);
    SYS(waitpid(child, &status, 0));
    ck_assert_int_eq(status, 0);
    ck_assert(device_of(driver) == zero);
    SYS(umount2("/dev", MNT_DETACH));
}

TEST(a_forked_child_loses_the_drivers_descriptors_and_no_others, NEEDS_NAMESPACES)
{
    in(spawn_contained(true), fork_with_driver_descriptors, 0);
}

static void *attach_repeatedly(void *stop)
{
    while (!atomic_load((atomic_bool *)stop)) {
        struct gpuring *ring;

        OK(gpuring_open(RING, NULL, PATIENCE, &ring));
        gpuring_close(ring);
    }
    return NULL;
}

static ACTION(fork_while_attaching)
{
    int before = open_descriptors(), status;
    atomic_bool stop = false;
    pthread_t thread;

    create(.memory = GPURING_MEMORY_HOST);
    ck_assert_int_eq(pthread_create(&thread, NULL, attach_repeatedly, &stop), 0);
    for (int i = 0; i < 200; i++) {
        pid_t child = SYS(fork());

        if (child == 0)
            _exit(open_descriptors() != before || try_open(PATIENCE));
        SYS(waitpid(child, &status, 0));
        ck_assert_int_eq(status, 0);
    }
    stop = true;
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
}

TEST(a_child_forked_at_any_moment_has_no_descriptor_and_may_attach, NEEDS_NO_SANITIZER)
{
    in(spawn(), fork_while_attaching, 0);
}

static ACTION(go_through_trouble_in_silence)
{
    int saved[] = {SYS(dup(STDOUT_FILENO)), SYS(dup(STDERR_FILENO))};
    int output = SYS(memfd_create("output", MFD_CLOEXEC));
    struct sigaction before[NSIG] = {0}, after;
    sigset_t blocked;

    signal(SIGPIPE, SIG_DFL);
    for (int i = 1; i < NSIG; i++)
        sigaction(i, NULL, &before[i]);
    SYS(dup2(output, STDOUT_FILENO));
    SYS(dup2(output, STDERR_FILENO));

    try_open(0);
    try_create(.memory = GPURING_MEMORY_HOST, .slots = 5000);
    create(.memory = GPURING_MEMORY_HOST);
    OK(gpuring_consumer_fd(consumer()));
    board->word[0] = 1;
    EVENTUALLY(board->word[1]);

    fflush(NULL);
    SYS(dup2(saved[0], STDOUT_FILENO));
    SYS(dup2(saved[1], STDERR_FILENO));
    ck_assert_int_eq(lseek(output, 0, SEEK_END), 0);
    for (int i = 1; i < NSIG; i++)
        ck_assert(sigaction(i, NULL, &after) < 0 || after.sa_handler == before[i].sa_handler);
    SYS(sigprocmask(SIG_BLOCK, NULL, &blocked));
    ck_assert(sigisemptyset(&blocked));
}

TEST(the_library_prints_nothing_and_leaves_signals_alone, ANYWHERE)
{
    struct peer *quiet = start(spawn(), go_through_trouble_in_silence, 0);

    /* It will answer a caller that has hung up, which must raise no SIGPIPE. */
    EVENTUALLY(board->word[0]);
    stop_peer(quiet);
    FAILS(try_create(.memory = GPURING_MEMORY_HOST, .timeout_ns = MS), -ETIMEDOUT);
    continue_peer(quiet);
    kill_peer(in(spawn(), attach_only, 0));
    board->word[1] = 1;
}

static void *outlive_the_main_thread(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    nap(MOMENT);
    if (try_create(.memory = GPURING_MEMORY_HOST) || try_open(0))
        puts(gpuring_error());
    else
        board->word[0] = 1;
    _exit(EXIT_SUCCESS);
}

static ACTION(end_the_main_thread)
{
    static pthread_t main_thread, other;

    main_thread = pthread_self();
    ck_assert_int_eq(pthread_create(&other, NULL, outlive_the_main_thread, &main_thread), 0);
    pthread_exit(NULL);
}

TEST(the_main_thread_may_have_exited, NEEDS_NO_SANITIZER)
{
    reap(start(spawn(), end_the_main_thread, 0));
    ck_assert_int_eq(board->word[0], 1);
}

static ACTION(block_a_signal_and_get_it)
{
    sigset_t wanted;

    create(.memory = GPURING_MEMORY_HOST);
    OK(gpuring_consumer_fd(consumer()));
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    SYS(sigprocmask(SIG_BLOCK, &wanted, NULL));
    SYS(kill(getpid(), SIGTERM));
    nap(MOMENT);
    ck_assert_int_eq(sigwaitinfo(&wanted, NULL), SIGTERM);
}

TEST(the_librarys_threads_take_no_signals, ANYWHERE)
{
    in(spawn(), block_a_signal_and_get_it, 0);
}

static void do_nothing(int number)
{
    (void)number;
}

/* Each wait meets many signals, since one that comes while it spins is missed. */
static ACTION(wait_under_signals)
{
    const struct itimerval often = {{0, 2000}, {0, 2000}}, never = {0};
    int64_t timeout = n ? PATIENCE : MOMENT;
    int expected = n ? -EINTR : -ETIMEDOUT;

    create(.slots = 1, .flags = n);
    OK(try_consumer());
    OK(try_producer());
    SYS(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL));
    SYS(setitimer(ITIMER_REAL, &often, NULL));
    FAILS(try_acquire(me.consumer, timeout), expected, "");
    FAILS(gpuring_producer_wait_consumers(me.producer, 2, timeout), expected, "");
    OK(gpuring_publish(reserve(me.producer), GPURING_NO_STREAM));
    FAILS(try_reserve(me.producer, timeout), expected, "");
    SYS(setitimer(ITIMER_REAL, &never, NULL));
    OK(gpuring_release(acquire(me.consumer), GPURING_NO_STREAM));
}

TEST_EACH(a_signal_ends_only_an_interruptible_wait, ANYWHERE, 2)
{
    in(spawn(), wait_under_signals, _i ? GPURING_INTERRUPTIBLE : 0);
}
