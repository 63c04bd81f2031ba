/* Sleeping and waking, on one semaphore for each member.
 *
 * No wake-up is lost: a sleeper sets its bit and then looks at the ring again, while a waker
 * changes the ring and then reads the bits. All four are sequentially consistent, so at least one
 * side sees the other. Only the sleeper clears its bit; a waker that did so and was then stopped
 * would hide the sleeper from every other waker.
 *
 * A frame needs only one of the members that share a cursor. While frames flow, all but the first
 * of them sleep on standby: they promise to look again soon by themselves, and so need not be
 * woken. That promise is why a stopped member can delay a frame, and cannot strand it.
 *
 * One thread cannot sleep on many semaphores. So a member that is polled, or is in a set, sleeps on
 * the ring's eventfd.
 */
#ifndef GR_WAKEUP_H
#define GR_WAKEUP_H

#include "protocol/layout.h"

struct gr_wakeup {
    gr_word *sleepers;
    sem_t *semaphore;
    uint64_t bit;
};

struct gr_wakeup gr_wakeup_of(const struct gr_control *control, uint32_t member, enum gr_side side,
                              enum gr_sleep way);

/* How many members with a lower id sleep on the same cursor. */
uint32_t gr_wakeup_rank(const struct gr_control *control, uint32_t member);

/* Starts a new occupant's semaphore afresh: a waiter killed on it makes each post a system call. */
void gr_wakeup_reset(const struct gr_control *control, uint32_t member);

void gr_wakeup_arm(const struct gr_wakeup *wakeup);
void gr_wakeup_disarm(const struct gr_wakeup *wakeup);

/* Sleeps until woken, or until a time on CLOCK_MONOTONIC. It may also return for no reason. Gives
 * whether a signal handler ended the sleep. */
bool gr_wakeup_sleep(const struct gr_wakeup *wakeup, int64_t until_ns);

/* Wakes one thread, now or when it next sleeps. Safe in a signal handler. */
void gr_wakeup_post(const struct gr_wakeup *wakeup);

/* Wakes the consumers that one more frame calls for. */
void gr_wake_for_frame(const struct gr_control *control);

/* Wakes one member on standby if its cursor has a frame. A member that has slept calls this when
 * its wait ends, in case it was woken for more than it took. */
void gr_wake_fellow(const struct gr_control *control, uint32_t cursor);

/* Wakes all of a side's sleepers. With none, it costs three loads of one cache line. */
void gr_wake(const struct gr_control *control, enum gr_side side);
void gr_wake_all(const struct gr_control *control);

#endif
