#include "stress/process.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_NS (200 * US)

static char identity[128] = "main";

void set_identity(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(identity, sizeof(identity), format, arguments);
    va_end(arguments);
}

void fault(const char *format, ...)
{
    char message[768];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    totals->faulted = true;
    if (!totals->interrupted && !totals->reported)
        fprintf(stderr, "gpuring-stress: FAULT (%s): %s\n", identity, message);
    totals->reported = true; /* only now, since our parent then exits, and that kills us */
    _exit(EXIT_FAULT);
}

void must(int result, const char *call)
{
    if (result < 0)
        fault("%.*s: %s", (int)strcspn(call, "("), call, gpuring_error());
}

void must_work(int kit_result)
{
    if (kit_result)
        fault("%s", kit_error());
}

void *map_shared(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory == MAP_FAILED) {
        perror("gpuring-stress: mmap");
        _exit(EXIT_CANNOT_RUN);
    }
    return memory;
}

pid_t spawn(void (*run)(void *), void *argument)
{
    pid_t parent = getpid(), child;

    fflush(stdout);
    child = fork();
    if (child < 0)
        fault("fork: %s", strerror(errno));
    if (child)
        return child;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(EXIT_FAULT);
    run(argument);
    exit(EXIT_PASSED);
}

bool reaped(pid_t child, bool killed)
{
    int status = 0;

    if (waitpid(child, &status, WNOHANG) != child)
        return false;
    if (WIFSIGNALED(status) && !(killed && WTERMSIG(status) == SIGKILL))
        fault("process %d died: %s", child, strsignal(WTERMSIG(status)));
    if (WIFEXITED(status) && WEXITSTATUS(status))
        fault("process %d exited with status %d", child, WEXITSTATUS(status));
    return true;
}

void await_exit(pid_t child, bool killed, const char *what)
{
    for (uint64_t deadline = new_deadline(); !reaped(child, killed);)
        keep_waiting(deadline, what);
}

uint64_t new_deadline(void)
{
    return kit_now_ns() + settings.timeout_ns;
}

void stop_if_over(void)
{
    if (totals->reported || totals->interrupted)
        _exit(EXIT_FAULT);
}

void keep_waiting(uint64_t deadline, const char *what)
{
    stop_if_over();
    if (kit_now_ns() > deadline)
        fault("hang: waited %.0f s for %s", (double)settings.timeout_ns / 1e9, what);
    kit_sleep(POLL_NS);
}

void await_count(const _Atomic uint64_t *count, uint64_t goal, const char *what)
{
    for (uint64_t deadline = new_deadline(); *count < goal;)
        keep_waiting(deadline, what);
}
