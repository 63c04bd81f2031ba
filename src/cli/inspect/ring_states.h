/* The states of several rings, for ls, stat and top. */
#ifndef CLI_RING_STATES_H
#define CLI_RING_STATES_H

#include "toolkit/ring_state.h"
#include "toolkit/status.h"

/* Zero it first. Rings come in order of name. */
struct ring_states {
    struct ring_state *rings;
    size_t count;
};

/* Lists the ring with a name, or every ring if name is NULL, and keeps earlier looks at them. */
enum status ring_states_list(struct ring_states *states, const char *name);

/* Takes another look at each listed ring. */
void ring_states_refresh(struct ring_states *states);

/* Lists rings and looks twice, a moment apart, which shows the rate of even a very fast one. */
enum status ring_states_sample(struct ring_states *states, const char *name);

void ring_states_free(struct ring_states *states);

#endif
