/* Clearing up after a member that died. Every survivor does all of it, in any overlap: each
 * change is a CAS from a value that never returns, so a survivor that is late changes nothing. */
#ifndef GR_RECOVERY_H
#define GR_RECOVERY_H

#include "protocol/layout.h"

/* Makes the caller's own producer count as crashed when it retires. */
void gr_recovery_fail_producer(const struct gr_control *control, uint32_t member);

/* An attachment's threads are dead: stop waiting for its members. */
void gr_recovery_mark_gone(const struct gr_control *control, uint64_t owner);

/* Its GPU work is dead too: lose its unfinished frames, and free its slots and entries. */
void gr_recovery_reclaim(const struct gr_control *control, uint64_t owner);

/* The caller's own CUDA context has failed: retire, and give up its unfinished frames. The slots
 * that a producer still holds are left for another call, once it has let go of them. */
void gr_recovery_fail_context(const struct gr_control *control, uint32_t member);

/* Whether a published frame's writes finished, as gpuring_consumer_verify() gives it. */
int gr_recovery_verify(const struct gr_control *control, uint64_t sequence);

#endif
