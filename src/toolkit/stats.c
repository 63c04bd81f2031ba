#include "toolkit/stats.h"

#include "toolkit/console.h"
#include "toolkit/signals.h"

#include <inttypes.h>

#define STEPS (1 << STATS_STEP_BITS)
#define PROGRESS_PERIOD (250 * MILLISECOND)

static size_t bucket_of(int64_t ns)
{
    size_t shift = 0;

    while (ns >> shift >= 2 * STEPS)
        shift++;
    return shift * STEPS + (size_t)(ns >> shift);
}

static int64_t middle_of(size_t bucket)
{
    size_t shift = bucket < 2 * STEPS ? 0 : bucket / STEPS - 1;

    return ((int64_t)(bucket - shift * STEPS) << shift) + (INT64_C(1) << shift) / 2;
}

static int64_t percentile(const struct stats *stats, uint64_t percent)
{
    uint64_t rank = (stats->latencies * percent + 99) / 100;
    size_t bucket = 0;

    for (uint64_t seen = stats->buckets[0]; seen < rank; seen += stats->buckets[bucket])
        bucket++;
    return middle_of(bucket) < stats->max_latency_ns ? middle_of(bucket) : stats->max_latency_ns;
}

static struct text counts(const struct stats *stats)
{
    struct text text = text_format("%s %s, %" PRIu64 " skipped", stats->verb,
                                   text_count(stats->frames, "frame").chars, stats->skipped);

    if (stats->lost)
        text = text_format("%s, %" PRIu64 " lost in a crash", text.chars, stats->lost);
    if (stats->dropped)
        text = text_format("%s, %" PRIu64 " dropped by the producer", text.chars, stats->dropped);
    if (stats->damaged)
        text = text_format("%s, %" PRIu64 " damaged", text.chars, stats->damaged);
    return text;
}

void stats_count(struct stats *stats, uint64_t bytes, int64_t latency_ns)
{
    stats->last_ns = now_ns();
    stats->bytes += bytes;
    if (stats->frames++ == 0) {
        stats->first_ns = stats->shown_ns = stats->last_ns;
        stats->shown_frames = 1;
    }
    if (latency_ns >= 0) {
        stats->buckets[bucket_of(latency_ns)]++;
        stats->latencies++;
        if (latency_ns > stats->max_latency_ns)
            stats->max_latency_ns = latency_ns;
    }
}

void stats_frame(struct stats *stats, uint64_t bytes, int64_t latency_ns)
{
    stats_count(stats, bytes, latency_ns);

    int64_t elapsed_ns = stats->last_ns - stats->shown_ns;
    if (elapsed_ns < PROGRESS_PERIOD || !progress_shown())
        return;
    progress("%s, %.1f frames/s, latency %s", counts(stats).chars,
             (double)(stats->frames - stats->shown_frames) * 1e9 / (double)elapsed_ns,
             text_duration(percentile(stats, 50)).chars);
    stats->shown_ns = stats->last_ns;
    stats->shown_frames = stats->frames;
}

struct text stats_rate(const struct stats *stats)
{
    if (stats->last_ns == stats->first_ns)
        return text_format("-");

    double rate = (double)(stats->frames - 1) * 1e9 / (double)(stats->last_ns - stats->first_ns);
    double frame_size = (double)stats->bytes / (double)stats->frames;
    return text_format("%.1f frames/s (%s/s)", rate,
                       text_bytes((uint64_t)(rate * frame_size)).chars);
}

struct text stats_latency(const struct stats *stats)
{
    if (!stats->latencies)
        return text_format("-");
    return text_format("p50 %s, p99 %s, max %s", text_duration(percentile(stats, 50)).chars,
                       text_duration(percentile(stats, 99)).chars,
                       text_duration(stats->max_latency_ns).chars);
}

void stats_say_summary(const struct stats *stats)
{
    bool rated = stats->frames > 1;

    say("%s%s%s%s%s", counts(stats).chars, rated ? ", " : "", rated ? stats_rate(stats).chars : "",
        stats->latencies ? ", latency " : "", stats->latencies ? stats_latency(stats).chars : "");
}
