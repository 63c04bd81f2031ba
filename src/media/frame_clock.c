#include "media/frame_clock.h"

#include "media/clock.h"

#include <gpuring.h>
#include <stdlib.h>
#include <sys/param.h>

/* Of the source's clock, beyond the time that has passed. */
#define LONGEST_LEAP (10 * SECOND)
#define LONGEST_CAMERA_LEAP (200 * MILLISECOND)

#define LARGEST_STEP (INT64_MAX / 8) /* a few of these add up without overflow */

#define FRAMES_TO_STEADY 100 /* with no fault */

#define PERIOD (400 * MILLISECOND)
#define PERIOD_FRAMES 4
#define PERIODS_TO_JUDGE 3
#define LEAST_ERROR (100 * MILLISECOND)

static int64_t source_step(int64_t from_ns, int64_t to_ns)
{
    int64_t step_ns;

    if (from_ns == GPURING_NO_TIME || to_ns == GPURING_NO_TIME ||
        __builtin_sub_overflow(to_ns, from_ns, &step_ns))
        return 0;
    return MAX(MIN(step_ns, LARGEST_STEP), -LARGEST_STEP);
}

/* Frames that a camera left out take no time to come if they were late, or are in a burst. */
static int64_t longest_leap(const struct frame_clock *clock, bool awaited)
{
    if (!clock->is_camera || (!awaited && clock->frames == 2))
        return LONGEST_LEAP;
    return LONGEST_CAMERA_LEAP + MAX(clock->usual_lead_ns - clock->lead_ns, 0) +
           (awaited ? 0 : 2 * clock->last_step_ns);
}

/* After a fault, a clock either goes on from where it is, or returns to where it should be.
 * Whichever keeps the lead as it was before is believed. Any source but a camera may be held back
 * by its readers. */
static int64_t follow_source(struct frame_clock *clock, struct frame_times times, int64_t seen_ns)
{
    int64_t excess_ns = clock->own_lead_ns - clock->mean_lead_ns;
    int64_t likely_ns = seen_ns - (clock->is_camera ? MAX(excess_ns, -LEAST_ERROR)
                                                    : MAX(MIN(excess_ns, LEAST_ERROR), 0));
    int64_t onward_ns = source_step(clock->last.source_ns, times.source_ns);
    int64_t back_ns = onward_ns - clock->advance_ns;
    bool returns = !onward_ns || llabs(back_ns - likely_ns) < llabs(onward_ns - likely_ns);
    int64_t told_ns = returns ? back_ns : onward_ns;

    bool overruled = told_ns <= 0 || told_ns > seen_ns + longest_leap(clock, times.awaited);
    int64_t step_ns = overruled ? MAX(likely_ns, seen_ns / 8) : told_ns;
    clock->advance_ns = step_ns - told_ns;
    clock->own_lead_ns += step_ns - seen_ns;
    /* Otherwise the errors of many faults would add up. */
    if (overruled)
        clock->unsteady_until = clock->frames + FRAMES_TO_STEADY;
    if (clock->frames > clock->unsteady_until)
        clock->mean_lead_ns += (clock->own_lead_ns - clock->mean_lead_ns) / 8;
    return step_ns;
}

/* A stall, a burst or a slower route moves the lead once, and catching up moves it back. Only a
 * wrong speed takes it further and further away. */
static void judge_speed(struct frame_clock *clock)
{
    int64_t drift_ns = clock->period.best_ns - clock->period.last_best_ns;
    int64_t least_ns = clock->period.length_ns / FRAME_CLOCK_DRIFT;
    int direction = (drift_ns > least_ns) - (drift_ns < -least_ns);

    clock->period.count = direction == clock->period.direction ? clock->period.count + 1 : 1;
    clock->period.direction = direction;
    clock->period.last_best_ns = clock->period.best_ns;
    clock->period.length_ns = clock->period.frames = 0;

    bool lasts = clock->period.count >= PERIODS_TO_JUDGE;
    int64_t best_lead_ns = clock->lead_ns + clock->period.best_ns - clock->own_lead_ns;
    if (clock->doubted)
        clock->doubted = direction || !lasts;
    else if (direction)
        clock->doubted = lasts && direction * (best_lead_ns - clock->usual_lead_ns) > LEAST_ERROR;
    else if (clock->period.count > 1)
        clock->usual_lead_ns = best_lead_ns;
}

static void watch_speed(struct frame_clock *clock, int64_t seen_ns, bool awaited)
{
    clock->period.length_ns += seen_ns;
    if (!clock->period.frames++ || clock->own_lead_ns > clock->period.best_ns)
        clock->period.best_ns = clock->own_lead_ns;
    /* A backlog of our own says nothing about the camera. */
    if (awaited && clock->period.length_ns >= PERIOD && clock->period.frames >= PERIOD_FRAMES)
        judge_speed(clock);
}

/* Makes up a part of the error with each frame, which also smooths the network's jitter. */
static int64_t follow_sight(struct frame_clock *clock, int64_t seen_ns)
{
    int64_t error_ns = clock->lead_ns - clock->usual_lead_ns;

    return MAX(seen_ns - error_ns / 4, seen_ns / 8);
}

int64_t frame_clock_step(struct frame_clock *clock, struct frame_times times)
{
    int64_t seen_ns = MAX(source_step(clock->last.seen_ns, times.seen_ns), 0), step_ns = 0;

    if (clock->frames++) {
        int64_t own_ns = clock->last_step_ns = follow_source(clock, times, seen_ns);

        step_ns = clock->doubted ? follow_sight(clock, seen_ns) : own_ns;
        clock->elapsed_ns += step_ns;
        clock->lead_ns += step_ns - seen_ns;
        if (clock->is_camera)
            watch_speed(clock, seen_ns, times.awaited);
    }
    clock->last = times;
    return step_ns;
}
