#include "age.h"

#define MARGIN (10 * GST_MSECOND)
#define WINDOW (2 * GST_SECOND)

enum { LATE_FRAMES_TO_RAISE = 3 };

GstClockTime age_of(const struct gpuring_frame *frame)
{
    gint64 now = g_get_monotonic_time() * 1000;

    return now - CLAMP(frame->publish_time_ns, 0, now);
}

/* A frame that was already there has aged by waiting for downstream, which more latency would only
 * make worse. Nor should one stall set the latency. */
static void raise_latency(struct age *age, GstClockTime frame_age, gboolean waited)
{
    if (frame_age <= age->latency)
        age->late = 0;
    if (frame_age <= age->latency || !waited)
        return;
    age->youngest_late = age->late++ ? MIN(age->youngest_late, frame_age) : frame_age;
    if (age->late == LATE_FRAMES_TO_RAISE) {
        age->latency = age->youngest_late + MARGIN;
        age->late = 0;
    }
}

static void lower_latency(struct age *age, GstClockTime frame_age)
{
    gint64 now = g_get_monotonic_time() * 1000;

    age->oldest_in_window = MAX(age->oldest_in_window, frame_age);
    if (now - age->window_start_ns < WINDOW)
        return;
    if (age->oldest_in_window + 2 * MARGIN < age->latency)
        age->latency = age->oldest_in_window + MARGIN;
    age->window_start_ns = now;
    age->oldest_in_window = 0;
}

void age_record(struct age *age, GstClockTime frame_age, gboolean waited)
{
    raise_latency(age, frame_age, waited);
    lower_latency(age, frame_age);
}
