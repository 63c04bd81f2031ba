#include "runner/children.h"

#include "runner/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t children[MAX_CHILDREN];
static unsigned count;
static int ready[2]; /* a pipe, so that a child's death ends the wait for it too */

void children_kill(void)
{
    /* The last first, or a reader could live to report its producer's death. */
    for (unsigned i = count; i > 0; i--)
        kill(children[i - 1], SIGKILL);
    while (count)
        if (waitpid(children[count - 1], NULL, 0) >= 0 || errno != EINTR)
            count--;
}

pid_t child_start(void (*run)(void))
{
    static bool registered;
    char byte;

    fail_if_stopping();
    /* A failed worker outlives its children, so the coordinator can clear their sockets away. */
    registered = registered || atexit(children_kill) == 0;
    if (count == MAX_CHILDREN)
        fail_trial("a job may start at most %d processes", MAX_CHILDREN);
    pid_t child = pipe(ready) == 0 ? fork() : -1;

    if (child < 0)
        fail_trial("cannot start a process: %s", strerror(errno));
    if (child == 0) {
        count = 0;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ready[0]);
        run();
        exit(EXIT_SUCCESS);
    }
    children[count++] = child;
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 1)
        fail_trial("a process ended before it was ready");
    close(ready[0]);
    return child;
}

void child_ready(void)
{
    if (write(ready[1], "", 1) != 1)
        fail_trial("cannot tell a worker that its child is ready");
    close(ready[1]);
}

/* Gives the child's wait status. */
static int reap(pid_t child)
{
    int status;

    while (waitpid(child, &status, 0) < 0)
        fail_if_stopping();
    for (unsigned i = 0; i < count; i++)
        if (children[i] == child)
            children[i] = children[--count];
    return status;
}

void child_kill(pid_t child)
{
    kill(child, SIGKILL);
    reap(child);
}

void child_wait(pid_t child)
{
    int status = reap(child);

    if (status != 0)
        fail_trial("a process ended: %s",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
}

void children_wait(void)
{
    while (count)
        child_wait(children[0]);
}

void children_check(void)
{
    siginfo_t ended = {0};

    fail_if_stopping();
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid)
        fail_trial("a process ended too soon");
}
