/* A set opens the rings side by side, so the waits for those that are stopped do not add up. */
#include "toolkit/ring_states.h"

#include "toolkit/console.h"
#include "toolkit/program.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <gpuring_set.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_TIMEOUT (100 * MILLISECOND)
/* Enough for a ring with a few members. One that runs short is tried again on its own. */
#define DESCRIPTORS_PER_RING 16

struct listing {
    const struct ring_states *old;
    struct ring_states *fresh;
};

static int add_ring(const char *name, void *context)
{
    const struct listing *listing = context;
    struct ring_states *fresh = listing->fresh;
    bool full = fresh->max_rings && fresh->count == fresh->max_rings;
    struct ring_state *rings =
        full ? NULL : realloc(fresh->rings, (fresh->count + 1) * sizeof *rings);

    fresh->omitted += !rings;
    if (!rings)
        return 0;
    fresh->rings = rings;

    struct ring_state *state = memset(&rings[fresh->count++], 0, sizeof *state);
    snprintf(state->name, sizeof state->name, "%s", name);
    for (size_t i = 0; i < listing->old->count; i++) {
        const struct ring_state *before = &listing->old->rings[i];

        if (strcmp(before->name, state->name) == 0) {
            state->id = before->id;
            state->mark = before->mark;
            state->was_silent = before->result == -ETIMEDOUT;
        }
    }
    state->id = state->id ? state->id : ++fresh->last_id;
    return 0;
}

static void take_answer(const struct ring_states *options, struct ring_state *state,
                        const struct gpuring_event *event)
{
    if (event->kind == GPURING_EVENT_JOINED) {
        ring_state_read(state, event->ring);
        ring_state_find_stopped(state);
        if (options->visit && state->result == 0)
            options->visit(state, event->ring, options->context);
    } else if (event->kind == GPURING_EVENT_FAILED) {
        ring_state_fail(state, event->error, "%s", gpuring_error());
    } else {
        ring_state_fail(state, -ENOENT, "there is no ring '%s' in %s", state->name,
                        ring_directory());
    }
}

/* Each answer renews the timeout, so that many rings on a busy machine are not taken for stopped.
 */
static int await_answers(struct gpuring_set *set, struct ring_state *rings, size_t count,
                         const struct ring_states *options)
{
    int64_t timeout_ns = options->timeout_ns ? options->timeout_ns : SECOND;
    int64_t answered_ns = now_ns();
    size_t awaited = 0; /* for the whole timeout */

    for (size_t i = 0; i < count; i++)
        awaited += !rings[i].was_silent;
    while (count && !stop_requested) {
        struct gpuring_event event = {.struct_size = sizeof event};
        int64_t left_ns = answered_ns + (awaited ? timeout_ns : SHORT_TIMEOUT) - now_ns();
        int result = gpuring_set_next(set, left_ns > 0 ? left_ns : 0, &event);

        if (result < 0 && result != -EINTR)
            return result;
        if (result < 0 || rings[event.index].result != -EINPROGRESS)
            continue;
        take_answer(options, &rings[event.index], &event);
        answered_ns = now_ns();
        awaited -= !rings[event.index].was_silent;
        count--;
    }
    return -ETIMEDOUT;
}

static void look_at(struct ring_state *rings, size_t count, const struct ring_states *old)
{
    const char *names[GPURING_SET_MAX_RINGS] = {0};
    struct gpuring_set_options options = {.struct_size = sizeof options,
                                          .flags = GPURING_SET_EVENTS | GPURING_SET_EXACT_NAMES,
                                          .ring_flags = GPURING_OBSERVE | GPURING_NO_CUDA |
                                                        GPURING_INTERRUPTIBLE};
    struct gpuring_set *set = NULL;

    for (size_t i = 0; i < count; i++) {
        names[i] = rings[i].name;
        rings[i].result = -EINPROGRESS;
    }
    int result = gpuring_set_new(names, (uint32_t)count, &options, &set);
    if (result == 0)
        result = await_answers(set, rings, count, old);
    for (struct ring_state *state = rings; state < rings + count; state++) {
        if (state->result == -EINPROGRESS && result == -ETIMEDOUT)
            ring_state_fail(state, result,
                            "the processes in ring '%s' do not answer: are they stopped?",
                            state->name);
        else if (state->result == -EINPROGRESS)
            ring_state_fail(state, result, "%s", gpuring_error());
    }
    gpuring_set_free(set);
}

int ring_states_take(const struct ring_states *old, struct ring_states *fresh)
{
    struct listing listing = {old, fresh};
    size_t affordable = raise_descriptor_limit() / DESCRIPTORS_PER_RING + 1;
    size_t at_once = affordable < GPURING_SET_MAX_RINGS ? affordable : GPURING_SET_MAX_RINGS;
    size_t kept = 0;

    *fresh = (struct ring_states){old->name,  old->max_rings, old->timeout_ns,
                                  old->visit, old->context,   .last_id = old->last_id};
    int result = old->name ? add_ring(old->name, &listing) : gpuring_list(add_ring, &listing);
    if (result < 0)
        return result;
    for (size_t i = 0; i < fresh->count; i += at_once)
        look_at(&fresh->rings[i], fresh->count - i < at_once ? fresh->count - i : at_once, old);
    for (struct ring_state *state = fresh->rings; state < fresh->rings + fresh->count; state++) {
        if (state->result == -EMFILE || state->result == -ENOMEM || state->result == -EAGAIN)
            look_at(state, 1, old);
        if (state->result != -ENOENT || old->name) /* otherwise it ended after it was listed */
            fresh->rings[kept++] = *state;
    }
    fresh->count = kept;
    return 0;
}

enum status ring_states_update(struct ring_states *states)
{
    struct ring_states old = *states;
    enum status status = check(ring_states_take(&old, states));

    ring_states_free(&old);
    if (!status && states->omitted)
        return fail("out of memory");
    return !status && stop_requested ? STATUS_END : status;
}

enum status ring_states_sample(struct ring_states *states)
{
    enum status status = ring_states_update(states);
    bool streaming = false;

    for (size_t i = 0; i < states->count; i++)
        streaming |= states->rings[i].status.producers != 0;
    if (status || !streaming)
        return status;
    return sleep_for(RING_STATE_SAMPLE_TIME) ? STATUS_END : ring_states_update(states);
}

void ring_states_free(struct ring_states *states)
{
    for (size_t i = 0; i < states->count; i++)
        free(states->rings[i].slots);
    free(states->rings);
}
