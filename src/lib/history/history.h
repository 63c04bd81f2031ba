/* A member's history as it lies in shared memory: its histograms, and its recent and slowest spans.
 * Only the member writes it while it lives, and nothing in the protocol reads it. Times are on the
 * machine's clock, outside any time namespace. Any change needs a new GR_LAYOUT_VERSION. */
#ifndef GR_HISTORY_H
#define GR_HISTORY_H

#include "protocol/attachment_id.h"
#include "protocol/layout.h"

#define GR_RECENT_SPANS 256
#define GR_OPEN_SPANS 32
/* The slowest span of each period of about two seconds is kept, for about a minute. */
#define GR_SLOW_SPANS 32
#define GR_PERIOD_BITS 31

/* The smallest buckets are 256 ns wide, and each doubling has four. */
#define GR_BUCKET_UNIT_BITS 8

/* Each is a word of struct gr_span_cell. */
enum gr_span_word {
    GR_SPAN_PLACE, /* gr_span_place() */
    GR_SPAN_SEQUENCE,
    GR_SPAN_FENCE,
    GR_SPAN_ASKED,
    GR_SPAN_TAKEN,
    GR_SPAN_ENDED,
    GR_SPAN_PUBLISHED,
    GR_SPAN_ON_GPU,
    GR_SPAN_CAPTURED,
    GR_SPAN_PARENT_RING,
    GR_SPAN_PARENT_SEQUENCE,
    GR_SPAN_ORIGIN_RING,
    GR_SPAN_ORIGIN_SEQUENCE,
    GR_SPAN_ORIGIN_PUBLISHED,
    GR_SPAN_WORDS
};

/* A sequence lock. The stamp is the span's number + 1, and 0 while the words change. */
struct gr_span_cell {
    alignas(GR_LINE) gr_word stamp;
    gr_word words[GR_SPAN_WORDS];
};

/* A hold that has not ended. Its slot has the other facts. taken is 0 while there is none. */
struct gr_open_cell {
    gr_word taken, asked, on_gpu, place;
};

struct gr_histogram {
    gr_word sum, max;
    gr_word buckets[GPURING_HISTOGRAM_BUCKETS];
};

/* Whose spans these are. It outlasts the member's entry. */
struct gr_author {
    uint64_t owner;
    int64_t joined;
    int32_t pid;
    uint32_t role, stage;
    char label[GPURING_MAX_LABEL + 1];
};

struct gr_history {
    /* Spans are numbered on from one member with this id to the next. */
    gr_word first; /* the present author's */
    struct gr_author author;
    /* The last one before it that left spans, so that a restart does not hide what led to it. */
    gr_word former_first, former_end; /* the end is 0 while these three change */
    struct gr_author former;
    alignas(GR_LINE) gr_word next;
    alignas(GR_LINE) gr_word waiting_since; /* or 0 */
    gr_word cancelled;
    struct gr_open_cell open[GR_OPEN_SPANS];
    struct gr_histogram waits; /* without those that took no time */
    struct gr_histogram holds, delays;
    alignas(4096) struct gr_span_cell slow[GR_SLOW_SPANS];
    struct gr_span_cell recent[GR_RECENT_SPANS];
};

_Static_assert(sizeof(struct gr_history) == GR_HISTORY_SIZE, "a new layout needs a new version");

static inline bool gr_author_observes(const struct gr_author *author)
{
    return gr_attachment_kind(author->owner) == GR_ATTACHED_TO_OBSERVE;
}

static inline uint64_t gr_span_place(uint32_t thread, uint32_t slot, uint32_t flags)
{
    return (uint64_t)thread << 32 | (uint64_t)flags << GR_LOW_BITS | slot;
}

/* Sets the fields of a span that come from its frame. */
static inline void gr_span_describe_frame(struct gpuring_span *span,
                                          const struct gpuring_frame *frame)
{
    const struct gpuring_frame_origin *origin = &frame->origin;
    bool has_origin = origin->id.ring != 0;
    uint32_t clock = has_origin ? origin->capture_clock : frame->capture_clock;
    int64_t captured = has_origin ? origin->capture_time_ns : frame->capture_time_ns;
    bool was_published_here = !has_origin || origin->publish_time_ns != GPURING_NO_TIME;
    bool was_captured_here = was_published_here &&
                             !(has_origin ? origin->source_id : frame->source_id).ring &&
                             (clock == GPURING_CLOCK_ARRIVAL || clock == GPURING_CLOCK_DRIVER);

    span->published_ns = frame->publish_time_ns;
    span->parent = has_origin ? origin->parent : (struct gpuring_frame_id){0};
    span->origin = has_origin ? origin->id : (struct gpuring_frame_id){0};
    span->origin_published_ns = has_origin && was_published_here ? origin->publish_time_ns : 0;
    span->capture_time_ns = was_captured_here ? captured : 0;
}

static inline uint32_t gr_bucket_of(uint64_t ns)
{
    uint64_t units = ns >> GR_BUCKET_UNIT_BITS;
    uint32_t doublings = 61 - (uint32_t)__builtin_clzll(units | 4);
    uint64_t bucket = UINT64_C(4) * doublings + (units >> doublings);

    return bucket < GPURING_HISTOGRAM_BUCKETS ? (uint32_t)bucket : GPURING_HISTOGRAM_BUCKETS - 1;
}

#endif
