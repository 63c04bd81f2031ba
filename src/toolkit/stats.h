/* Counts frames and their latency in constant memory, for the progress line and the summary. */
#ifndef TOOLKIT_STATS_H
#define TOOLKIT_STATS_H

#include "toolkit/text.h"

/* Each doubling of latency is split into 32 buckets, so percentiles are within 2%. */
#define STATS_STEP_BITS 5
#define STATS_BUCKETS (64 << STATS_STEP_BITS)

struct stats {
    const char *verb; /* such as "sent" */
    uint64_t frames, bytes;
    uint64_t skipped, lost, dropped, damaged;
    int64_t first_ns, last_ns;

    int64_t max_latency_ns;
    uint64_t latencies;
    uint64_t buckets[STATS_BUCKETS];

    /* When the progress line was last drawn. */
    int64_t shown_ns;
    uint64_t shown_frames;
};

/* Counts a frame. A negative latency is left out. */
void stats_count(struct stats *stats, uint64_t bytes, int64_t latency_ns);

/* The same, and updates the progress line. */
void stats_frame(struct stats *stats, uint64_t bytes, int64_t latency_ns);

/* "240.0 frames/s (711.9 MiB/s)" and "p50 21 us, p99 40 us, max 1.2 ms"; "-" when unknown. */
struct text stats_rate(const struct stats *stats);
struct text stats_latency(const struct stats *stats);

void stats_say_summary(const struct stats *stats);

#endif
