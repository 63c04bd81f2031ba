/* Relates an RTP stream's times to the camera's wall clock, by its RTCP sender reports. */
#ifndef MEDIA_FFMPEG_CAMERA_CLOCK_H
#define MEDIA_FFMPEG_CAMERA_CLOCK_H

#include "media/ffmpeg/compat.h"

/* Zero it first. */
struct camera_clock {
    int64_t origin_ns;      /* the wall time at the stream's time 0, or 0 */
    int64_t last_report_ns; /* the wall time that came with the last packet, or 0 */
    bool reports_come_early;
    bool timed, starts_at_zero;
};

/* Takes each packet in turn, with its time or GPURING_NO_TIME, and gives the origin. */
int64_t camera_clock_follow(struct camera_clock *clock, const AVFormatContext *container,
                            const AVPacket *packet, int64_t time_ns);

#endif
