/* How far apart the frames that a reader gets belong, in a file that is played. */
#ifndef MEDIA_FRAME_CLOCK_H
#define MEDIA_FRAME_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

struct frame_times {
    int64_t source_ns; /* or GPURING_NO_TIME */
    int64_t publish_ns;
};

/* Zero it first. */
struct frame_clock {
    uint64_t frames;
    struct frame_times last;
    int64_t elapsed_ns; /* the sum of the steps */
};

/* Gives the time since the frame before: by the source's clock, unless that is missing, stands
 * still, steps back or leaps, and then by the times of publishing. */
int64_t frame_clock_step(struct frame_clock *clock, struct frame_times times);

#endif
