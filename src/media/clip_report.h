/* What is asked of a clip, and what its file holds and lacks of that. */
#ifndef MEDIA_CLIP_REPORT_H
#define MEDIA_CLIP_REPORT_H

#include <gpuring.h>
#include <stdbool.h>

struct clip_request {
    /* The event is the frame with this id or source id. If that is zero, or no packet has it, the
     * event is a time, as in a packet's wall_time_ns. With a frame, that may be GPURING_NO_TIME. */
    struct gpuring_frame_id frame;
    int64_t wall_time_ns;
    int64_t before_ns, after_ns;
};

/* Its times count from the event. */
struct clip_gap {
    int64_t from_ns, to_ns;
    bool damaged; /* there are frames, and they may be wrong */
};

struct clip_report {
    uint32_t codec;
    uint64_t frames;
    int64_t start_ns; /* of the file, counted from the event */
    int64_t duration_ns;
    int64_t position_ns; /* of the event's frame in the file, or GPURING_NO_TIME */
    struct clip_gap *gaps;
    size_t gap_count;
};

#endif
