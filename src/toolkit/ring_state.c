#include "toolkit/ring_state.h"

#include "media/clock.h"
#include "toolkit/ring_query.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define NAME_IN(names, value) name_in(names, sizeof(names) / sizeof *(names), value)

static const char *name_in(const char *const *names, size_t count, uint32_t value)
{
    return value < count && names[value] ? names[value] : "unknown";
}

const char *role_name(uint32_t role)
{
    static const char *const names[] = {
        [GPURING_LOSSLESS] = "lossless", [GPURING_LOSSY] = "lossy", [GPURING_LATEST] = "latest",
        [GPURING_WORKER] = "worker",     [GPURING_STAGE] = "stage", [GPURING_PRODUCER] = "producer",
    };

    return NAME_IN(names, role);
}

const char *slot_state_name(uint32_t state)
{
    static const char *const names[] = {
        [GPURING_SLOT_EMPTY] = "empty",     [GPURING_SLOT_WRITING] = "writing",
        [GPURING_SLOT_PENDING] = "pending", [GPURING_SLOT_UNREAD] = "unread",
        [GPURING_SLOT_HELD] = "held",       [GPURING_SLOT_FREE] = "free",
    };

    return NAME_IN(names, state);
}

const char *source_state_name(uint32_t state)
{
    static const char *const names[] = {
        [GPURING_SOURCE_CONNECTING] = "connecting",
        [GPURING_SOURCE_RUNNING] = "running",
        [GPURING_SOURCE_RETRYING] = "retrying",
    };

    return NAME_IN(names, state);
}

const char *decoder_name(uint32_t decoder)
{
    static const char *const names[] = {
        [GPURING_DECODER_NONE] = "none",
        [GPURING_DECODER_CPU] = "cpu",
        [GPURING_DECODER_GPU] = "gpu",
    };

    return NAME_IN(names, decoder);
}

const char *decoder_api_name(uint32_t api)
{
    static const char *const names[] = {
        [GPURING_DECODER_API_CUDA] = "cuda", [GPURING_DECODER_API_VULKAN] = "vulkan"};

    return api ? NAME_IN(names, api) : NULL;
}

const char *orientation_name(uint32_t orientation)
{
    static const char *const names[] = {
        [GPURING_UPRIGHT] = "upright",       [GPURING_FLIP_LEFT_RIGHT] = "flip-left-right",
        [GPURING_ROTATE_180] = "rotate-180", [GPURING_FLIP_TOP_BOTTOM] = "flip-top-bottom",
        [GPURING_TRANSPOSE] = "transpose",   [GPURING_ROTATE_90] = "rotate-90",
        [GPURING_TRANSVERSE] = "transverse", [GPURING_ROTATE_270] = "rotate-270",
    };

    return NAME_IN(names, orientation);
}

bool slot_has_frame(const struct gpuring_slot_info *slot)
{
    return slot->state != GPURING_SLOT_EMPTY && slot->state != GPURING_SLOT_WRITING;
}

uint64_t member_lag(const struct ring_state *state, const struct gpuring_member_info *member)
{
    return state->status.published > member->next ? state->status.published - member->next : 0;
}

int64_t member_delay_ns(const struct ring_state *state, const struct gpuring_member_info *member)
{
    int64_t oldest_ns = state->time_ns;

    if (member->role == GPURING_PRODUCER || member->role == GPURING_LATEST)
        return 0;
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &state->slots[i];

        if (slot_has_frame(slot) && slot->sequence >= member->next && slot->publish_time_ns > 0 &&
            slot->publish_time_ns < oldest_ns)
            oldest_ns = slot->publish_time_ns;
    }
    return state->time_ns - oldest_ns;
}

int64_t histogram_quantile(const struct gpuring_histogram *histogram, double share)
{
    uint64_t seen = histogram->buckets[0];
    uint32_t bucket = 0;

    while (bucket + 1 < GPURING_HISTOGRAM_BUCKETS &&
           (double)seen < share * (double)histogram->count)
        seen += histogram->buckets[++bucket];
    int64_t start = bucket ? gpuring_bucket_end(bucket - 1) : 0;
    int64_t middle = bucket ? start + (gpuring_bucket_end(bucket) - start) / 2 : 0;
    return (uint64_t)middle < histogram->max_ns ? middle : (int64_t)histogram->max_ns;
}

int64_t time_since(const struct ring_state *state, int64_t since_ns)
{
    return since_ns > 0 && since_ns < state->time_ns ? state->time_ns - since_ns : 0;
}

bool ring_is_held_up(const struct ring_state *state)
{
    return state->status.full && state->status.producers;
}

const char *ring_state_name(const struct ring_state *state)
{
    if (!state->status.producers)
        return "no producer";
    if (ring_is_held_up(state))
        return "held up";
    if (state->rate > 0)
        return "streaming";
    for (uint32_t i = 0; i < state->member_count; i++) {
        uint32_t source = state->members[i].source.state;

        if (source && source != GPURING_SOURCE_RUNNING)
            return source_state_name(source);
    }
    return "idle";
}

