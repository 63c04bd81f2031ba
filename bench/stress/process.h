/* Children, waiting and faults. */
#ifndef STRESS_PROCESS_H
#define STRESS_PROCESS_H

#include "stress/settings.h"

#include <stdnoreturn.h>
#include <sys/types.h>

/* Names this process in its fault message. */
__attribute__((format(printf, 1, 2))) void set_identity(const char *format, ...);

/* Reports a fault, unless another came first, and ends this process. */
__attribute__((format(printf, 1, 2))) noreturn void fault(const char *format, ...);

/* These make a failed call a fault. */
void must(int result, const char *call);
void must_work(int kit_result);
#define MUST(call) must(call, #call)

/* Zeroed memory that children share. Only the pages in use cost anything. */
void *map_shared(size_t size);

/* Runs a function in a child, which dies with its parent. */
pid_t spawn(void (*run)(void *), void *argument);

/* Whether a child has ended. It is a fault unless it passed or, if killed says so, was killed. */
bool reaped(pid_t child, bool killed);
void await_exit(pid_t child, bool killed, const char *what);

/* Waiting for another process: while (!done) keep_waiting(deadline, "what for"). */
uint64_t new_deadline(void);
void keep_waiting(uint64_t deadline, const char *what);
void await_count(const _Atomic uint64_t *count, uint64_t goal, const char *what);

/* Ends this process if another has found a fault, or the user has interrupted. */
void stop_if_over(void);

#endif
