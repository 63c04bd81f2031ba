/* On a real GPU, a killed process's work runs on after its sockets close, and stops before its
 * pidfd becomes readable. Two things in Linux let the test driver do the same:
 *
 * - A process made with CLONE_VM keeps the address space, and so the streams' queues, alive.
 * - A process has not exited until all its threads are reaped, and a traced thread is reaped by
 *   its tracer.
 *
 * So such a process, the ghost, traces one idle thread. When that thread dies, the ghost runs the
 * queues for a while before it reaps it. */
#include "internal.h"
#include "kit.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)1 << 20)
#define POLL_US 100

/* The other threads may run for a moment after the idle one has died. */
#define SETTLE_US 1000

enum { STARTING, MAY_TRACE, TRACING, REFUSED };

static _Atomic int state;
static pid_t owner, idle_thread, ghost;

/* Every other thread is dead, perhaps in the middle of a change, so this takes no lock and frees
 * nothing. */
static void step_orphan(CUstream stream)
{
    struct task *task;

    while ((task = stream->head) && !stream->context->fault) {
        if (task->callback || (task->once && task->start_ns))
            return;
        if ((!task->start_ns && !task_start(task)) || !task_step(task))
            return;
        stream->head = task->next;
        stream->completed++;
    }
}

/* Passes signals and job control on, as if the thread were not traced. */
static void await_death(void)
{
    siginfo_t info;

    while (!syscall(SYS_waitid, P_PID, idle_thread, &info, WEXITED | WNOWAIT | __WALL, NULL) &&
           info.si_code == CLD_TRAPPED) {
        long signal = info.si_status & 0xff;

        if (info.si_status >> 8 != PTRACE_EVENT_STOP)
            syscall(SYS_ptrace, PTRACE_CONT, idle_thread, 0, signal);
        else
            syscall(SYS_ptrace, signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, idle_thread, 0, 0);
    }
}

static int haunt(void *unused)
{
    uint64_t death_ns;

    (void)unused;
    syscall(SYS_close_range, 0, ~0U, 0);
    /* The owner may be killed before it lets the ghost in. */
    while (state == STARTING && getppid() == owner)
        usleep(POLL_US);
    if (syscall(SYS_ptrace, PTRACE_SEIZE, idle_thread, 0, 0)) {
        state = REFUSED;
        return 0;
    }
    state = TRACING;
    await_death();
    usleep(SETTLE_US);
    death_ns = kit_now_ns();
    while (kit_now_ns() - death_ns < (uint64_t)driver.linger_ms * 1000000) {
        for (CUstream stream = streams; stream < streams + MAX_STREAMS; stream++)
            step_orphan(stream);
        usleep(POLL_US);
    }
    return 0;
}

/* The ghost borrows this thread's thread-local storage, so the thread does nothing more. */
static void *idle(void *stack)
{
    idle_thread = gettid();
    ghost = clone(haunt, (char *)stack + STACK_SIZE, CLONE_VM, NULL);
    if (ghost < 0) {
        state = REFUSED;
        return NULL;
    }
    prctl(PR_SET_PTRACER, ghost);
    state = MAY_TRACE;
    for (;;)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}

/* A clean exit does not linger, and LeakSanitizer must be able to trace every thread. */
static void dismiss_ghost(void)
{
    if (getpid() == owner && !kill(ghost, SIGKILL))
        waitpid(ghost, NULL, __WALL);
}

CUresult linger_start(void)
{
    void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    state = STARTING;
    owner = getpid();
    if (stack == MAP_FAILED || !start_thread(idle, stack))
        return CUDA_ERROR_OPERATING_SYSTEM;
    while (state < TRACING)
        usleep(POLL_US);
    return state == TRACING && !atexit(dismiss_ghost) ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}
