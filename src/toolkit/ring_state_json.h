/* The states of rings as JSON. */
#ifndef TOOLKIT_RING_STATE_JSON_H
#define TOOLKIT_RING_STATE_JSON_H

#include "toolkit/json.h"
#include "toolkit/ring_states.h"

/* The page also gets an id and the members, and stat the members and slots. */
enum ring_detail { RING_FOR_LS, RING_FOR_PAGE, RING_FOR_STAT };

/* One object. */
void json_ring_state(struct json *json, const struct ring_state *state, enum ring_detail detail);

/* An array of them. */
void json_ring_states(struct json *json, const char *key, const struct ring_states *states,
                      enum ring_detail detail);

/* Adds the fields that describe a frame or a part to the open object. */
void json_content(struct json *json, const struct gpuring_desc *desc, uint64_t used);

#endif
