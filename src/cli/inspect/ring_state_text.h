#ifndef CLI_RING_STATE_TEXT_H
#define CLI_RING_STATE_TEXT_H

#include "toolkit/ring_states.h"

/* Everything about a ring, ending with a picture of its slots that is columns wide. */
void ring_state_print(FILE *out, const struct ring_state *state, int columns, bool color);
void ring_state_print_slot_table(FILE *out, const struct ring_state *state);

/* One line for each ring. */
void ring_states_print_table(FILE *out, const struct ring_states *states);

#endif
