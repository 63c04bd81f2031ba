/* Sleeping and waking, on one semaphore for each waiting thread.
 *
 * No wake-up is lost: a sleeper sets its bit and then looks at the ring again, while a waker
 * changes the ring and then reads the bits. All four are sequentially consistent, so at least one
 * side sees the other. Only the sleeper clears its bit; a waker that did so and was then stopped
 * would hide the sleeper from every other waker. */
#ifndef GR_WAKEUP_H
#define GR_WAKEUP_H

#include "protocol/layout.h"

struct gr_wakeup {
    gr_word *sleepers;
    sem_t *semaphore;
    uint64_t bit;
};

struct gr_wakeup gr_wakeup_of(const struct gr_control *control, uint32_t member, enum gr_side side,
                              enum gr_thread thread);

/* Starts a new occupant's semaphores afresh: a waiter killed on one makes each post a system call.
 */
void gr_wakeup_reset(const struct gr_control *control, uint32_t member);

void gr_wakeup_arm(const struct gr_wakeup *wakeup);
void gr_wakeup_disarm(const struct gr_wakeup *wakeup);

/* Sleeps until woken, or until a time on CLOCK_MONOTONIC. It may also return for no reason. */
void gr_wakeup_sleep(const struct gr_wakeup *wakeup, int64_t until_ns);

/* Wakes one thread, now or when it next sleeps. Safe in a signal handler. */
void gr_wakeup_post(const struct gr_wakeup *wakeup);

/* Wakes a side's sleepers. With none, it costs two loads. */
void gr_wake(const struct gr_control *control, enum gr_side side);
void gr_wake_all(const struct gr_control *control);

#endif
