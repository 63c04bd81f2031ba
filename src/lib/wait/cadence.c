#include "wait/cadence.h"

#include <stdlib.h>

#include "base/clock.h"

/* Spinning gets this part of a CPU. With the wake-ups, that stays under 3.5%. */
#define SHARE_DIVISOR 42
#define MOST_CREDIT (2 * GR_MS)
/* A faster stream could afford to meet only a few of its frames. */
#define SHORTEST_PERIOD (4 * GR_MS)
#define LONGEST_PERIOD (10 * GR_SECOND)
/* A stream is regular if its periods, but for the longest and shortest, differ by no more. */
#define MOST_SPREAD (250 * GR_US)
/* This covers timer slack, the wake-up, and warming the driver. */
#define LEAD (420 * GR_US)
#define TAIL (150 * GR_US)
#define PERIODS (GR_CADENCE_HISTORY - 1)
#define RECENT 3

void gr_cadence_note(struct gr_cadence *cadence, int64_t published, int64_t received)
{
    uint32_t at = cadence->count++ % GR_CADENCE_HISTORY;

    /* The time comes from shared memory, and perhaps from another time namespace. */
    published = gr_later(published, 0);
    cadence->frames[at].published = published;
    cadence->frames[at].delay = received ? gr_later(received - published, 0) : GR_NEVER;
    cadence->has_plan = false;
    cadence->charged_until = 0;
}

static uint32_t before(const struct gr_cadence *cadence, uint32_t age)
{
    return (cadence->count - 1 - age) % GR_CADENCE_HISTORY;
}

static int64_t period_before(const struct gr_cadence *cadence, uint32_t age)
{
    return cadence->frames[before(cadence, age)].published -
           cadence->frames[before(cadence, age + 1)].published;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Medians, so that one late or missing frame changes nothing. */
static void plan(struct gr_cadence *cadence, int64_t streams, int64_t now)
{
    int64_t periods[PERIODS], forecasts[RECENT], delay = GR_NEVER;

    cadence->has_plan = true;
    cadence->from = cadence->until = 0;
    if (cadence->count < GR_CADENCE_HISTORY ||
        period_before(cadence, 0) < SHORTEST_PERIOD * streams ||
        cadence->frames[before(cadence, 0)].published > now)
        return;
    for (uint32_t age = 0; age < PERIODS; age++)
        periods[age] = period_before(cadence, age);
    qsort(periods, PERIODS, sizeof *periods, compare);
    int64_t period = periods[PERIODS / 2];
    if (periods[0] < 0 || period > LONGEST_PERIOD ||
        periods[PERIODS - 2] - periods[1] > MOST_SPREAD)
        return;
    for (uint32_t age = 0; age < RECENT; age++) {
        forecasts[age] = cadence->frames[before(cadence, age)].published + (age + 1) * period;
        /* The least, since a wait that slept has its wake-up in it. */
        delay = gr_earlier(delay, cadence->frames[before(cadence, age)].delay);
    }
    qsort(forecasts, RECENT, sizeof *forecasts, compare);

    cadence->credit = gr_earlier(
        cadence->credit + (now - cadence->earned_at) / SHARE_DIVISOR / streams, MOST_CREDIT);
    cadence->earned_at = now;
    if (delay == GR_NEVER || cadence->credit <= 0)
        return;
    int64_t due = forecasts[RECENT / 2] + delay, spread = periods[PERIODS - 2] - periods[1];
    cadence->from = due - spread / 2 - LEAD;
    cadence->until = due + spread / 2 + TAIL;
}

int64_t gr_cadence_pause(struct gr_cadence *cadence, uint32_t streams, int64_t now)
{
    if (!cadence->has_plan)
        plan(cadence, streams, now);
    if (now >= cadence->until)
        return GR_NEVER;
    if (now < cadence->from)
        return cadence->from - now;
    if (cadence->charged_until)
        cadence->credit -= now - cadence->charged_until;
    cadence->charged_until = now;
    return 0;
}
