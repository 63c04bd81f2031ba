#include "timing/way.h"

#include "media/clock.h"

/* A capture time that is further from its frame's publishing is on a clock that has been set. */
#define LONGEST_SOURCE (60 * SECOND)

bool way_ends_at(const struct span *span)
{
    const struct gpuring_span *is = &span->is;

    if (!is->frame.ring && !span->is_open && !(is->flags & GPURING_SPAN_DIED)) /* cancelled */
        return false;
    return !span->passed_on_ns ||
           is->ended_ns - span->passed_on_ns > span->passed_on_ns - is->taken_ns;
}

bool step_has_member(const struct step *step)
{
    return step->kind != STEP_UNKNOWN &&
           (step->kind != STEP_GPU || step->span->is.ended_ns <= step->from_ns);
}

/* Takes the way on to a time, unless it is past that. */
static void add_step(struct way *way, enum step_kind kind, const struct span *span, int64_t to_ns)
{
    struct step *last = way->step_count ? &way->steps[way->step_count - 1] : NULL;

    if (to_ns <= way->to_ns)
        return;
    if (last && last->kind == kind && (last->span == span || kind == STEP_UNKNOWN))
        last->to_ns = to_ns;
    else
        way->steps[way->step_count++] = (struct step){kind, span, way->to_ns, to_ns, false};
    way->to_ns = to_ns;
    way->is_whole &= kind != STEP_UNKNOWN;
}

static void start_at(struct way *way, const struct spans *spans, const struct span *first)
{
    const struct gpuring_span *is = &first->is;
    const struct span_ring *origin = spans_find_ring(spans, is->origin.ring);
    bool has_origin = origin && is->origin_published_ns && !links_is_old(first);
    bool is_source = is->role == GPURING_PRODUCER && !has_origin;
    int64_t published_ns = has_origin ? is->origin_published_ns : is->published_ns;
    int64_t captured_ns = is->capture_time_ns + spans->epoch_ns;

    way->ring = has_origin ? origin : &spans->rings[first->ring];
    way->frame = has_origin ? &is->origin : is->frame.ring ? &is->frame : NULL;
    if (links_is_old(first))
        way->from_ns = is->taken_ns;
    else if (is->capture_time_ns && captured_ns <= published_ns &&
             published_ns - captured_ns < LONGEST_SOURCE)
        way->from_ns = captured_ns;
    else
        way->from_ns = is_source ? is->asked_ns : published_ns;
    way->to_ns = way->from_ns;
    way->is_whole = is_source && !(is->flags & GPURING_SPAN_GUESSED && is->parent.ring);
    if (is->role == GPURING_PRODUCER)
        add_step(way, is_source ? STEP_SOURCE : STEP_UNKNOWN, first, is->asked_ns);
    else
        add_step(way, STEP_UNKNOWN, first, is->published_ns);
}

/* A result's making counts as the hold of its parent, from taking that to publishing this. */
static void add_producer(struct way *way, const struct span *span, const struct span *parent)
{
    if (parent && span->is.asked_ns < span->is.taken_ns)
        add_step(way, STEP_HOLD, parent, span->is.asked_ns);
    if (span->is.asked_ns < span->is.taken_ns)
        add_step(way, STEP_BACK_PRESSURE, span, span->is.taken_ns);
    add_step(way, STEP_HOLD, parent ? parent : span, span->is.ended_ns);
}

static void add_arrival(struct way *way, const struct span *span, const struct span *writer,
                        uint32_t stages)
{
    uint32_t known = writer ? writers_before(&writer->is, stages) + 1 : 1;
    size_t first = way->step_count;

    if (known != writers_before(&span->is, stages)) {
        add_step(way, STEP_UNKNOWN, span, span->is.taken_ns);
        return;
    }
    if (span->is.on_gpu_ns <= span->is.taken_ns)
        add_step(way, STEP_GPU, writer ? writer : span, span->is.on_gpu_ns);
    add_step(way, STEP_QUEUE, span, span->is.taken_ns);
    if (first < way->step_count && writer && writer->before)
        way->steps[first].follows_guess = writer->is.flags & GPURING_SPAN_GUESSED;
}

/* FNV-1a. */
static void sign(struct way *way, const struct gpuring_span *span)
{
    const uint64_t prime = UINT64_C(0x100000001b3);

    way->signature = (way->signature ^ (span->role + 1)) * prime;
    for (const char *next = span->label; *next; next++)
        way->signature = (way->signature ^ (unsigned char)*next) * prime;
}

void way_follow(struct way *way, const struct spans *spans, const struct span *last)
{
    const struct span *chain[LONGEST_WAY] = {last};
    size_t length = 1;

    for (; length < LONGEST_WAY && chain[length - 1]->before; length++)
        chain[length] = chain[length - 1]->before;
    way->last = last;
    way->step_count = 0;
    way->signature = 0;
    start_at(way, spans, chain[length - 1]);
    for (size_t i = length; i-- > 0;) {
        const struct span *span = chain[i], *before = i + 1 < length ? chain[i + 1] : NULL;

        sign(way, &span->is);
        if (span->is.role == GPURING_PRODUCER) {
            add_producer(way, span, before);
            continue;
        }
        add_arrival(way, span, before, spans->rings[span->ring].stages);
        if (i == 0 || chain[i - 1]->is.role != GPURING_PRODUCER)
            add_step(way, STEP_HOLD, span, span->is.ended_ns);
    }
    const struct span_ring *ring = &spans->rings[last->ring];
    bool goes_on = last->is.role == GPURING_PRODUCER
                       ? ring->is_read
                       : ring->passing_on[last->is.member] >= last->is.joined_ns;
    way->is_whole &=
        !last->is_open && !(last->is.flags & GPURING_SPAN_DIED) && !last->passed_on_ns && !goes_on;
}
