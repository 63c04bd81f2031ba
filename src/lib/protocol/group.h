/* Groups of workers: those that are durable, and what they lose. */
#ifndef GR_GROUP_H
#define GR_GROUP_H

#include "protocol/join.h"

/* Makes producers wait for a group even while it has no member. Gives its cursor, or an error. */
int gr_group_make_durable(const struct gr_control *control, uint64_t owner, const char *name);

/* Gives a ring that nobody can find yet the durable groups of the one that it has replaced. */
void gr_group_inherit(const struct gr_control *next, const struct gr_control *old, uint64_t owner);

/* Counts frames that a worker or a stage took and did not finish. */
void gr_group_count_lost(const struct gr_control *control, uint32_t cursor, uint64_t frames);

/* Gives whether there was such a durable group. */
bool gr_group_remove(const struct gr_control *control, const char *name);

#endif
