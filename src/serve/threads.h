/* Threads that do one job for one ring, so that a ring which hangs delays no other. */
#ifndef SERVE_THREADS_H
#define SERVE_THREADS_H

#include "toolkit/threads.h"

#include <stdbool.h>
#include <stdint.h>

/* Nobody joins the thread. Gives false if there is no room for one. */
bool job_start(void *(*run)(void *), void *argument);

/* Waits until all those threads have ended. */
void threads_wait(void);

#endif
