#include "protocol/wakeup.h"

#include "base/clock.h"
#include "protocol/membership.h"

/* A stopped sleeper's count must not grow for ever. Stopping at 1 would not do: a waker can be
 * stopped between raising the count and waking the sleeper. */
#define ENOUGH_POSTS 256

struct gr_wakeup gr_wakeup_of(const struct gr_control *control, uint32_t member, enum gr_side side,
                              enum gr_thread thread)
{
    return (struct gr_wakeup){
        .sleepers = &control->header->sleepers[side].thread[thread],
        .semaphore = &control->header->members[member].wakeup[thread].semaphore,
        .bit = gr_bit(member),
    };
}

void gr_wakeup_reset(const struct gr_control *control, uint32_t member)
{
    for (int thread = 0; thread < GR_THREADS; thread++) {
        for (int side = 0; side < GR_SIDES; side++)
            atomic_fetch_and(&control->header->sleepers[side].thread[thread], ~gr_bit(member));
        sem_init(&control->header->members[member].wakeup[thread].semaphore, 1, 0);
    }
}

void gr_wakeup_arm(const struct gr_wakeup *wakeup)
{
    atomic_fetch_or(wakeup->sleepers, wakeup->bit); /* partner: the load in gr_wake() */
}

void gr_wakeup_disarm(const struct gr_wakeup *wakeup)
{
    atomic_fetch_and(wakeup->sleepers, ~wakeup->bit);
}

void gr_wakeup_sleep(const struct gr_wakeup *wakeup, int64_t until_ns)
{
    struct timespec until = gr_timespec(until_ns);

    if (until_ns == GR_NEVER)
        sem_wait(wakeup->semaphore);
    else
        sem_clockwait(wakeup->semaphore, CLOCK_MONOTONIC, &until);
    /* The caller looks at the ring next, which answers every post so far. */
    for (int i = 0; i < ENOUGH_POSTS && sem_trywait(wakeup->semaphore) == 0; i++) {
    }
}

void gr_wakeup_post(const struct gr_wakeup *wakeup)
{
    sem_post(wakeup->semaphore);
}

void gr_wake(const struct gr_control *control, enum gr_side side)
{
    for (int thread = 0; thread < GR_THREADS; thread++) {
        /* Partner: gr_wakeup_arm(). */
        uint64_t sleepers = atomic_load(&control->header->sleepers[side].thread[thread]);

        for (sleepers &= GR_MEMBER_MASK; sleepers;) {
            uint32_t member = gr_pop_member(&sleepers);
            sem_t *semaphore = &control->header->members[member].wakeup[thread].semaphore;
            int posts = 0;

            if (gr_member_state(control, member) != GR_LIVE)
                continue; /* it died asleep */
            sem_getvalue(semaphore, &posts);
            if (posts < ENOUGH_POSTS)
                sem_post(semaphore);
        }
    }
}

void gr_wake_all(const struct gr_control *control)
{
    gr_wake(control, GR_CONSUMERS);
    gr_wake(control, GR_PRODUCERS);
}
