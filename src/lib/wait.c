#include "wait.h"

#include "clock.h"
#include "health.h"
#include "steps.h"
#include "watcher.h"

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static int keep_trying(struct gr_member *member, struct gr_waiter *waiter, int64_t timeout_ns,
                       gr_attempt *attempt, void *request, int outcome)
{
    int64_t now = gr_now();
    int64_t deadline = gr_deadline(now, timeout_ns);

    for (;; now = gr_now()) {
        int64_t until = gr_earlier(deadline, gr_health_watch(member, now));
        if (now >= deadline) {
            outcome = -ETIMEDOUT;
            break;
        }
        int64_t pause = gr_pacing_pause(&waiter->pacing, outcome == GR_WAIT_GPU, now);
        if (pause == 0) {
            relax_cpu();
        } else {
            gr_bell_listen(&waiter->bell);
            GR_STEP(SLEEP_ANNOUNCED);
            int before = outcome;
            outcome = attempt(member, request);
            if (outcome == before)
                gr_bell_sleep(&waiter->bell, gr_earlier(until, gr_deadline(now, pause)));
            gr_bell_ignore(&waiter->bell);
            now = gr_now();
        }
        if (outcome > GR_READY)
            outcome = attempt(member, request);
        if (outcome <= GR_READY)
            break;
    }
    gr_pacing_end(&waiter->pacing, outcome == GR_READY, now);
    return outcome;
}

int gr_wait(struct gr_member *member, struct gr_waiter *waiter, int64_t timeout_ns,
            gr_attempt *attempt, void *request)
{
    int result = attempt(member, request);

    return result > GR_READY ? keep_trying(member, waiter, timeout_ns, attempt, request, result)
                             : result;
}

struct guarded {
    gr_attempt *attempt;
    void *request;
};

static int attempt_beside_watcher(struct gr_member *member, void *argument)
{
    const struct guarded *guarded = argument;

    return gr_watcher_attempt(member->watcher, guarded->attempt, guarded->request);
}

int gr_wait_as_caller(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                      void *request)
{
    struct guarded guarded = {attempt, request};

    /* Partner: the release store below, which hands the private state to the next caller. */
    if (atomic_exchange(&member->waiting, true))
        return gr_fail(EBUSY, "another thread is already waiting on this producer or consumer");
    int result = member->watcher ? gr_wait(member, &member->waiter, timeout_ns,
                                           attempt_beside_watcher, &guarded)
                                 : gr_wait(member, &member->waiter, timeout_ns, attempt, request);
    gr_watcher_refresh(member->watcher);
    atomic_store_explicit(&member->waiting, false, memory_order_release);
    return result;
}
