/* Fences: one rising counter for each slot and member, which shows that its GPU work is done. */
#ifndef GR_FENCE_H
#define GR_FENCE_H

#include "protocol/layout.h"

/* Issues a member's next fence on a slot that it has pinned. The slot is not reused until the
 * fence is signalled, by the member's stream or by gr_fence_signal(). */
uint64_t gr_fence_issue(const struct gr_control *control, uint32_t slot, uint32_t member);
void gr_fence_signal(const struct gr_control *control, uint32_t slot, uint32_t member,
                     uint64_t fence);
bool gr_fence_is_signalled(const struct gr_control *control, uint32_t slot, uint32_t member,
                           uint64_t fence);

/* The members with a pending fence on a slot. */
uint64_t gr_fence_pending_members(const struct gr_control *control, uint32_t slot);

/* Whether a member has a pending fence on any slot. */
bool gr_fence_any_pending(const struct gr_control *control, uint32_t member);

#endif
