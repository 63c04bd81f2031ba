#include "member/wait.h"

#include "base/clock.h"
#include "base/test_steps.h"
#include "member/context_check.h"

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static int keep_trying(struct gr_member *member, struct gr_waiter *waiter, int64_t timeout_ns,
                       gr_attempt *attempt, void *request, int result)
{
    int64_t now = gr_now();
    int64_t deadline = gr_time_after(now, timeout_ns);

    for (;; now = gr_now()) {
        int64_t until = gr_earlier(deadline, gr_context_check_poll(member, now));
        if (now >= deadline) {
            result = -ETIMEDOUT;
            break;
        }
        int64_t pause = gr_spin_policy_pause(&waiter->spin_policy, result == GR_AFTER_GPU, now);
        if (pause == 0) {
            relax_cpu();
        } else {
            gr_wakeup_arm(&waiter->wakeup);
            GR_STEP(SLEEP_ANNOUNCED);
            int before = result;
            result = attempt(member, request);
            if (result == before)
                gr_wakeup_sleep(&waiter->wakeup, gr_earlier(until, gr_time_after(now, pause)));
            gr_wakeup_disarm(&waiter->wakeup);
            now = gr_now();
        }
        if (gr_must_wait(result))
            result = attempt(member, request);
        if (!gr_must_wait(result))
            break;
    }
    gr_spin_policy_end(&waiter->spin_policy, result == 0, now);
    return result;
}

int gr_wait(struct gr_member *member, struct gr_waiter *waiter, int64_t timeout_ns,
            gr_attempt *attempt, void *request)
{
    int result = attempt(member, request);

    return gr_must_wait(result) ? keep_trying(member, waiter, timeout_ns, attempt, request, result)
                                : result;
}
