/* Member, the base type of whatever waits. The library does the waiting, for one thread at a time,
 * so threads take turns here. gpuring._wait repeats a wait that was cut short. */
#ifndef GPURING_NATIVE_WAIT_H
#define GPURING_NATIVE_WAIT_H

#include "member.h"

enum turn_kind {
    TURN_IN_ORDER, /* after the earlier threads' waits */
    TURN_URGENT,   /* those are interrupted, and queue again */
    TURN_IF_FREE,  /* never queues, and is interrupted once another thread does */
};

/* Gives 0 with the turn, and takes the time in the queue off the timeout. */
int wait_begin(struct member *member, enum turn_kind kind, int64_t *timeout_ns);

/* Ends the turn, before any Python code: a signal handler may want its own. Needs no GIL. */
void wait_end(struct member *member);

/* None, or the exception for what wait_begin() or the library gave. */
PyObject *wait_outcome(const struct member *member, int result);

#endif
