/* What a ring records of those that it replaced, so that a following reader can count across them.
 */
#ifndef GR_LINEAGE_H
#define GR_LINEAGE_H

#include "protocol/layout.h"

/* Call it before the next ring can be found. */
void gr_lineage_continue(const struct gr_control *next, const struct gr_control *old);

/* The id of the first ring in its line, which may be its own. */
uint64_t gr_lineage_first_ring(const struct gr_control *control);

/* Whether an unbroken line of replacements leads from one ring to the other. */
bool gr_lineage_is_shared(const struct gr_control *old, const struct gr_control *next);

/* The frames and drops of the rings that came and went between two. */
uint64_t gr_lineage_published_between(const struct gr_control *old, const struct gr_control *next);
uint64_t gr_lineage_dropped_between(const struct gr_control *old, const struct gr_control *next);

/* Whether a producer crashed in those, or they cannot be counted. */
bool gr_lineage_hides_failure(const struct gr_control *old, const struct gr_control *next);

/* What the line had published at its last ending before a run, or 0. */
uint64_t gr_lineage_ended_at(const struct gr_control *control, uint64_t run);

/* The crashes in a ring and those before it. */
uint64_t gr_lineage_crashes(const struct gr_control *control);

/* The producers that joined a replaced ring after a run, and had left it by the replacement. Those
 * that were still there are expected to join the next ring. */
uint64_t gr_lineage_producers_done(const struct gr_control *old, uint64_t after_run);

#endif