/* The name must match too, since the pid may belong to another PID namespace. */
static bool is_stopped(const struct gpuring_member_info *member)
{
    struct text start = text_format("%d (%s) ", member->pid, member->process);
    size_t length = strlen(start.chars);
    char line[sizeof start.chars] = "";
    FILE *file = fopen(text_format("/proc/%d/stat", member->pid).chars, "re");

    if (!file)
        return false;
    size_t size = fread(line, 1, sizeof line, file);
    fclose(file);
    return size > length && memcmp(line, start.chars, length) == 0 &&
           (line[length] == 'T' || line[length] == 't');
}

static void read_members(struct ring_state *state, struct gpuring *ring)
{
    state->member_count = 0;
    for (uint32_t id = 0; id < GPURING_MAX_MEMBERS; id++) {
        struct member_state *member = &state->members[state->member_count];

        *member = (struct member_state){.info.struct_size = sizeof member->info,
                                        .source.struct_size = sizeof member->source};
        if (gpuring_get_member(ring, id, &member->info) < 0)
            continue;
        if (member->info.role == GPURING_PRODUCER)
            gpuring_get_source(ring, id, &member->source);
        state->member_count++;
    }
}

static void read_activities(struct ring_state *state, struct gpuring *ring)
{
    struct gpuring_activity *activity = (void *)(state->slots + state->memory.slots);

    for (uint32_t i = 0; i < state->member_count; i++, activity++) {
        activity->struct_size = sizeof *activity;
        if (gpuring_get_activity(ring, state->members[i].info.id, activity) == 0)
            state->members[i].activity = activity;
    }
}

static void read_slots(struct ring_state *state, struct gpuring *ring)
{
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        struct gpuring_slot_info *slot = &state->slots[i];

        slot->struct_size = sizeof *slot;
        gpuring_get_slot(ring, i, slot);
        if (slot_has_frame(slot) && (!state->newest || slot->sequence > state->newest->sequence))
            state->newest = slot;
    }
}

static void read_parts(struct ring_state *state, struct gpuring *ring)
{
    for (state->part_count = 0; state->newest && state->part_count < GPURING_MAX_PARTS;
         state->part_count++) {
        struct gpuring_part *part = &state->parts[state->part_count];

        part->struct_size = sizeof *part;
        if (gpuring_get_slot_part(ring, (uint32_t)(state->newest - state->slots), state->part_count,
                                  part) < 0)
            return;
    }
}

/* The rate runs from the earliest frame known, in a slot or from the last look, to the newest. */
static void measure_rate(struct ring_state *state)
{
    struct frame_mark from = state->mark;

    state->rate = 0;
    if (!state->newest)
        return;
    struct frame_mark to = state->mark =
        (struct frame_mark){state->newest->sequence, state->newest->publish_time_ns};
    if (!from.time_ns || from.sequence > to.sequence)
        from = to;
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &state->slots[i];

        /* A slot that someone has held for laps says nothing about the present. */
        if (slot_has_frame(slot) && slot->sequence < from.sequence &&
            to.sequence - slot->sequence < state->memory.slots)
            from = (struct frame_mark){slot->sequence, slot->publish_time_ns};
    }
    if (from.sequence == to.sequence || to.time_ns <= from.time_ns || !state->status.producers)
        return;

    double period_ns = (double)(to.time_ns - from.time_ns) / (double)(to.sequence - from.sequence);
    if ((double)(state->time_ns - to.time_ns) < 3 * period_ns + RING_STATE_SAMPLE_TIME)
        state->rate = 1e9 / period_ns;
}

void ring_state_fail(struct ring_state *state, int result, const char *format, ...)
{
    va_list arguments;

    state->result = result;
    va_start(arguments, format);
    vsnprintf(state->error, sizeof state->error, format, arguments);
    va_end(arguments);
}

void ring_state_read(struct ring_state *state, struct gpuring *ring)
{
    free(state->slots);
    state->newest = NULL;
    state->result = 0;
    state->memory = memory_of(ring);
    state->status = status_of(ring);
    read_members(state, ring);
    state->slots = calloc(1, state->memory.slots * sizeof *state->slots +
                                 state->member_count * sizeof(struct gpuring_activity));
    if (!state->slots) {
        ring_state_fail(state, -ENOMEM, "out of memory");
        return;
    }
    read_activities(state, ring);
    read_slots(state, ring);
    read_parts(state, ring);
    state->time_ns = now_ns();
    measure_rate(state);
}

void ring_state_find_stopped(struct ring_state *state)
{
    for (uint32_t i = 0; i < state->member_count; i++)
        state->members[i].stopped =
            !state->members[i].info.absent && is_stopped(&state->members[i].info);
}
