/* Timeouts, interruption, and what waiting and not waiting cost. */
#include "harness/harness.h"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static ACTION(take_a_name)
{
    program_invocation_short_name = "slow\ncoach";
}

static struct peer *named_peer(void)
{
    return in(hire(), take_a_name, 0);
}

#define TIMES_OUT_NAMING(call, peer) FAILS(call, -ETIMEDOUT, "coach", text("%d", (peer)->pid))

TEST_EACH(a_timeout_names_the_reader_that_is_waited_for, ANYWHERE, 3)
{
    uint32_t role = (uint32_t[]){GPURING_LOSSLESS, GPURING_WORKER, GPURING_STAGE}[_i];
    struct peer *slow;

    create(.slots = 1, .stages = role == GPURING_STAGE);
    slow = make_consumer(named_peer(), SIZED(gpuring_consumer_options, .role = role,
                                             .group = role == GPURING_WORKER ? "group" : NULL));
    send_frames(producer(), 1);
    settle();
    TIMES_OUT_NAMING(try_reserve(me.producer, MOMENT), slow);
    in(slow, hold_n, 1);
    TIMES_OUT_NAMING(try_reserve(me.producer, MOMENT), slow);
    if (role == GPURING_STAGE)
        TIMES_OUT_NAMING(try_acquire(consumer(.flags = GPURING_START_NEWEST), MOMENT), slow);
    in(slow, release_it, 0);
}

TEST(a_timeout_names_the_producer_whose_stream_is_behind, NEEDS_CUDA)
{
    struct peer *slow;

    create();
    OK(try_consumer());
    slow = in(in(in(named_peer(), join_as_producer, 0), stall_stream, WRITING), send_n, 1);
    TIMES_OUT_NAMING(try_acquire(me.consumer, MOMENT), slow);
}

static void set_interruption(int on)
{
    gpuring_producer_interrupt(me.producer, on);
    gpuring_consumer_interrupt(me.consumer, on);
}

/* The ring is full for its producer, and empty for its last consumer. */
static void make_every_wait_endless(int64_t spin_ns)
{
    create(.slots = 1);
    OK(try_consumer());
    send_frames(producer(.spin_ns = spin_ns), 1);
    OK(try_consumer(.spin_ns = spin_ns));
}

enum { RESERVING, ACQUIRING, WAITING_FOR_CONSUMERS, WAITS };

static int wait_once(int which, int64_t timeout_ns)
{
    if (which == WAITING_FOR_CONSUMERS)
        return gpuring_producer_wait_consumers(me.producer, 3, timeout_ns);
    return which == RESERVING ? try_reserve(me.producer, timeout_ns)
                              : try_acquire(me.consumer, timeout_ns);
}

static volatile int signals;

static void on_signal(int number)
{
    (void)number;
    if (++signals == 5 && me.producer)
        set_interruption(1);
}

static void signal_every(long microseconds)
{
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};

    SYS(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL));
    SYS(setitimer(ITIMER_REAL, &timer, NULL));
}

static ACTION(wait_through_signals)
{
    kit();
    make_every_wait_endless(n);
    for (int which = 0; which < WAITS; which++) {
        uint64_t began = kit_now_ns();

        signals = 5;
        signal_every(1000);
        FAILS(wait_once(which, MOMENT), -ETIMEDOUT);
        ck_assert_uint_ge(kit_now_ns() - began, MOMENT);

        signals = 0;
        FAILS(wait_once(which, which ? GPURING_FOREVER : INT64_MAX), -ECANCELED);
        ck_assert_int_ge(signals, 5);
        signal_every(0);
        set_interruption(0);
    }
}

TEST_EACH(a_signal_ends_no_wait_unless_its_handler_interrupts, ANYWHERE, 3)
{
    in(hire(), wait_through_signals, ((int64_t[]){0, GPURING_NO_SPIN, INT64_MAX})[_i]);
}

static ACTION(open_until_a_signal)
{
    signal_every(20000);
    FAILS(try_open(GPURING_FOREVER, .interrupt = &signals), -ECANCELED);
    signal_every(0);
    FAILS(try_create(.interrupt = &signals), -ECANCELED);
    ck_assert_int_eq(files_left(), 0);
}

TEST(opening_can_be_interrupted, ANYWHERE)
{
    in(spawn(), open_until_a_signal, 0);
}

