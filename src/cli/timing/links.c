#include "timing/links.h"

#include "toolkit/console.h"

#include <stdlib.h>

static int compare_frames(struct gpuring_frame_id a, struct gpuring_frame_id b)
{
    return a.ring != b.ring ? COMPARE(a.ring, b.ring) : COMPARE(a.sequence, b.sequence);
}

static int in_order_of_frame(const void *first, const void *second)
{
    const struct gpuring_span *a = first, *b = second;
    int order = compare_frames(a->frame, b->frame);

    return order ? order
                 : COMPARE(writers_before(a, GPURING_MAX_STAGES),
                           writers_before(b, GPURING_MAX_STAGES));
}

static int in_order_of_ending(const void *first, const void *second)
{
    const struct span *const *a = first, *const *b = second;

    return COMPARE((*a)->is.ended_ns, (*b)->is.ended_ns);
}

static int in_order_of_process(const void *first, const void *second)
{
    const struct span *const *a = first, *const *b = second;
    int order = COMPARE((*a)->is.pid, (*b)->is.pid);

    return order ? order : in_order_of_ending(first, second);
}

size_t links_find_ending(const struct spans *spans, int32_t pid, int64_t time_ns)
{
    size_t low = 0;

    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct gpuring_span *span = &spans->by_process[middle]->is;

        if (span->pid < pid || (span->pid == pid && span->ended_ns < time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t find_frame(const struct spans *spans, struct gpuring_frame_id id)
{
    size_t low = 0;

    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare_frames(spans->all[middle].is.frame, id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool links_is_old(const struct span *span)
{
    return span->is.flags & GPURING_SPAN_FOUND ||
           (span->is.role <= GPURING_LATEST && span->is.published_ns < span->is.joined_ns);
}

static void link_readers(struct spans *spans)
{
    struct span *writer = NULL;

    for (struct span *span = spans->all; span < spans->all + spans->count; span++) {
        struct span_ring *ring = &spans->rings[span->ring];

        if (!span->is.frame.ring)
            continue;
        ring->begin = ring->begin ? ring->begin : span;
        ring->end = span + 1;
        ring->is_read |= span->is.role != GPURING_PRODUCER && !links_is_old(span);
        if (writer && !compare_frames(writer->is.frame, span->is.frame) && !links_is_old(span))
            span->before = writer;
        if (span->is.role >= GPURING_STAGE && !span->is_waiting)
            writer = span;
    }
}

/* A guess in a loop is wrong: a client's next request is not made from its last reply. */
static void break_loop(struct spans *spans, struct span *producer)
{
    struct span *guess = NULL, *span = producer;

    for (int i = 0; i < LONGEST_WAY && span->before; i++, span = span->before) {
        if (!guess && span->is.flags & GPURING_SPAN_GUESSED)
            guess = span;
        if (guess && span->before->ring == producer->ring) {
            spans->rings[guess->before->ring].looping |= UINT64_C(1) << guess->before->is.member;
            guess->before = NULL;
            guess->is.parent.ring = 0;
            return;
        }
    }
}

static void link_producer(struct spans *spans, struct span *span)
{
    struct span *found = NULL;

    for (struct span *hold = spans->all + find_frame(spans, span->is.parent);
         hold < spans->all + spans->count && !compare_frames(hold->is.frame, span->is.parent);
         hold++) {
        if (hold->is.role != GPURING_PRODUCER && hold->is.pid == span->is.pid &&
            hold->is.taken_ns <= span->is.ended_ns &&
            (!found || hold->is.thread == span->is.thread))
            found = hold;
    }
    span->before = found;
    break_loop(spans, span);
}

/* A loop may show only in part, where the histories end. */
static void confirm_link(struct spans *spans, struct span *span)
{
    struct span *before = span->before;
    bool is_result = span->is.role == GPURING_PRODUCER;
    int64_t time_ns = is_result ? span->is.ended_ns : span->is.taken_ns;

    if (span->is.flags & GPURING_SPAN_GUESSED &&
        spans->rings[before->ring].looping >> before->is.member & 1) {
        span->before = NULL;
        span->is.parent.ring = 0;
        return;
    }
    if (before->passed_on_ns < time_ns)
        before->passed_on_ns = time_ns;
    int64_t *joined_ns = &spans->rings[before->ring].passing_on[before->is.member];
    if (is_result && *joined_ns < before->is.joined_ns)
        *joined_ns = before->is.joined_ns;
}

enum status links_make(struct spans *spans)
{
    if (!spans->count)
        return STATUS_OK;
    struct span **order = spans->by_process = calloc(spans->count, sizeof(struct span *));
    if (!order)
        return fail("out of memory");
    qsort(spans->all, spans->count, sizeof *spans->all, in_order_of_frame);
    link_readers(spans);
    for (size_t i = 0; i < spans->count; i++)
        order[i] = &spans->all[i];
    qsort((void *)order, spans->count, sizeof(struct span *), in_order_of_ending);
    for (size_t i = 0; i < spans->count; i++) {
        if (order[i]->is.role == GPURING_PRODUCER && order[i]->is.parent.ring)
            link_producer(spans, order[i]);
    }
    for (size_t i = 0; i < spans->count; i++) {
        if (order[i]->before)
            confirm_link(spans, order[i]);
    }
    qsort((void *)order, spans->count, sizeof(struct span *), in_order_of_process);
    return STATUS_OK;
}
