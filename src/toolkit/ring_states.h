/* The states of all rings, or of one, for ls, stat, top and serve. Taking them attaches as an
 * observer, without CUDA, and leaves at once, so that it changes nothing for a ring. */
#ifndef TOOLKIT_RING_STATES_H
#define TOOLKIT_RING_STATES_H

#include "toolkit/ring_state.h"
#include "toolkit/status.h"

struct ring_states {
    /* The caller may set these, and zeroes the rest. */
    const char *name;   /* of the only ring, which is then there even if it does not exist */
    size_t max_rings;   /* or 0 */
    int64_t timeout_ns; /* for a ring to answer; default 1 s */
    /* Called for each ring that answers, while it is attached. It may be NULL. */
    void (*visit)(const struct ring_state *state, struct gpuring *ring, void *context);
    void *context;

    struct ring_state *rings; /* in order of name */
    size_t count;
    size_t omitted; /* beyond max_rings, or for want of memory */
    uint64_t last_id;
};

/* Fills fresh with what follows on old, which stays as it is. A ring that did not answer for old
 * gets only a moment. Gives gpuring_list()'s result. */
int ring_states_take(const struct ring_states *old, struct ring_states *fresh);

/* The same in place, and reports a failure. */
enum status ring_states_update(struct ring_states *states);

/* Updates twice, a moment apart, which shows the rate of even a very fast ring. */
enum status ring_states_sample(struct ring_states *states);

void ring_states_free(struct ring_states *states);

#endif
