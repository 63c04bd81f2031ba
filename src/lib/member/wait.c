#include "member/wait.h"

#include "base/clock.h"
#include "base/test_steps.h"
#include "member/context_check.h"
#include "protocol/log.h"

/* A member on standby looks again after this, doubled for each fellow ahead of it. */
#define SHORTEST_STANDBY (20 * GR_MS)
#define MOST_DOUBLINGS 5
/* After this long with no frame, nobody stands by, so that an idle ring wakes nobody. */
#define IDLE_AFTER (2 * GR_SECOND)

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* How long the member may sleep on standby, or GR_NEVER if it must be woken for every frame. */
static int64_t standby_time(struct gr_member *member, int64_t now)
{
    struct gr_waiter *waiter = &member->waiter;

    if (!gr_role_shares_cursor(member->role))
        return GR_NEVER;
    uint64_t head = gr_log_head(member->control);
    if (head != waiter->head_seen) {
        waiter->head_seen = head;
        waiter->head_seen_ns = now;
    }
    if (now - waiter->head_seen_ns > IDLE_AFTER)
        return GR_NEVER;
    uint32_t rank = gr_wakeup_rank(member->control, member->id);
    return rank ? SHORTEST_STANDBY << gr_earlier(rank - 1, MOST_DOUBLINGS) : GR_NEVER;
}

static void end_wait(struct gr_member *member, bool succeeded, int64_t now)
{
    gr_wait_end(&member->waiter.state, succeeded, now);
    if (gr_role_shares_cursor(member->role))
        gr_wake_fellow(member->control, gr_cursor_index(member->control, member->id));
}

struct sleep {
    struct gr_member *member;
    struct gr_wakeup wakeup;
    int64_t until;
    bool was_signalled;
};

static void when_cancelled(void *argument)
{
    struct sleep *sleep = argument;

    gr_wakeup_disarm(&sleep->wakeup);
    end_wait(sleep->member, false, 0);
    /* Partner: gr_wait_as_caller(), which will not get to its own store. */
    atomic_store_explicit(&sleep->member->waiting, false, memory_order_release);
}

static void sleep_cancellably(struct sleep *sleep)
{
    pthread_cleanup_push(when_cancelled, sleep);
    sleep->was_signalled = gr_wakeup_sleep(&sleep->wakeup, sleep->until);
    pthread_cleanup_pop(false);
}

/* Sleeps, unless a last attempt shows that things have changed. Gives that attempt's result, or
 * -EINTR. */
static int sleep_once(struct gr_member *member, int64_t now, int64_t until, gr_attempt *attempt,
                      void *request, int before)
{
    int64_t standby = standby_time(member, now);
    struct sleep sleep = {
        .member = member,
        .wakeup = gr_wakeup_of(member->control, member->id, member->side,
                               standby == GR_NEVER ? GR_ON_SEMAPHORE : GR_ON_STANDBY),
        .until = gr_earlier(until, gr_time_after(now, standby)),
    };

    gr_wakeup_arm(&sleep.wakeup);
    GR_STEP(SLEEP_ANNOUNCED);
    int result = attempt(member, request);
    if (result == before)
        sleep_cancellably(&sleep);
    gr_wakeup_disarm(&sleep.wakeup);
    if (sleep.was_signalled && member->ring->flags & GPURING_INTERRUPTIBLE)
        return gr_fail_quickly(EINTR, "interrupted by a signal");
    return result;
}

static int keep_trying(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                       void *request, int result)
{
    int64_t now = gr_now();
    int64_t deadline = gr_time_after(now, timeout_ns);

    for (;; now = gr_now()) {
        int64_t until =
            gr_earlier(deadline, gr_context_check_poll(gr_ring_has_cuda(member->ring), now));
        if (now >= deadline) {
            result = -ETIMEDOUT;
            break;
        }
        int64_t next_look =
            gr_wait_step(&member->waiter.state, member->ring, result == GR_AFTER_GPU, 1, now);
        if (next_look == now) {
            relax_cpu();
        } else {
            until = gr_earlier(until, next_look);
            result = sleep_once(member, now, until, attempt, request, result);
            now = gr_now();
        }
        if (gr_must_wait(result))
            result = attempt(member, request);
        if (!gr_must_wait(result))
            break;
    }
    end_wait(member, result == 0, now);
    return result;
}

int gr_wait(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt, void *request)
{
    int result = attempt(member, request);

    return gr_must_wait(result) ? keep_trying(member, timeout_ns, attempt, request, result)
                                : result;
}