TEST(interruption_lasts_until_it_is_cleared, ANYWHERE)
{
    create();
    OK(try_consumer());
    send_frames(producer(), 1);
    settle();
    set_interruption(1);
    for (int i = 0; i < 2 * WAITS; i++)
        FAILS(wait_once(i % WAITS, GPURING_FOREVER), -ECANCELED);
    set_interruption(0);
    send_frames(me.producer, 1);
    expect(me.consumer, 0, 2);
}

TEST(a_producer_waits_for_its_consumers, ANYWHERE)
{
    create();
    OK(gpuring_producer_wait_consumers(producer(), 0, 0));
    OK(try_consumer());
    FAILS(gpuring_producer_wait_consumers(me.producer, 2, MOMENT), -ETIMEDOUT, "1", "2");
    start(hire(), join_as_consumer, 0);
    OK(gpuring_producer_wait_consumers(me.producer, 2, PATIENCE));
}

/* Any call but these kills the process. A clock may need the kernel on some machines. */
static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}));
}

static ACTION(stream_without_the_kernel)
{
    struct gpuring_consumer *readers[5];
    int errors = 0;
    size_t heap;

    create(.stages = 1, .memory = GPURING_MEMORY_HOST);
    for (int i = 0; i < COUNT(readers); i++)
        readers[i] = consumer(.role = GPURING_STAGE - i, .group = i == 1 ? "group" : NULL);
    OK(try_producer());
    heap = mallinfo2().uordblks;
    forbid_system_calls();
    for (int frame = 0; frame < 10000; frame++) {
        errors += gpuring_reserve(me.producer, PATIENCE, &me.frame) ||
                  gpuring_publish(me.frame, GPURING_NO_STREAM);
        for (int i = 0; i < COUNT(readers); i++)
            errors += gpuring_acquire(readers[i], NULL, PATIENCE, &me.frame) ||
                      gpuring_release(me.frame, NULL) ||
                      gpuring_acquire(readers[i], NULL, 0, &me.frame) != -ETIMEDOUT;
    }
    if (n)
        getppid();
    _exit(errors || mallinfo2().uordblks != heap);
}

TEST(the_frame_path_makes_no_system_call_and_allocates_nothing, NEEDS_NO_SANITIZER)
{
    ck_assert_int_eq(reap(start(spawn(), stream_without_the_kernel, false)), 0);
}

TEST(control_one_system_call_is_noticed, NEEDS_NO_SANITIZER)
{
    ck_assert_int_eq(WTERMSIG(reap(start(spawn(), stream_without_the_kernel, true))), SIGSYS);
}

/* A number that changes whenever one of a process's threads runs. */
static long activity(pid_t pid)
{
    DIR *threads = opendir(text("/proc/%d/task", pid));
    long sum = 0;

    ck_assert_ptr_nonnull(threads);
    for (struct dirent *thread; (thread = readdir(threads));) {
        FILE *status = fopen(text("/proc/%d/task/%s/status", pid, thread->d_name), "re");
        char line[256];

        while (status && thread->d_name[0] != '.' && fgets(line, sizeof(line), status))
            if (strstr(line, "ctxt_switches"))
                sum += strtol(strchr(line, ':') + 1, NULL, 10);
            else if (!strncmp(line, "State:\tR", 8))
                sum += (long)kit_now_ns();
        if (status)
            fclose(status);
    }
    closedir(threads);
    return sum;
}

static bool sleeps_for_a_second(pid_t pid)
{
    long before = activity(pid);

    nap(1200 * MS);
    return activity(pid) == before;
}

/* It loads no CUDA, whose own threads are not quiet. */
static ACTION(wait_on_an_idle_ring)
{
    attach(.flags = GPURING_NO_CUDA);
    OK(gpuring_consumer_fd(consumer()));
    OK(gpuring_producer_fd(producer()));
    OK(gpuring_acquire(consumer(), NULL, GPURING_FOREVER, &me.frame));
    OK(gpuring_release(me.frame, NULL));
}

TEST(nothing_wakes_on_an_idle_ring, NEEDS_NO_SANITIZER)
{
    struct peer *idle;

    create();
    OK(try_producer());
    idle = start(spawn(), wait_on_an_idle_ring, 0);
    OK(gpuring_producer_wait_consumers(me.producer, 2, PATIENCE));
    nap(MOMENT);
    EVENTUALLY(sleeps_for_a_second(idle->pid));
    send_frames(me.producer, 1);
}
