/* Counts frames and their latency in constant memory, for the progress line and the summary. */
#ifndef CLI_TALLY_H
#define CLI_TALLY_H

#include "text.h"

/* Each doubling of latency is split into 32 buckets, so percentiles are within 2%. */
#define TALLY_STEP_BITS 5
#define TALLY_BUCKETS (64 << TALLY_STEP_BITS)

struct tally {
    const char *verb; /* "sent" or "received" */
    uint64_t frames, bytes;
    uint64_t skipped, lost, dropped;
    int64_t first_ns, last_ns;

    int64_t max_latency_ns;
    uint64_t latencies;
    uint64_t buckets[TALLY_BUCKETS];

    /* When the progress line was last drawn. */
    int64_t shown_ns;
    uint64_t shown_frames;
};

/* Counts a frame and updates the progress line. A negative latency is left out. */
void tally_frame(struct tally *tally, uint64_t bytes, int64_t latency_ns);

/* "240.0 frames/s (711.9 MiB/s)" and "p50 21 us, p99 40 us, max 1.2 ms"; "-" when unknown. */
struct text tally_rate(const struct tally *tally);
struct text tally_latency(const struct tally *tally);

void tally_say_summary(const struct tally *tally);

/* A wait for the ring that says what it waits for, once it drags on in front of a terminal:
 *
 *     struct patience patience = patience_begin(tally, timeout_ns);
 *     do
 *         result = gpuring_reserve(producer, patience.slice_ns, &frame);
 *     while (patience_again(&patience, result));
 */
struct patience {
    int64_t slice_ns;
    int64_t left_ns; /* after this slice; negative for ever */
    const struct tally *tally;
};

struct patience patience_begin(const struct tally *tally, int64_t timeout_ns);
bool patience_again(struct patience *patience, int result);

#endif
