#include "wait/spin_policy.h"

#include "base/clock.h"

#define IDLE_SPIN (20 * GR_US)
/* Work that usually ends within this is waited for without sleeping at all. */
#define SHORT_WORK (500 * GR_US)
/* For longer work, aim to wake this early: it covers timer slack and the wake-up itself. */
#define LEAD (250 * GR_US)
#define LAG (100 * GR_US)
#define SHORTEST_STEP (20 * GR_US)
#define LONGEST_STEP GR_MS
/* Each wake-up costs some 30 us of CPU, so there are few while no recent work would have ended. */
#define LONGEST_QUIET_STEP (4 * GR_MS)

/* Lateness stays a small fraction of the time already waited. */
static int64_t step_after(int64_t waited)
{
    return gr_earlier(gr_later(waited / 8, SHORTEST_STEP), LONGEST_STEP);
}

static void forecast(struct gr_spin_policy *spin_policy)
{
    int64_t sorted[GR_SPIN_HISTORY] = {0};

    for (uint32_t count = 0; count < spin_policy->known; count++) {
        uint32_t at = count;
        for (; at > 0 && sorted[at - 1] > spin_policy->recent[count]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = spin_policy->recent[count];
    }
    spin_policy->shortest = sorted[0];
    spin_policy->usual = sorted[spin_policy->known / 2];
}

static int64_t pause_for_gpu(const struct gr_spin_policy *spin_policy, int64_t waited)
{
    int64_t spin_from = spin_policy->usual > SHORT_WORK ? spin_policy->usual - LEAD : 0;
    int64_t spin_until = gr_later(spin_policy->usual + LAG, SHORT_WORK);

    if (waited >= spin_until)
        return step_after(waited - spin_from);
    if (waited >= spin_from - SHORTEST_STEP)
        return 0;
    int64_t quiet = gr_earlier(spin_policy->shortest - LEAD - waited, LONGEST_QUIET_STEP);
    return gr_earlier(gr_later(quiet, step_after(waited)), spin_from - waited);
}

int64_t gr_spin_policy_pause(struct gr_spin_policy *spin_policy, bool on_gpu, int64_t now)
{
    if (!spin_policy->began)
        spin_policy->began = now;
    if (now - spin_policy->began < spin_policy->spin_ns)
        return 0;
    if (!on_gpu)
        return spin_policy->spin_ns == 0 && now - spin_policy->began < IDLE_SPIN ? 0 : GR_NEVER;
    if (!spin_policy->began_on_gpu) {
        spin_policy->began_on_gpu = now;
        forecast(spin_policy);
    }
    spin_policy->last_pending = now;
    int64_t waited = now - spin_policy->began_on_gpu;
    return spin_policy->spin_ns == 0 ? pause_for_gpu(spin_policy, waited) : step_after(waited);
}

void gr_spin_policy_end(struct gr_spin_policy *spin_policy, bool succeeded, int64_t now)
{
    if (succeeded && spin_policy->began_on_gpu) {
        /* The work ended somewhere between the last two looks. */
        int64_t ended = spin_policy->last_pending + (now - spin_policy->last_pending) / 2;
        spin_policy->recent[spin_policy->oldest] = ended - spin_policy->began_on_gpu;
        spin_policy->oldest = (spin_policy->oldest + 1) % GR_SPIN_HISTORY;
        spin_policy->known += spin_policy->known < GR_SPIN_HISTORY;
    }
    spin_policy->began = spin_policy->began_on_gpu = 0;
}
