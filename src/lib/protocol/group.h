/* Durable groups. Each has an entry of its own in the member table, which no process owns.
 * Producers wait for that entry's cursor as they do for a worker's. */
#ifndef GR_GROUP_H
#define GR_GROUP_H

#include "protocol/join.h"

/* Makes a live worker's group durable, unless it is. Gives 0, or an error with a message. */
int gr_group_make_durable(const struct gr_control *control, uint32_t worker,
                          const struct gr_join_request *request);

/* Gives false if no durable group has this name. */
bool gr_group_remove(const struct gr_control *control, const char *name);

#endif
