#include "timing/cause.h"

#include <string.h>

/* How far one step is traced to another. */
#define MOST_REASONS 8

static int64_t middle_of(const struct step *step)
{
    return step->from_ns + step_length(step) / 2;
}

static struct step hold_of(const struct span *span)
{
    return (struct step){STEP_HOLD, span, span->is.taken_ns, span->is.ended_ns, false};
}

static struct step wait_of(const struct span *span)
{
    return (struct step){STEP_BACK_PRESSURE, span, span->is.asked_ns, span->is.taken_ns, false};
}

/* Whether one step went on for most of another. */
static bool explains(struct step reason, const struct step *slow)
{
    int64_t from_ns = reason.from_ns > slow->from_ns ? reason.from_ns : slow->from_ns;
    int64_t to_ns = reason.to_ns < slow->to_ns ? reason.to_ns : slow->to_ns;

    return to_ns - from_ns > step_length(slow) / 2;
}

/* A span that is still waiting has no thread. Containers may repeat pids, but hardly with labels.
 */
static bool is_same_thread(const struct gpuring_span *a, const struct gpuring_span *b)
{
    return (!a->thread || !b->thread || a->thread == b->thread) &&
           (a->pid != 1 || strcmp(a->label, b->label) == 0);
}

/* What kept a frame that the step's thread waited for, as for the reply to a call. */
static struct step find_on_way(const struct spans *spans, const struct span *awaited,
                               const struct step *slow)
{
    struct way way;

    way_follow(&way, spans, awaited);
    for (const struct step *step = way.steps; step < way.steps + way.step_count; step++) {
        if (step->kind != STEP_UNKNOWN && explains(*step, slow))
            return *step;
    }
    return *slow;
}

/* What the step's thread was busy with meanwhile, or else the step itself. */
static struct step find_work(const struct spans *spans, const struct step *slow)
{
    const struct gpuring_span *own = &slow->span->is;
    int64_t to_ns = slow->span->is_open ? spans->time_ns : slow->to_ns;
    struct step found = *slow;

    for (size_t i = links_find_ending(spans, own->pid, middle_of(slow)); i < spans->count; i++) {
        const struct span *other = spans->by_process[i];

        if (other->is.pid != own->pid || other->is.ended_ns - to_ns > step_length(slow))
            break;
        if (other == slow->span || !is_same_thread(own, &other->is))
            continue;
        if (other->is.role == GPURING_PRODUCER && explains(wait_of(other), slow))
            return wait_of(other);
        if (slow->kind == STEP_HOLD && other->ring != slow->span->ring &&
            explains(wait_of(other), slow))
            found = find_on_way(spans, other, &found);
        if (slow->kind == STEP_QUEUE && found.kind == STEP_QUEUE && other->is.ended_ns <= to_ns &&
            explains(hold_of(other), slow))
            found = hold_of(other);
    }
    return found;
}

/* Readers take frames in order, so one that is ready can wait for a stage that has an earlier. */
static struct step find_stage(const struct span_ring *ring, const struct step *slow)
{
    const struct gpuring_span *own = &slow->span->is;

    for (const struct span *other = slow->span; ring->stages && other-- > ring->begin;) {
        if (other->is.role == GPURING_STAGE && other->is.frame.sequence < own->frame.sequence &&
            writers_before(&other->is, ring->stages) < writers_before(own, ring->stages) &&
            explains(hold_of(other), slow))
            return hold_of(other);
    }
    return *slow;
}

/* The last reader to give up the slot that the producer then got. */
static void find_blocker(const struct span_ring *ring, struct cause *cause)
{
    const struct span *producer = cause->step.span, *last = NULL;

    for (const struct span *other = ring->begin; other != ring->end; other++) {
        if (producer->is_waiting && other->blocks) {
            cause->blocker = other;
            return;
        }
        if (!producer->is_waiting && other->is.role != GPURING_PRODUCER &&
            other->is.slot == producer->is.slot && other->is.ended_ns <= producer->is.taken_ns &&
            (!last || other->is.ended_ns > last->is.ended_ns))
            last = other;
    }
    bool was_late = last && last->is.ended_ns >= middle_of(&cause->step);
    cause->blocker_was_on_gpu = last && !was_late && last->is.fence;
    cause->blocker = was_late || cause->blocker_was_on_gpu ? last : NULL;
}

struct cause cause_of(const struct spans *spans, const struct step *slow)
{
    struct cause cause = {.step = *slow};

    for (int i = 0; i < MOST_REASONS; i++) {
        struct step before = cause.step;

        if (cause.step.kind == STEP_QUEUE)
            cause.step = find_stage(&spans->rings[before.span->ring], &before);
        if (cause.step.kind == STEP_QUEUE || cause.step.kind == STEP_HOLD)
            cause.step = find_work(spans, &cause.step);
        if (cause.step.kind == before.kind && cause.step.span == before.span)
            break;
    }
    if (cause.step.kind == STEP_BACK_PRESSURE)
        find_blocker(&spans->rings[cause.step.span->ring], &cause);
    return cause;
}

bool cause_is_same(const struct cause *a, const struct cause *b)
{
    const struct gpuring_span *first = &a->step.span->is, *second = &b->step.span->is;

    return a->step.kind == b->step.kind && first->pid == second->pid &&
           strcmp(first->label, second->label) == 0;
}
