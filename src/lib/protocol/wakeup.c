#include "protocol/wakeup.h"

#include <errno.h>

#include "base/clock.h"
#include "base/eventfd.h"
#include "protocol/log.h"
#include "protocol/membership.h"

/* A stopped sleeper's count must not grow for ever. Stopping at 1 would not do: a waker can be
 * stopped between raising the count and waking the sleeper. */
#define ENOUGH_POSTS 256

struct gr_wakeup gr_wakeup_of(const struct gr_control *control, uint32_t member, enum gr_side side,
                              enum gr_sleep way)
{
    return (struct gr_wakeup){
        .sleepers = &control->header->sleepers[side].members[way],
        .semaphore = &control->header->members[member].semaphore,
        .bit = gr_bit(member),
    };
}

static uint64_t asleep(const struct gr_control *control, enum gr_side side, enum gr_sleep way)
{
    /* Partner: gr_wakeup_arm(). */
    return atomic_load(&control->header->sleepers[side].members[way]) & GR_MEMBER_MASK;
}

static uint64_t on_standby(const struct gr_control *control)
{
    return asleep(control, GR_CONSUMERS, GR_ON_STANDBY);
}

/* The live ones, among some members, that read through a cursor. */
static uint64_t sharing(const struct gr_control *control, uint64_t members, uint32_t cursor)
{
    uint64_t found = 0;

    while (members) {
        uint32_t member = gr_pop_member(&members);
        if (gr_cursor_index(control, member) == cursor &&
            gr_member_state(control, member) == GR_LIVE)
            found |= gr_bit(member);
    }
    return found;
}

uint32_t gr_wakeup_rank(const struct gr_control *control, uint32_t member)
{
    uint64_t lower = (asleep(control, GR_CONSUMERS, GR_ON_SEMAPHORE) | on_standby(control)) &
                     (gr_bit(member) - 1);

    return __builtin_popcountll(sharing(control, lower, gr_cursor_index(control, member)));
}

void gr_wakeup_reset(const struct gr_control *control, uint32_t member)
{
    for (int side = 0; side < GR_SIDES; side++)
        for (int way = 0; way < GR_WAYS_TO_SLEEP; way++)
            atomic_fetch_and(&control->header->sleepers[side].members[way], ~gr_bit(member));
    sem_init(&control->header->members[member].semaphore, 1, 0);
}

void gr_wakeup_arm(const struct gr_wakeup *wakeup)
{
    atomic_fetch_or(wakeup->sleepers, wakeup->bit); /* partner: asleep() */
}

void gr_wakeup_disarm(const struct gr_wakeup *wakeup)
{
    atomic_fetch_and(wakeup->sleepers, ~wakeup->bit);
}

bool gr_wakeup_sleep(const struct gr_wakeup *wakeup, int64_t until_ns)
{
    struct timespec until = gr_timespec(until_ns);
    int result = until_ns == GR_NEVER ? sem_wait(wakeup->semaphore)
                                      : sem_clockwait(wakeup->semaphore, CLOCK_MONOTONIC, &until);
    bool was_signalled = result < 0 && errno == EINTR;

    /* The caller looks at the ring next, which answers every post so far. */
    for (int i = 0; i < ENOUGH_POSTS && sem_trywait(wakeup->semaphore) == 0; i++) {
    }
    return was_signalled;
}

void gr_wakeup_post(const struct gr_wakeup *wakeup)
{
    sem_post(wakeup->semaphore);
}

/* Gives whether the member had no post waiting, and so can be expected to answer this one. */
static bool post(const struct gr_control *control, uint32_t member, int enough)
{
    sem_t *semaphore = &control->header->members[member].semaphore;
    int posts = 0;

    if (gr_member_state(control, member) != GR_LIVE)
        return false; /* it died asleep */
    sem_getvalue(semaphore, &posts);
    if (posts < enough)
        sem_post(semaphore);
    return posts == 0;
}

/* Gives those that can be expected to answer. */
static uint64_t post_all(const struct gr_control *control, uint64_t members)
{
    uint64_t answering = 0;

    while (members) {
        uint32_t member = gr_pop_member(&members);
        if (post(control, member, ENOUGH_POSTS))
            answering |= gr_bit(member);
    }
    return answering;
}

static void post_one(const struct gr_control *control, uint64_t members)
{
    while (members && !post(control, gr_pop_member(&members), 1)) {
    }
}

static void wake_pollers(const struct gr_control *control, enum gr_side side)
{
    uint64_t pollers = asleep(control, side, GR_ON_EVENTFD);
    bool any_is_live = false;

    while (pollers && !any_is_live)
        any_is_live = gr_member_state(control, gr_pop_member(&pollers)) == GR_LIVE;
    if (any_is_live)
        gr_eventfd_signal(control->wake_fd);
}

void gr_wake_for_frame(const struct gr_control *control)
{
    uint64_t answering = post_all(control, asleep(control, GR_CONSUMERS, GR_ON_SEMAPHORE));

    for (uint64_t rest = on_standby(control); rest;) {
        uint32_t cursor = gr_cursor_index(control, (uint32_t)__builtin_ctzll(rest));
        uint64_t fellows = sharing(control, rest, cursor);
        if (!sharing(control, answering, cursor))
            post_one(control, fellows);
        rest &= (rest - 1) & ~fellows;
    }
    wake_pollers(control, GR_CONSUMERS);
}

void gr_wake_fellow(const struct gr_control *control, uint32_t cursor)
{
    uint64_t standby = on_standby(control);

    if (standby && gr_log_find(control, gr_position(control, cursor)) != GR_UNPUBLISHED)
        post_one(control, sharing(control, standby, cursor));
}

void gr_wake(const struct gr_control *control, enum gr_side side)
{
    post_all(control,
             asleep(control, side, GR_ON_SEMAPHORE) | asleep(control, side, GR_ON_STANDBY));
    wake_pollers(control, side);
}

void gr_wake_all(const struct gr_control *control)
{
    gr_wake(control, GR_CONSUMERS);
    gr_wake(control, GR_PRODUCERS);
}
