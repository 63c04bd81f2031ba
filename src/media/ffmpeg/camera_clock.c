#include "media/ffmpeg/camera_clock.h"

#include "media/clock.h"

#include <gpuring.h>
#include <stdlib.h>

#define LATEST_DATE (INT64_MAX / 2)
#define RTP_TURN ((INT64_C(1) << 32) * SECOND / 90000) /* video is timed at 90 kHz */

/* Gives 0 for a date that cannot be. */
static int64_t date_ns(int64_t microseconds)
{
    return microseconds > 0 && microseconds < LATEST_DATE / 1000 ? microseconds * 1000 : 0;
}

static int64_t origin_from(int64_t wall_ns, int64_t time_ns)
{
    return wall_ns && wall_ns > time_ns && wall_ns - time_ns < LATEST_DATE ? wall_ns - time_ns : 0;
}

static bool agrees(const struct camera_clock *clock, int64_t origin_ns)
{
    return origin_ns && llabs(origin_ns - clock->origin_ns) < MILLISECOND;
}

int64_t camera_clock_follow(struct camera_clock *clock, const AVFormatContext *container,
                            const AVPacket *packet, int64_t time_ns)
{
    const AVProducerReferenceTime *report =
        (const void *)av_packet_get_side_data(packet, AV_PKT_DATA_PRFT, NULL);
    int64_t earlier_report_ns = clock->last_report_ns;

    clock->last_report_ns = report ? date_ns(report->wallclock) : 0;
    if (time_ns == GPURING_NO_TIME)
        return clock->origin_ns;

    /* The container has the first report, which is all that FFmpeg 4 gives. It leaves out the time
     * at which the server said that it starts to play. */
    if (!clock->timed)
        clock->starts_at_zero = time_ns < SECOND;
    clock->timed = true;
    if (!clock->origin_ns && clock->starts_at_zero && !container->pb)
        clock->origin_ns = date_ns(container->start_time_realtime);

    /* With some codecs and releases, a frame's wall time comes with the packet before it. */
    int64_t by_own = origin_from(clock->last_report_ns, time_ns);
    int64_t by_earlier = origin_from(earlier_report_ns, time_ns);
    if (!by_earlier && !agrees(clock, by_own) && clock->origin_ns)
        return clock->origin_ns;
    if (agrees(clock, by_own) != agrees(clock, by_earlier))
        clock->reports_come_early = agrees(clock, by_earlier);
    int64_t origin_ns = clock->reports_come_early ? by_earlier : by_own;

    /* When RTP's 32-bit time wraps, FFmpeg is out by a whole turn until the next report. */
    bool wrapped = llabs(llabs(origin_ns - clock->origin_ns) - RTP_TURN) < SECOND;
    if (origin_ns && !wrapped)
        clock->origin_ns = origin_ns;
    return clock->origin_ns;
}
