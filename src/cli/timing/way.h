/* A frame's way up to one span, from its capture, as steps that follow each other with no gap. */
#ifndef CLI_WAY_H
#define CLI_WAY_H

#include "timing/links.h"

enum step_kind {
    STEP_SOURCE,        /* from capture until the producer asked for a slot, as for decoding */
    STEP_BACK_PRESSURE, /* the producer waited for a slot */
    STEP_HOLD,
    STEP_GPU,     /* the next member waited for this one's GPU work */
    STEP_QUEUE,   /* the frame was ready, and this member had yet to take it */
    STEP_UNKNOWN, /* its spans are gone */
    STEP_KINDS
};

struct step {
    enum step_kind kind;
    const struct span *span; /* whose step it is; for GPU work the next member's, if that is gone */
    int64_t from_ns, to_ns;
    bool follows_guess;
};

struct way {
    const struct span *last;
    const struct span_ring *ring;         /* of the first frame */
    const struct gpuring_frame_id *frame; /* NULL if it is not published */
    int64_t from_ns, to_ns;
    bool is_whole;      /* every step is known, and nobody comes after its last member */
    uint64_t signature; /* the same for frames that went through members with the same labels */
    size_t step_count;
    struct step steps[4 * LONGEST_WAY + 1];
};

/* Whether a span has time that is on no later span's way. */
bool way_ends_at(const struct span *span);

void way_follow(struct way *way, const struct spans *spans, const struct span *last);

/* Whether the step's span names the member that took the time. */
bool step_has_member(const struct step *step);

/* Whether the step is a hold that its member's death ended. */
static inline bool step_ends_in_death(const struct step *step)
{
    return step->kind == STEP_HOLD && step->span->is.flags & GPURING_SPAN_DIED &&
           step->to_ns == step->span->is.ended_ns;
}

static inline int64_t step_length(const struct step *step)
{
    return step->to_ns - step->from_ns;
}

#endif
