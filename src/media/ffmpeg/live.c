#include "media/ffmpeg/live.h"

#include "media/clock.h"

#include <stdlib.h>

#define FASTEST_RATE 1000
#define LONGEST_MEASUREMENT (400 * MILLISECOND)

/* A driver's time is on whichever of this machine's clocks it lies so near. */
#define NEARBY (3600 * SECOND)

static bool is_plausible(AVRational rate)
{
    return rate.num > 0 && rate.den > 0 && av_q2d(rate) <= FASTEST_RATE;
}

/* FFmpeg makes up times for such a stream as MJPEG over HTTP, at 25 frames a second. */
static bool is_timed_by_arrival(const struct demuxer *demuxer, AVRational codec_rate)
{
    return (demuxer->container->iformat->flags & AVFMT_NOTIMESTAMPS) && !is_plausible(codec_rate);
}

/* The nearest whole or NTSC rate. */
static AVRational usual_rate(double rate)
{
    int whole = (int)(rate + 0.5);

    if (rate < 1)
        return av_d2q(rate, 100);
    bool ntsc = rate < whole / 1.0005 && rate > whole / 1.0015;
    return ntsc ? (AVRational){whole * 1000, 1001} : (AVRational){whole, 1};
}

/* The mean step between some times or, where frames are reordered, the least. */
static double period_of(const int64_t *times_ns, unsigned count)
{
    int64_t least_ns = INT64_MAX;
    bool rising = true;

    for (unsigned i = 1; i < count; i++) {
        rising &= times_ns[i] >= times_ns[i - 1];
        for (unsigned j = 0; j < i; j++)
            least_ns = FFMIN(least_ns, llabs(times_ns[i] - times_ns[j]));
    }
    return rising ? (double)(times_ns[count - 1] - times_ns[0]) / (count - 1) : (double)least_ns;
}

/* Many cameras state no rate, or one that they do not keep. The next few packets show. */
static AVRational measure_rate(struct demuxer *demuxer, AVRational codec_rate)
{
    bool by_arrival = is_timed_by_arrival(demuxer, codec_rate);
    AVRational stated =
        is_plausible(codec_rate) || by_arrival ? codec_rate : demuxer->stream->avg_frame_rate;
    const struct packet *packet;
    int64_t times_ns[MAX_PACKETS_AHEAD];
    unsigned count = 0;
    double rate = 0;

    for (unsigned i = 0; (packet = demuxer_peek(demuxer, i)); i++) {
        times_ns[count] =
            by_arrival ? packet->facts.arrival_ns : demuxer_time_ns(demuxer, packet->data->pts);
        if (times_ns[count] == GPURING_NO_TIME && is_plausible(stated))
            break;
        if (times_ns[count] == GPURING_NO_TIME || ++count < 2)
            continue;
        rate = SECOND / FFMAX(period_of(times_ns, count), 1);
        if (is_plausible(stated) && rate > 0.8 * av_q2d(stated) && rate < 1.25 * av_q2d(stated))
            return stated;
        if (times_ns[count - 1] - times_ns[0] >= LONGEST_MEASUREMENT)
            break;
    }
    if (rate > 0 && rate <= FASTEST_RATE)
        return usual_rate(rate);
    return is_plausible(stated) ? stated : (AVRational){0, 1};
}

AVRational live_rate(struct live_clock *clock, struct demuxer *demuxer, AVRational codec_rate)
{
    /* A driver's own word for its rate needs no measuring. */
    if (demuxer->source->path_type == PATH_CAMERA && demuxer->stream->avg_frame_rate.num > 0)
        clock->rate = demuxer->stream->avg_frame_rate;
    if (!clock->rate.den)
        clock->rate = measure_rate(demuxer, codec_rate);
    return clock->rate;
}

void live_set_times(struct live_clock *clock, const struct demuxer *demuxer, AVRational codec_rate,
                    const struct packet_facts *packet, struct picture_facts *facts)
{
    struct timespec wall;

    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t wall_ns = wall.tv_sec * SECOND + wall.tv_nsec, steady_ns = now_ns();

    if (!clock->first_arrival_ns)
        clock->first_arrival_ns = packet->arrival_ns;
    if (is_timed_by_arrival(demuxer, codec_rate))
        facts->source_time_ns = packet->arrival_ns - clock->first_arrival_ns;

    int64_t time_ns = facts->source_time_ns;
    bool timed = time_ns != GPURING_NO_TIME;
    bool by_driver = timed && demuxer->source->path_type == PATH_CAMERA;
    if (timed && packet->camera_clock_ns) {
        facts->capture_time_ns = packet->camera_clock_ns + time_ns;
        facts->capture_clock = GPURING_CLOCK_CAMERA;
    } else if (by_driver && llabs(time_ns - wall_ns) < NEARBY) {
        facts->capture_time_ns = time_ns;
        facts->capture_clock = GPURING_CLOCK_DRIVER;
    } else if (by_driver && time_ns && llabs(time_ns - steady_ns) < NEARBY) {
        facts->capture_time_ns = wall_ns - (steady_ns - time_ns);
        facts->capture_clock = GPURING_CLOCK_DRIVER;
    } else {
        facts->capture_time_ns = wall_ns - (steady_ns - packet->arrival_ns);
        facts->capture_clock = GPURING_CLOCK_ARRIVAL;
    }
}
