/* The clocks and the frame rate of a live source, which is not probed: a probe would hold its first
 * frame back for seconds. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"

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
static bool is_timed_by_arrival(const struct decoder *decoder)
{
    return (decoder->container->iformat->flags & AVFMT_NOTIMESTAMPS) &&
           !is_plausible(decoder->codec->framerate);
}

static AVRational stated_rate(const struct decoder *decoder)
{
    if (is_plausible(decoder->codec->framerate) || is_timed_by_arrival(decoder))
        return decoder->codec->framerate;
    return decoder->stream->avg_frame_rate;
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
static AVRational measure_rate(struct decoder *decoder)
{
    AVRational stated = stated_rate(decoder);
    const struct read_packet *read;
    int64_t times_ns[MAX_PACKETS_AHEAD];
    unsigned count = 0;
    double rate = 0;

    for (unsigned i = 0; (read = packets_peek(decoder, i)); i++) {
        times_ns[count] = is_timed_by_arrival(decoder)
                              ? read->facts.arrival_ns
                              : decoder_time_ns(decoder, read->packet->pts);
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

AVRational decoder_live_rate(struct decoder *decoder)
{
    if (!decoder->live_rate.den)
        decoder->live_rate = measure_rate(decoder);
    return decoder->live_rate;
}

void decoder_stamp_live(struct decoder *decoder, const struct packet_facts *facts,
                        struct decoded_frame *decoded)
{
    struct timespec wall;

    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t wall_ns = wall.tv_sec * SECOND + wall.tv_nsec, steady_ns = now_ns();

    if (!decoder->first_arrival_ns)
        decoder->first_arrival_ns = facts->arrival_ns;
    if (is_timed_by_arrival(decoder))
        decoded->time_ns = facts->arrival_ns - decoder->first_arrival_ns;

    int64_t time_ns = decoded->time_ns;
    bool timed = time_ns != GPURING_NO_TIME;
    bool by_driver = timed && decoder->timed_by_driver;
    if (timed && facts->camera_clock_ns) {
        decoded->capture_time_ns = facts->camera_clock_ns + time_ns;
        decoded->capture_clock = GPURING_CLOCK_CAMERA;
    } else if (by_driver && llabs(time_ns - wall_ns) < NEARBY) {
        decoded->capture_time_ns = time_ns;
        decoded->capture_clock = GPURING_CLOCK_DRIVER;
    } else if (by_driver && time_ns && llabs(time_ns - steady_ns) < NEARBY) {
        decoded->capture_time_ns = wall_ns - (steady_ns - time_ns);
        decoded->capture_clock = GPURING_CLOCK_DRIVER;
    } else {
        decoded->capture_time_ns = wall_ns - (steady_ns - facts->arrival_ns);
        decoded->capture_clock = GPURING_CLOCK_ARRIVAL;
    }
}
