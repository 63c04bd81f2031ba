#include "runner/pool.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_ALLOWANCE_NS (20 * SECOND)
#define EXIT_ALLOWANCE_NS (5 * SECOND)

struct mailbox {
    sem_t posted;
    /* Set by the coordinator, and cleared by the worker when it is done. Default ordering hands
     * the shared state over each way. */
    pool_job *_Atomic job;
};

static struct {
    struct mailbox mailboxes[WORKERS];
    atomic_flag failed; /* whoever sets it writes the cause */
    char cause[GPURING_ERROR_SIZE];
} * pool;

unsigned this_worker;

static void (*clean_up_retired)(void), (*clean_up_failed)(void);
static pid_t pids[WORKERS];
static volatile sig_atomic_t caught;

static void on_signal(int number)
{
    caught = number;
    shared->stopping = true;
}

void pool_open(void (*on_retire)(void), void (*on_failure)(void))
{
    /* Without SA_RESTART, so that the signal ends a rival's sem_wait(). */
    struct sigaction action = {.sa_handler = on_signal};

    shared = map_shared(sizeof(*shared));
    pool = map_shared(sizeof(*pool));
    clean_up_retired = on_retire;
    clean_up_failed = on_failure;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGCHLD, SIG_DFL);
}

int pool_signal(void)
{
    return caught;
}

pid_t pool_pid(unsigned worker)
{
    return pids[worker];
}

/* The first cause is kept, since the others follow from it. */
static void stop_because(const char *cause)
{
    if (!atomic_flag_test_and_set(&pool->failed))
        snprintf(pool->cause, sizeof(pool->cause), "%s", cause);
    shared->stopping = true;
}

void fail_trial(const char *format, ...)
{
    char cause[sizeof(pool->cause)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    stop_because(cause);
    clean_up_failed();
    exit(EXIT_FAILURE);
}

void fail_if_stopping(void)
{
    /* Relaxed: the flag hands over no data. */
    if (atomic_load_explicit(&shared->stopping, memory_order_relaxed))
        fail_trial("interrupted");
}

void barrier(unsigned parties)
{
    unsigned goal = (shared->trial.arrivals++ / parties + 1) * parties;

    while (shared->trial.arrivals < goal) {
        fail_if_stopping();
        kit_sleep(100 * MICROSECOND);
    }
}

static noreturn void serve(unsigned worker)
{
    struct mailbox *mailbox = &pool->mailboxes[worker];

    this_worker = worker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a rival's chatter must not spoil the JSON */
    while (sem_wait(&mailbox->posted) == 0 && mailbox->job) {
        mailbox->job();
        mailbox->job = NULL;
    }
    clean_up_retired();
    exit(EXIT_SUCCESS);
}

static void start(unsigned worker)
{
    sem_init(&pool->mailboxes[worker].posted, 1, 0);
    fflush(stdout);
    pid_t pid = fork();

    if (pid == 0)
        serve(worker);
    if (pid < 0)
        stop_because("cannot start a process");
    else
        pids[worker] = pid;
}

void pool_post(unsigned first, unsigned count, pool_job *job)
{
    for (unsigned worker = first; worker < first + count; worker++) {
        if (!pids[worker])
            start(worker);
        pool->mailboxes[worker].job = job;
        sem_post(&pool->mailboxes[worker].posted);
    }
}

uint64_t pool_deadline(uint64_t planned_ns)
{
    return kit_now_ns() + START_ALLOWANCE_NS + 2 * planned_ns;
}

bool pool_healthy(uint64_t deadline_ns)
{
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        char cause[80];
        int status;

        if (!pids[worker] || waitpid(pids[worker], &status, WNOHANG) <= 0)
            continue;
        pids[worker] = 0;
        snprintf(cause, sizeof(cause), "a worker process ended: %s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
        stop_because(cause);
    }
    if (kit_now_ns() > deadline_ns)
        stop_because("the trial passed its deadline");
    return !shared->stopping;
}

bool pool_wait(unsigned first, unsigned count, uint64_t deadline_ns)
{
    for (unsigned worker = first; worker < first + count; worker++)
        while (pool->mailboxes[worker].job && pool_healthy(deadline_ns))
            kit_sleep(2 * MILLISECOND);
    return !shared->stopping;
}

bool pool_wait_begun(uint64_t deadline_ns)
{
    while (!shared->trial.begun && pool_healthy(deadline_ns))
        kit_sleep(MILLISECOND);
    return !shared->stopping;
}

/* Killing is the last resort: under MPS it can harm other clients. */
static void reap(pid_t pid, uint64_t deadline_ns)
{
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (kit_now_ns() > deadline_ns)
            kill(pid, SIGKILL);
        else if (shared->stopping)
            kill(pid, SIGTERM);
        kit_sleep(5 * MILLISECOND);
    }
}

void pool_retire(unsigned first, unsigned count)
{
    for (unsigned worker = first; worker < first + count; worker++)
        if (pids[worker])
            sem_post(&pool->mailboxes[worker].posted);
    for (unsigned worker = first; worker < first + count; worker++) {
        if (pids[worker])
            reap(pids[worker], kit_now_ns() + EXIT_ALLOWANCE_NS);
        pids[worker] = 0;
        pool->mailboxes[worker].job = NULL;
    }
}

static int pass_by(const char *ring_name, void *context)
{
    (void)ring_name, (void)context;
    return 0;
}

void clear_dead_rings(void)
{
    gpuring_list(pass_by, NULL);
}

const char *pool_recover(void)
{
    stop_because("interrupted");
    pool_retire(0, WORKERS);
    clear_dead_rings();
    atomic_flag_clear(&pool->failed);
    shared->stopping = caught != 0;
    return pool->cause;
}
