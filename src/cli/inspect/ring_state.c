#include "inspect/ring_state.h"

#include "common/console.h"
#include "common/ring_query.h"
#include "common/signals.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_TIME (100 * MILLISECOND)

const char *role_name(uint32_t role)
{
    static const char *const names[] = {
        [GPURING_LOSSLESS] = "lossless", [GPURING_LOSSY] = "lossy", [GPURING_LATEST] = "latest",
        [GPURING_WORKER] = "worker",     [GPURING_STAGE] = "stage", [GPURING_PRODUCER] = "producer",
    };

    return role < sizeof names / sizeof *names ? names[role] : "unknown";
}

const char *slot_state_name(uint32_t state)
{
    static const char *const names[] = {
        [GPURING_SLOT_EMPTY] = "empty",     [GPURING_SLOT_WRITING] = "writing",
        [GPURING_SLOT_PENDING] = "pending", [GPURING_SLOT_UNREAD] = "unread",
        [GPURING_SLOT_HELD] = "held",       [GPURING_SLOT_FREE] = "free",
    };

    return state < sizeof names / sizeof *names ? names[state] : "unknown";
}

bool slot_has_frame(const struct gpuring_slot_info *slot)
{
    return slot->state != GPURING_SLOT_EMPTY && slot->state != GPURING_SLOT_WRITING;
}

uint64_t member_lag(const struct ring_state *state, const struct gpuring_member_info *member)
{
    return state->status.published > member->next ? state->status.published - member->next : 0;
}

bool ring_state_stalled(const struct ring_state *state)
{
    return state->status.full && state->status.producers;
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
    for (uint32_t id = 0; id < state->status.member_ids && id < RING_STATE_MAX_MEMBERS; id++) {
        struct gpuring_member_info *info = &state->members[state->member_count].info;

        *info = (struct gpuring_member_info){.struct_size = sizeof *info};
        state->member_count += gpuring_get_member(ring, id, info) == 0;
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

/* The rate runs from the earliest frame known, in a slot or from the last look, to the newest. */
static void measure_rate(struct ring_state *state)
{
    struct mark from = state->mark;

    state->rate = 0;
    if (!state->newest)
        return;
    struct mark to = state->mark =
        (struct mark){state->newest->sequence, state->newest->publish_time_ns};
    if (!from.time_ns || from.sequence > to.sequence)
        from = to;
    for (uint32_t i = 0; i < state->memory.slots; i++) {
        const struct gpuring_slot_info *slot = &state->slots[i];

        /* A slot that someone has held for laps says nothing about the present. */
        if (slot_has_frame(slot) && slot->sequence < from.sequence &&
            to.sequence - slot->sequence < state->memory.slots)
            from = (struct mark){slot->sequence, slot->publish_time_ns};
    }
    if (from.sequence == to.sequence || to.time_ns <= from.time_ns || !state->status.producers)
        return;

    double period_ns = (double)(to.time_ns - from.time_ns) / (double)(to.sequence - from.sequence);
    if ((double)(state->time_ns - to.time_ns) < 3 * period_ns + SAMPLE_TIME)
        state->rate = 1e9 / period_ns;
}

static void refresh(struct ring_state *state)
{
    struct gpuring *ring;

    free(state->slots);
    state->newest = state->slots = NULL;
    state->result = open_without_cuda(state->name, 0, &ring);
    if (state->result < 0) {
        snprintf(state->error, sizeof state->error, "%s", gpuring_error());
        return;
    }

    state->memory = memory_of(ring);
    state->slots = calloc(state->memory.slots, sizeof *state->slots);
    if (state->slots) {
        state->status = status_of(ring);
        read_members(state, ring);
        read_slots(state, ring);
        state->time_ns = now_ns();
        measure_rate(state);
        for (uint32_t i = 0; i < state->member_count; i++)
            state->members[i].stopped = is_stopped(&state->members[i].info);
    } else {
        state->result = -ENOMEM;
        snprintf(state->error, sizeof state->error, "out of memory");
    }
    gpuring_close(ring);
}

struct listing {
    const struct ring_states *old;
    struct ring_states fresh;
};

static int add_ring(const char *name, void *context)
{
    struct listing *listing = context;
    struct ring_states *fresh = &listing->fresh;
    struct ring_state *rings = realloc(fresh->rings, (fresh->count + 1) * sizeof *rings);

    if (!rings)
        return 1;
    fresh->rings = rings;

    struct ring_state *state = memset(&rings[fresh->count++], 0, sizeof *state);
    snprintf(state->name, sizeof state->name, "%s", name);
    for (size_t i = 0; i < listing->old->count; i++) {
        if (strcmp(listing->old->rings[i].name, state->name) == 0)
            state->mark = listing->old->rings[i].mark;
    }
    return 0;
}

enum status ring_states_list(struct ring_states *states, const char *name)
{
    struct listing listing = {.old = states};
    int result = name ? add_ring(name, &listing) : gpuring_list(add_ring, &listing);

    ring_states_free(states);
    *states = listing.fresh;
    return result > 0 ? fail("out of memory") : check(result);
}

void ring_states_refresh(struct ring_states *states)
{
    for (size_t i = 0; i < states->count; i++) {
        if (states->rings[i].result == 0)
            refresh(&states->rings[i]);
    }
}

enum status ring_states_sample(struct ring_states *states, const char *name)
{
    enum status status = ring_states_list(states, name);
    bool streaming = false;

    if (status)
        return status;
    ring_states_refresh(states);
    for (size_t i = 0; i < states->count; i++)
        streaming |= states->rings[i].result == 0 && states->rings[i].status.producers;
    if (streaming && !sleep_for(SAMPLE_TIME))
        ring_states_refresh(states);
    return stop_requested ? STATUS_END : STATUS_OK;
}

void ring_states_free(struct ring_states *states)
{
    for (size_t i = 0; i < states->count; i++)
        free(states->rings[i].slots);
    free(states->rings);
    *states = (struct ring_states){0};
}
