#ifndef TOOLKIT_THREADS_H
#define TOOLKIT_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* As pthread_create(). Signals are the main thread's, so none cuts this one's calls short. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* As pthread_cond_wait(), until a time of now_ns(). Gives false once that has passed. */
bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ns);

#endif
