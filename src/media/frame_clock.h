/* How far apart frames belong. A source's own clock is advice: where it is missing, stands still,
 * steps back or leaps, the time at which a frame was seen takes its place, and what that adds is
 * taken off again if the clock catches up.
 *
 * A camera sends in real time, so its clock can also be caught at the wrong speed. */
#ifndef MEDIA_FRAME_CLOCK_H
#define MEDIA_FRAME_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* A clock that is off by up to one part in this many runs at the right speed. */
#define FRAME_CLOCK_DRIFT 50

struct frame_times {
    int64_t source_ns; /* or GPURING_NO_TIME */
    int64_t seen_ns;   /* when it arrived, or was published */
    bool awaited;      /* it was seen as it came, and lay in no backlog */
};

/* Zero it first. A lead is how far a time is ahead of the time that was seen to pass. */
struct frame_clock {
    bool is_camera;
    bool doubted; /* it runs at the wrong speed, so frames are timed as they are seen */

    uint64_t frames;
    int64_t elapsed_ns;      /* the sum of the steps */
    uint64_t unsteady_until; /* a count of frames that lies well beyond its last fault */

    struct frame_times last;
    int64_t last_step_ns;
    int64_t advance_ns; /* given out beyond the source's clock, since it was last followed */
    int64_t own_lead_ns, mean_lead_ns; /* as if its speed were right */
    int64_t lead_ns, usual_lead_ns;    /* of elapsed_ns */

    /* The speed shows in the greatest lead of each period, which no delay on the way has cut. */
    struct {
        int64_t best_ns, last_best_ns;
        int64_t length_ns;
        unsigned frames;
        int direction;  /* of the drift: -1, 0 or 1 */
        unsigned count; /* of periods in a row with that direction */
    } period;
};

/* Gives the time since the frame before, which is never negative. */
int64_t frame_clock_step(struct frame_clock *clock, struct frame_times times);

#endif
