#include "media/pace.h"

#include "media/clock.h"

#include <gpuring.h>

/* A pace that falls further behind than this starts afresh, with no burst to catch up. A file's own
 * times allow more, since it should take as long as it did when it was recorded. */
#define MAX_LAG (50 * MILLISECOND)
#define MAX_LAG_BY_TIME (200 * MILLISECOND)

/* A longer step between two times is a join between recordings, as is a step back. */
#define MAX_STEP (10 * SECOND)
#define USUAL_STEP (40 * MILLISECOND)

/* A step may be shorter than all before it, and its frame is then late by at most this. */
#define MAX_EXPECTED_STEP (100 * MILLISECOND)

static int64_t due_at_rate(const struct pace *pace, struct ratio rate)
{
    return pace->start_ns + (int64_t)((double)pace->frames * 1e9 * rate.den / rate.num);
}

int64_t pace_at_rate(struct pace *pace, struct ratio rate, int64_t now_ns)
{
    int64_t due_ns = due_at_rate(pace, rate);

    if (!pace->started || now_ns - due_ns > MAX_LAG) {
        *pace = (struct pace){.started = true, .start_ns = now_ns};
        due_ns = now_ns;
    }
    pace->frames++;
    pace->next_ns = due_at_rate(pace, rate);
    return due_ns;
}

int64_t pace_by_time(struct pace *pace, int64_t time_ns, int64_t now_ns)
{
    int64_t step_ns;

    if (time_ns == GPURING_NO_TIME || pace->last_time_ns == GPURING_NO_TIME ||
        __builtin_sub_overflow(time_ns, pace->last_time_ns, &step_ns) || step_ns < 0 ||
        step_ns > MAX_STEP)
        step_ns = USUAL_STEP;
    pace->played_ns += step_ns;
    if (!pace->least_step_ns || step_ns < pace->least_step_ns)
        pace->least_step_ns = step_ns < MAX_EXPECTED_STEP ? step_ns : MAX_EXPECTED_STEP;
    if (!pace->started || now_ns - (pace->start_ns + pace->played_ns) > MAX_LAG_BY_TIME)
        *pace = (struct pace){.started = true, .start_ns = now_ns};
    pace->last_time_ns = time_ns;
    pace->next_ns = pace->start_ns + pace->played_ns + pace->least_step_ns;
    return pace->start_ns + pace->played_ns;
}

bool thinning_keeps(struct thinning *thinning, struct ratio rate, int64_t time_ns)
{
    int64_t period_ns = (int64_t)(1e9 * rate.den / rate.num);
    int64_t early_ns;

    /* After a pause or a jump of the clock, count from this frame. */
    if (!thinning->started || __builtin_sub_overflow(thinning->due_ns, time_ns, &early_ns) ||
        early_ns < -period_ns || early_ns > 2 * period_ns) {
        *thinning = (struct thinning){.started = true, .due_ns = time_ns};
        early_ns = 0;
    }
    /* A camera's times jitter, and one that runs at the very rate must lose no frame to that. */
    if (early_ns > period_ns / 4)
        return false;
    thinning->started = !__builtin_add_overflow(thinning->due_ns, period_ns, &thinning->due_ns);
    return true;
}
