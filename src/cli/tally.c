#include "tally.h"

#include "console.h"
#include "stop.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define STEPS (1 << TALLY_STEP_BITS)
#define PROGRESS_PERIOD (250 * MILLISECOND)
#define WAIT_SLICE SECOND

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

static int64_t percentile(const struct tally *tally, uint64_t percent)
{
    uint64_t rank = (tally->latencies * percent + 99) / 100;
    size_t bucket = 0;

    for (uint64_t seen = tally->buckets[0]; seen < rank; seen += tally->buckets[bucket])
        bucket++;
    return middle_of(bucket) < tally->max_latency_ns ? middle_of(bucket) : tally->max_latency_ns;
}

static struct text counts(const struct tally *tally)
{
    struct text text = text_format("%s %s, %" PRIu64 " skipped", tally->verb,
                                   text_count(tally->frames, "frame").chars, tally->skipped);

    if (tally->lost)
        text = text_format("%s, %" PRIu64 " lost in a crash", text.chars, tally->lost);
    if (tally->dropped)
        text = text_format("%s, %" PRIu64 " dropped by the producer", text.chars, tally->dropped);
    return text;
}

void tally_frame(struct tally *tally, uint64_t bytes, int64_t latency_ns)
{
    tally->last_ns = now_ns();
    tally->bytes += bytes;
    if (tally->frames++ == 0) {
        tally->first_ns = tally->shown_ns = tally->last_ns;
        tally->shown_frames = 1;
    }
    if (latency_ns >= 0) {
        tally->buckets[bucket_of(latency_ns)]++;
        tally->latencies++;
        if (latency_ns > tally->max_latency_ns)
            tally->max_latency_ns = latency_ns;
    }

    int64_t elapsed_ns = tally->last_ns - tally->shown_ns;
    if (elapsed_ns < PROGRESS_PERIOD || !progress_shown())
        return;
    progress("%s, %.1f frames/s, latency %s", counts(tally).chars,
             (double)(tally->frames - tally->shown_frames) * 1e9 / (double)elapsed_ns,
             text_duration(percentile(tally, 50)).chars);
    tally->shown_ns = tally->last_ns;
    tally->shown_frames = tally->frames;
}

struct text tally_rate(const struct tally *tally)
{
    if (tally->last_ns == tally->first_ns)
        return text_format("-");

    double rate = (double)(tally->frames - 1) * 1e9 / (double)(tally->last_ns - tally->first_ns);
    double frame_size = (double)tally->bytes / (double)tally->frames;
    return text_format("%.1f frames/s (%s/s)", rate,
                       text_bytes((uint64_t)(rate * frame_size)).chars);
}

struct text tally_latency(const struct tally *tally)
{
    if (!tally->latencies)
        return text_format("-");
    return text_format("p50 %s, p99 %s, max %s", text_duration(percentile(tally, 50)).chars,
                       text_duration(percentile(tally, 99)).chars,
                       text_duration(tally->max_latency_ns).chars);
}

void tally_say_summary(const struct tally *tally)
{
    bool rated = tally->frames > 1;

    say("%s%s%s%s%s", counts(tally).chars, rated ? ", " : "", rated ? tally_rate(tally).chars : "",
        tally->latencies ? ", latency " : "", tally->latencies ? tally_latency(tally).chars : "");
}

/* Without a terminal the whole wait is one slice, and an idle process never wakes. */
static void cut_slice(struct patience *patience)
{
    bool whole = !progress_shown() || (patience->left_ns >= 0 && patience->left_ns <= WAIT_SLICE);

    patience->slice_ns = whole ? patience->left_ns : WAIT_SLICE;
    if (patience->left_ns > 0)
        patience->left_ns -= patience->slice_ns;
}

struct patience patience_begin(const struct tally *tally, int64_t timeout_ns)
{
    struct patience patience = {.left_ns = timeout_ns, .tally = tally};

    cut_slice(&patience);
    return patience;
}

bool patience_again(struct patience *patience, int result)
{
    if (result != -ETIMEDOUT || patience->left_ns == 0)
        return false;

    /* Only the slice has timed out, so leave those words off. */
    const char *waiting = strstr(gpuring_error(), "waiting");
    progress("%s %" PRIu64 "; %s", patience->tally->verb, patience->tally->frames,
             waiting ? waiting : gpuring_error());
    cut_slice(patience);
    return true;
}
