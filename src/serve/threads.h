/* Threads that do one job for one ring, so that a ring which hangs delays no other. */
#ifndef SERVE_THREADS_H
#define SERVE_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Nobody joins the thread. Gives false if there is no room for one. */
bool thread_start(void *(*run)(void *), void *argument);

/* Waits until all those threads have ended. */
void threads_wait(void);

/* As pthread_cond_wait(), until a time of now_ns(). Gives false once that has passed. */
bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

#endif
