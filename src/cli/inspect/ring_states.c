/* Lists rings, and looks at them side by side: one whose processes are all stopped takes a second
 * to give up on, and those seconds must not add up. */
#include "inspect/ring_states.h"

#include "toolkit/console.h"
#include "toolkit/program.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_THREADS 1024
#define STACK_SIZE (512 << 10)
/* Enough to wait for a few silent members. A look that runs short is repeated on its own. */
#define DESCRIPTORS_PER_LOOK 8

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

struct round {
    struct ring_states *states;
    atomic_size_t next; /* only shares the rings out; pthread_join() hands the results over */
};

static void *look_at_rings(void *argument)
{
    struct round *round = argument;

    for (size_t i; (i = atomic_fetch_add(&round->next, 1)) < round->states->count;) {
        if (round->states->rings[i].result == 0)
            ring_state_refresh(&round->states->rings[i]);
    }
    return NULL;
}

void ring_states_refresh(struct ring_states *states)
{
    struct round round = {.states = states};
    uint64_t affordable = raise_descriptor_limit() / DESCRIPTORS_PER_LOOK;
    pthread_t threads[MAX_THREADS];
    pthread_attr_t attributes;
    size_t started = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    while (started < MAX_THREADS && started + 1 < affordable && started + 1 < states->count &&
           pthread_create(&threads[started], &attributes, look_at_rings, &round) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    look_at_rings(&round);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);

    for (size_t i = 0; started && i < states->count; i++) {
        int result = states->rings[i].result;

        if (result == -EMFILE || result == -ENOMEM || result == -EAGAIN)
            ring_state_refresh(&states->rings[i]);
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
    if (streaming && !sleep_for(RING_STATE_SAMPLE_TIME))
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
