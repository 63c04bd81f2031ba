#include "pacing.h"

#include "clock.h"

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

static void forecast(struct gr_pacing *pacing)
{
    int64_t sorted[GR_PACING_HISTORY] = {0};

    for (uint32_t count = 0; count < pacing->known; count++) {
        uint32_t at = count;
        for (; at > 0 && sorted[at - 1] > pacing->recent[count]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = pacing->recent[count];
    }
    pacing->shortest = sorted[0];
    pacing->usual = sorted[pacing->known / 2];
}

static int64_t pause_for_gpu(const struct gr_pacing *pacing, int64_t waited)
{
    int64_t spin_from = pacing->usual > SHORT_WORK ? pacing->usual - LEAD : 0;
    int64_t spin_until = gr_later(pacing->usual + LAG, SHORT_WORK);

    if (waited >= spin_until)
        return step_after(waited - spin_from);
    if (waited >= spin_from - SHORTEST_STEP)
        return 0;
    int64_t quiet = gr_earlier(pacing->shortest - LEAD - waited, LONGEST_QUIET_STEP);
    return gr_earlier(gr_later(quiet, step_after(waited)), spin_from - waited);
}

int64_t gr_pacing_pause(struct gr_pacing *pacing, bool on_gpu, int64_t now)
{
    if (!pacing->began)
        pacing->began = now;
    if (now - pacing->began < pacing->spin_ns)
        return 0;
    if (!on_gpu)
        return pacing->spin_ns == 0 && now - pacing->began < IDLE_SPIN ? 0 : GR_NEVER;
    if (!pacing->began_on_gpu) {
        pacing->began_on_gpu = now;
        forecast(pacing);
    }
    pacing->last_pending = now;
    int64_t waited = now - pacing->began_on_gpu;
    return pacing->spin_ns == 0 ? pause_for_gpu(pacing, waited) : step_after(waited);
}

void gr_pacing_end(struct gr_pacing *pacing, bool succeeded, int64_t now)
{
    if (succeeded && pacing->began_on_gpu) {
        /* The work ended somewhere between the last two looks. */
        int64_t ended = pacing->last_pending + (now - pacing->last_pending) / 2;
        pacing->recent[pacing->oldest] = ended - pacing->began_on_gpu;
        pacing->oldest = (pacing->oldest + 1) % GR_PACING_HISTORY;
        pacing->known += pacing->known < GR_PACING_HISTORY;
    }
    pacing->began = pacing->began_on_gpu = 0;
}
