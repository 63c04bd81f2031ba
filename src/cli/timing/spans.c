#include "timing/spans.h"

#include "media/clock.h"
#include "toolkit/console.h"

#include <stdlib.h>
#include <string.h>

struct look {
    struct spans *spans;
    const struct ring_state *state;
    struct gpuring *ring;
    size_t first; /* of the ring's spans */
};

static bool is_blocking(const struct ring_state *state, uint32_t member)
{
    for (uint32_t i = 0; i < state->member_count; i++) {
        if (state->members[i].info.id == member)
            return state->members[i].info.blocking;
    }
    return member == GPURING_MAX_MEMBERS; /* an absent stage */
}

/* Times come from other processes, and those that are absurd must not overflow a difference. */
static bool is_sound(const struct gpuring_span *span)
{
    const int64_t times[] = {span->joined_ns,       span->published_ns,       span->asked_ns,
                             span->on_gpu_ns,       span->taken_ns,           span->ended_ns,
                             span->capture_time_ns, span->origin_published_ns};

    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        if (times[i] < -(INT64_C(1) << 61) || times[i] > INT64_C(1) << 61)
            return false;
    }
    return true;
}

static int add_span(const struct gpuring_span *seen, void *context)
{
    const struct look *look = context;
    struct spans *spans = look->spans;
    bool is_early = seen->flags & GPURING_SPAN_PACED; /* and waited only for its time */

    if (seen->flags & GPURING_SPAN_OBSERVER || !is_sound(seen))
        return 0;
    if (is_early && !seen->ended_ns)
        return 0;
    if (spans->count == spans->capacity) {
        size_t capacity = spans->capacity * 2 + 1024;
        struct span *all = realloc(spans->all, capacity * sizeof *all);

        if (!all)
            return (int)(spans->status = fail("out of memory"));
        spans->all = all;
        spans->capacity = capacity;
    }
    struct span *span = &spans->all[spans->count++];
    *span = (struct span){.is = *seen,
                          .ring = spans->ring_count - 1,
                          .is_open = !seen->ended_ns,
                          .is_waiting = !seen->taken_ns,
                          .blocks = !seen->ended_ns && is_blocking(look->state, seen->member)};
    if (is_early) {
        span->is.asked_ns += seen->ended_ns - seen->taken_ns;
        span->is.taken_ns = seen->ended_ns;
    }
    if (span->is_open)
        span->is.ended_ns = now_ns();
    if (span->is_waiting)
        span->is.taken_ns = span->is.ended_ns;
    return 0;
}

static const struct gpuring_slot_info *oldest_slot(const struct ring_state *state, uint64_t from,
                                                   bool only_pending)
{
    const struct gpuring_slot_info *oldest = NULL;

    for (const struct gpuring_slot_info *slot = state->slots;
         slot < state->slots + state->memory.slots; slot++) {
        if (slot_has_frame(slot) && slot->sequence >= from &&
            (!only_pending || slot->state == GPURING_SLOT_PENDING) &&
            (!oldest || slot->sequence < oldest->sequence))
            oldest = slot;
    }
    return oldest;
}

/* A frame that a reader has yet to take has no span of that reader's, so this makes one, unless the
 * frame is still with an earlier stage. */
static void add_queued_frame(struct look *look, struct gpuring_span *span,
                             const struct gpuring_slot_info *slot)
{
    uint32_t stages = look->state->status.stages, writers = 0;
    const struct span *writer = NULL;

    for (size_t i = look->first; slot && i < look->spans->count; i++) {
        const struct span *other = &look->spans->all[i];
        uint32_t before = writers_before(&other->is, stages);

        if (other->is.frame.ring && other->is.frame.sequence == slot->sequence &&
            !other->is_waiting && before <= stages && before >= writers) {
            writer = other;
            writers = before + 1;
        }
    }
    if (!writer || writer->is_open || writers != writers_before(span, stages))
        return;
    span->frame = writer->is.frame;
    span->published_ns = writer->is.published_ns;
    if (gpuring_verify_span(look->ring, &writer->is) < 0)
        span->on_gpu_ns = now_ns();
    add_span(span, look);
}

static void add_wait(struct look *look, const struct member_state *member)
{
    const struct gpuring_member_info *info = &member->info;
    struct gpuring_span span = {
        .member = info->id, .role = info->role, .stage = info->stage, .pid = info->pid};

    snprintf(span.label, sizeof span.label, "%s", info->absent ? info->group : info->label);
    span.joined_ns = member->activity ? member->activity->joined_ns : 0;
    if (info->leaving || info->observer || info->role == GPURING_LATEST)
        return;
    if (info->role != GPURING_PRODUCER) {
        add_queued_frame(look, &span, oldest_slot(look->state, info->next, false));
    } else if (look->state->status.full && member->activity && member->activity->waiting_since_ns) {
        span.asked_ns = member->activity->waiting_since_ns;
        add_span(&span, look);
    }
}

static void add_ring(const struct ring_state *state, struct gpuring *ring, void *context)
{
    struct spans *spans = context;
    struct look look = {spans, state, ring, spans->count};

    if (spans->status)
        return;
    struct span_ring *rings = realloc(spans->rings, (spans->ring_count + 1) * sizeof *rings);
    if (!rings) {
        spans->status = fail("out of memory");
        return;
    }
    spans->rings = rings;
    struct span_ring *added = &rings[spans->ring_count++];
    *added = (struct span_ring){.id = state->status.id, .stages = state->status.stages};
    memcpy(added->name, state->name, sizeof added->name);

    if (gpuring_list_spans(ring, add_span, &look) < 0)
        say("ring '%s' is left out in part: %s", state->name, gpuring_error());
    for (uint32_t i = 0; i < state->member_count; i++)
        add_wait(&look, &state->members[i]);
    if (state->status.absent_stage >= 0)
        add_queued_frame(&look,
                         &(struct gpuring_span){.member = GPURING_MAX_MEMBERS,
                                                .role = GPURING_STAGE,
                                                .stage = (uint32_t)state->status.absent_stage,
                                                .label = "nobody"},
                         oldest_slot(state, 0, true));
}

enum status spans_collect(struct spans *spans)
{
    struct ring_states states = {.visit = add_ring, .context = spans};
    enum status status = ring_states_update(&states);
    struct timespec wall;

    for (size_t i = 0; !status && i < states.count; i++) {
        if (states.rings[i].result < 0)
            say("ring '%s' is left out: %s", states.rings[i].name, states.rings[i].error);
    }
    ring_states_free(&states);
    clock_gettime(CLOCK_REALTIME, &wall);
    spans->time_ns = now_ns();
    spans->epoch_ns = spans->time_ns - (wall.tv_sec * SECOND + wall.tv_nsec);
    return status ? status : spans->status;
}

void spans_free(struct spans *spans)
{
    free(spans->rings);
    free(spans->all);
    free(spans->by_process);
}

const struct span_ring *spans_find_ring(const struct spans *spans, uint64_t id)
{
    for (size_t i = 0; i < spans->ring_count; i++) {
        if (spans->rings[i].id == id)
            return &spans->rings[i];
    }
    return NULL;
}
