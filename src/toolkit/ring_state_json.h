/* A ring's state as the fields of an object that the caller has begun. */
#ifndef TOOLKIT_RING_STATE_JSON_H
#define TOOLKIT_RING_STATE_JSON_H

#include "toolkit/json.h"
#include "toolkit/ring_state.h"

/* Each has all of the one before. */
enum ring_detail { RING_SUMMARY, RING_MEMBERS, RING_SLOTS };

void json_ring_state(struct json *json, const struct ring_state *state, enum ring_detail detail);

#endif
