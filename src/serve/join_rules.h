/* When a preview may join a ring as a reader without getting in anyone's way. */
#ifndef SERVE_JOIN_RULES_H
#define SERVE_JOIN_RULES_H

#include "toolkit/ring_state.h"

/* Gives why it may not, in words for the page, or an empty text. */
struct text reason_not_to_join(const struct ring_state *state);

#endif
