#include "media/frame_clock.h"

#include "media/clock.h"

#include <gpuring.h>

#define LONGEST_LEAP (10 * SECOND) /* of the source's clock, beyond the time that has passed */

int64_t frame_clock_step(struct frame_clock *clock, struct frame_times times)
{
    struct frame_times last = clock->frames++ ? clock->last : times;
    int64_t step_ns = times.publish_ns > last.publish_ns ? times.publish_ns - last.publish_ns : 0;
    uint64_t source_step_ns = (uint64_t)times.source_ns - (uint64_t)last.source_ns;

    if (last.source_ns != GPURING_NO_TIME && times.source_ns > last.source_ns &&
        source_step_ns <= (uint64_t)(step_ns + LONGEST_LEAP))
        step_ns = (int64_t)source_step_ns;
    clock->last = times;
    clock->elapsed_ns += step_ns;
    return step_ns;
}
