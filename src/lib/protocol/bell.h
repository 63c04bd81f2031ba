/* Sleeping and waking, on one semaphore for each waiting thread.
 *
 * No wake-up is lost: a sleeper sets its bit and then looks at the ring again, while a waker
 * changes the ring and then reads the bits. All four are sequentially consistent, so at least one
 * side sees the other. Only the sleeper clears its bit; a waker that did so and was then stopped
 * would hide the sleeper from every other waker. */
#ifndef GR_BELL_H
#define GR_BELL_H

#include "protocol/layout.h"

struct gr_bell {
    gr_word *sleepers;
    sem_t *semaphore;
    uint64_t bit;
};

struct gr_bell gr_bell_of(const struct gr_control *control, uint32_t member, enum gr_side side,
                          enum gr_thread thread);

/* Starts a new tenant's semaphores afresh: a waiter killed on one makes each post a system call. */
void gr_bell_reset(const struct gr_control *control, uint32_t member);

void gr_bell_listen(const struct gr_bell *bell);
void gr_bell_ignore(const struct gr_bell *bell);

/* Sleeps until rung, or until a time on CLOCK_MONOTONIC. It may also return for no reason. */
void gr_bell_sleep(const struct gr_bell *bell, int64_t until_ns);

/* Wakes one thread, now or when it next sleeps. Safe in a signal handler. */
void gr_bell_ring(const struct gr_bell *bell);

/* Wakes a side's sleepers. With none, it costs two loads. */
void gr_wake(const struct gr_control *control, enum gr_side side);
void gr_wake_all(const struct gr_control *control);

#endif
