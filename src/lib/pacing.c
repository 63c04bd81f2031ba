#include "pacing.h"

#include "clock.h"

#define IDLE_SPIN (20 * GR_US)
/* Work expected to end within this is waited for without sleeping at all. */
#define SHORT_WORK (500 * GR_US)
/* For longer work, aim to wake this early: it covers timer slack and the wake-up itself. */
#define LEAD (200 * GR_US)
#define LAG (100 * GR_US)
#define SHORTEST_STEP (20 * GR_US)
#define LONGEST_STEP GR_MS

/* Lateness stays a small fraction of the time already waited. */
static int64_t step_after(int64_t waited)
{
    return gr_earlier(gr_later(waited / 8, SHORTEST_STEP), LONGEST_STEP);
}

static int64_t pause_for_gpu(struct gr_pacing *pacing, int64_t waited)
{
    /* The smaller of two, so that one slow frame does not make us sleep through the next. */
    int64_t expected = gr_earlier(pacing->recent[0], pacing->recent[1]);
    int64_t spin_from = expected > SHORT_WORK ? expected - LEAD : 0;
    int64_t spin_until = gr_later(expected + LAG, SHORT_WORK);

    pacing->may_have_overslept = waited < spin_from;
    if (waited < spin_from)
        return gr_earlier(spin_from - waited, LONGEST_STEP);
    return waited < spin_until ? 0 : step_after(waited - spin_from);
}

int64_t gr_pacing_pause(struct gr_pacing *pacing, bool on_gpu, int64_t now)
{
    if (!pacing->began)
        pacing->began = now;
    if (now - pacing->began < pacing->spin_ns)
        return 0;
    if (!on_gpu)
        return pacing->spin_ns == 0 && now - pacing->began < IDLE_SPIN ? 0 : GR_NEVER;
    if (!pacing->began_on_gpu)
        pacing->began_on_gpu = now;
    int64_t waited = now - pacing->began_on_gpu;
    return pacing->spin_ns == 0 ? pause_for_gpu(pacing, waited) : step_after(waited);
}

void gr_pacing_end(struct gr_pacing *pacing, bool succeeded)
{
    if (succeeded && pacing->began_on_gpu) {
        int64_t waited = gr_now() - pacing->began_on_gpu;
        pacing->recent[1] = pacing->recent[0];
        /* The work ended at some point in our sleep: guess early, and measure it next time. */
        pacing->recent[0] =
            pacing->may_have_overslept ? waited - gr_later(LEAD, waited / 8) : waited;
    }
    pacing->began = pacing->began_on_gpu = 0;
    pacing->may_have_overslept = false;
}
