/* The spans that all rings have kept, each linked to the one before it on its frame's way. */
#ifndef CLI_SPANS_H
#define CLI_SPANS_H

#include "toolkit/ring_states.h"

struct span_ring {
    char name[RING_NAME_SIZE];
    uint64_t id;
    uint32_t stages;
    bool is_read;
    /* For each id, when the last member joined that has made results from its frames. */
    int64_t passing_on[GPURING_MAX_MEMBERS + 1];
    uint64_t looping; /* the members whose frames have been guessed to be parents, in a loop */
    struct span *begin, *end; /* the spans of its frames, in order of sequence */
};

struct span {
    /* The times that an open span has yet to reach are those of the look. */
    struct gpuring_span is;
    size_t ring;
    bool is_open;
    bool is_waiting; /* it is open, and the member has yet to get its slot or frame */
    bool blocks;     /* it is open, and its member keeps the ring full */

    /* The frame's last writer, or for a producer its hold of the parent. NULL if that is gone. */
    struct span *before;
    int64_t passed_on_ns; /* when the last span that follows on it got its frame, or 0 */
};

struct spans {
    struct span_ring *rings;
    size_t ring_count;
    struct span *all;
    size_t count, capacity;
    struct span **by_process; /* in order of pid, and then of ending */
    int64_t time_ns;
    int64_t epoch_ns; /* the Unix epoch on CLOCK_MONOTONIC */
    enum status status;
};

/* Looks at every ring. It reports a failure, and the rings that do not answer. */
enum status spans_collect(struct spans *spans);
void spans_free(struct spans *spans);

/* The ring with an id, or NULL. */
const struct span_ring *spans_find_ring(const struct spans *spans, uint64_t id);

/* How many of a ring's writers, the producer and its stages, come before a span's member. */
static inline uint32_t writers_before(const struct gpuring_span *span, uint32_t stages)
{
    if (span->role == GPURING_PRODUCER)
        return 0;
    return 1 + (span->role == GPURING_STAGE ? span->stage : stages);
}

#endif
