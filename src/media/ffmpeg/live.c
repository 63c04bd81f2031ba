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

static bool agrees(double rate, double other)
{
    return rate > 0.8 * other && rate < 1.25 * other;
}

static int compare_times(const void *a, const void *b)
{
    return FFDIFFSIGN(*(const int64_t *)a, *(const int64_t *)b);
}

/* The rate at which the first packets came, or 0 if that was a burst. A single stall is no rate. */
static double steady_arrival_rate(struct demuxer *demuxer, unsigned packets)
{
    int64_t steps_ns[MAX_PACKETS_AHEAD];
    unsigned count = 0;

    for (unsigned i = 1; i < packets; i++) {
        const struct packet_facts *facts = &demuxer_peek(demuxer, i)->facts;

        steps_ns[count++] =
            facts->awaited ? facts->arrival_ns - demuxer_peek(demuxer, i - 1)->facts.arrival_ns : 0;
    }
    qsort(steps_ns, count, sizeof *steps_ns, compare_times);

    int64_t median_ns = count > 1 ? steps_ns[(count - 1) / 2] : 0;
    return median_ns ? 1e9 / (double)median_ns : 0;
}

/* Many cameras state no rate, or one that they do not keep. The next few packets show, and may also
 * show that it is the clock that is wrong. */
static AVRational measure_rate(struct live_clock *clock, struct demuxer *demuxer,
                               AVRational codec_rate)
{
    bool by_arrival = is_timed_by_arrival(demuxer, codec_rate);
    AVRational stated =
        is_plausible(codec_rate) || by_arrival ? codec_rate : demuxer->stream->avg_frame_rate;
    double stated_rate = is_plausible(stated) ? av_q2d(stated) : 0, rate = 0;
    const struct packet *packet;
    int64_t times_ns[MAX_PACKETS_AHEAD];
    unsigned packets = 0, count = 0;

    while ((packet = demuxer_peek(demuxer, packets))) {
        packets++;
        times_ns[count] =
            by_arrival ? packet->facts.arrival_ns : demuxer_time_ns(demuxer, packet->data->pts);
        if (times_ns[count] == GPURING_NO_TIME && stated_rate)
            return stated;
        if (times_ns[count] == GPURING_NO_TIME || ++count < 2)
            continue;
        rate = SECOND / FFMAX(period_of(times_ns, count), 1);
        if (agrees(rate, stated_rate))
            return stated;
        if (packet->facts.arrival_ns - demuxer_peek(demuxer, 0)->facts.arrival_ns >=
            LONGEST_MEASUREMENT)
            break;
    }

    /* Frames come too fast from any camera that has some in store, but never too slowly. */
    double seen = demuxer->source->is_camera ? steady_arrival_rate(demuxer, packets) : 0;
    if (seen && !by_arrival && !agrees(rate, seen) &&
        (agrees(seen, stated_rate) || rate > 1.5 * seen)) {
        clock->frames.doubted = true;
        return agrees(seen, stated_rate) ? stated : usual_rate(seen);
    }
    if (rate > 0 && rate <= FASTEST_RATE)
        return usual_rate(rate);
    return stated_rate ? stated : (AVRational){0, 1};
}

AVRational live_rate(struct live_clock *clock, struct demuxer *demuxer, AVRational codec_rate)
{
    /* A driver's own word for its rate needs no measuring. */
    if (demuxer->source->path_type == PATH_CAMERA && demuxer->stream->avg_frame_rate.num > 0)
        clock->rate = demuxer->stream->avg_frame_rate;
    if (!clock->rate.den)
        clock->rate = measure_rate(clock, demuxer, codec_rate);
    return clock->rate;
}

/* time_ns is the stream's own, or GPURING_NO_TIME if that is not to be trusted. */
static void set_capture_time(const struct demuxer *demuxer, const struct packet_facts *packet,
                             int64_t time_ns, struct picture_facts *facts)
{
    int64_t wall_ns = time_of_day_ns(), steady_ns = now_ns();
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

/* A frame is late by as much as it came later than its step after the last. Time that was spent
 * waiting for it shows that the earlier backlog is gone, and a slow clock's drift is none. */
static void note_lateness(struct live_clock *clock, int64_t seen_ns, int64_t step_ns, bool awaited)
{
    int64_t made_up_ns = FFMAX(awaited ? seen_ns : seen_ns / FRAME_CLOCK_DRIFT, 0);
    int64_t earlier_ns = FFMAX(clock->late_ns - made_up_ns, 0);

    clock->late_ns = FFMAX(earlier_ns + seen_ns - step_ns, 0);
}

struct frame_moments live_set_times(struct live_clock *clock, const struct demuxer *demuxer,
                                    AVRational codec_rate, const struct packet_facts *packet,
                                    struct picture_facts *facts)
{
    bool by_arrival = is_timed_by_arrival(demuxer, codec_rate);
    int64_t time_ns = by_arrival ? GPURING_NO_TIME : facts->source_time_ns;

    if (by_arrival || time_ns != GPURING_NO_TIME) {
        if (!clock->frames.frames) {
            clock->frames.is_camera = demuxer->source->is_camera;
            clock->start_ns = by_arrival ? 0 : time_ns;
        }
        int64_t seen_ns =
            clock->frames.frames ? packet->arrival_ns - clock->frames.last.seen_ns : 0;
        int64_t step_ns = frame_clock_step(
            &clock->frames, (struct frame_times){time_ns, packet->arrival_ns, packet->awaited});

        if (by_arrival && is_plausible(clock->rate))
            step_ns = av_rescale(SECOND, clock->rate.den, clock->rate.num);
        note_lateness(clock, seen_ns, step_ns, packet->awaited);
        facts->source_time_ns = clock->start_ns + clock->frames.elapsed_ns;
    }
    bool trusted = !clock->frames.doubted && clock->frames.frames >= clock->frames.unsteady_until;
    set_capture_time(demuxer, packet, trusted ? time_ns : GPURING_NO_TIME, facts);

    int64_t due_ns = packet->arrival_ns - clock->late_ns;
    return (struct frame_moments){due_ns, by_arrival ? packet->arrival_ns : due_ns};
}
