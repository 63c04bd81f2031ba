/* The coordinator's worker processes. They outlive a trial, because CUDA is slow to start, and the
 * coordinator never loads CUDA, because a fork could not use it then. */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

#include "runner/shared_state.h"

#include <stdnoreturn.h>
#include <sys/types.h>

typedef void pool_job(void);

/* A worker calls on_retire() before it exits, or on_failure() if it has failed. This also makes
 * SIGINT and SIGTERM stop the run in good order. */
void pool_open(void (*on_retire)(void), void (*on_failure)(void));

/* Hands a job to count workers, and starts those that are not running. */
void pool_post(unsigned first, unsigned count, pool_job *job);

/* The time by which jobs that should take planned_ns are given up. */
uint64_t pool_deadline(uint64_t planned_ns);

/* False once a worker has failed or died, the deadline has passed, or a signal has come. */
bool pool_healthy(uint64_t deadline_ns);

/* Waits for the jobs of count workers. A false result is explained by pool_recover(). */
bool pool_wait(unsigned first, unsigned count, uint64_t deadline_ns);

/* Waits until a job sets the trial's begun flag. */
bool pool_wait_begun(uint64_t deadline_ns);

/* Ends every worker after a failure, and gives its cause. */
const char *pool_recover(void);

/* Removes the sockets that killed processes have left. */
void clear_dead_rings(void);

/* Ends count workers, so that their next jobs run in new processes. */
void pool_retire(unsigned first, unsigned count);

pid_t pool_pid(unsigned worker);

/* The signal that stopped the run, or 0. */
int pool_signal(void);

/* == In a worker == */

extern unsigned this_worker;

/* Fails the trial, and ends this worker. */
noreturn void fail_trial(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Every wait calls this, so that it ends at the coordinator's deadline. */
void fail_if_stopping(void);

/* Waits until this many workers have come here as often as the caller. */
void barrier(unsigned parties);

#endif
