/* Processes that a worker starts for one job, when the pool has too few or one must be killed.
 * They end with the worker, and fail_trial() in one of them fails the trial. */
#ifndef BENCH_CHILDREN_H
#define BENCH_CHILDREN_H

#include <sys/types.h>

enum { MAX_CHILDREN = 300 };

/* Runs a function in a new process, and returns once that has called child_ready(). */
pid_t child_start(void (*run)(void));
void child_ready(void);

/* These wait for one child or for all, and fail unless the function returned. */
void child_wait(pid_t child);
void children_wait(void);

/* These send SIGKILL to one child or to all, and wait. */
void child_kill(pid_t child);
void children_kill(void);

/* Fails if a child has ended. */
void children_check(void);

#endif
