/* Holds with several users, since a reader may find a frame that it holds, or acquire one that it
 * has found. A member has one holder bit and one fence on each slot, so the slot is not held twice:
 * its hold gets another user, and the last of them gives it back. */
#ifndef GR_SHARE_H
#define GR_SHARE_H

#include "member/member.h"

/* Adds a user to the member's hold on a slot. Gives NULL if there is none, or it is going back. */
struct gr_hold *gr_hold_share(struct gr_member *member, uint32_t slot);

/* Takes the caller off a hold. Gives 1 if it was the last user, and must give the frame back on
 * *stream, which may have changed. Otherwise it gives 0 or an error. */
int gr_hold_unshare(struct gr_hold *hold, gpuring_stream *stream);

/* The same, only if the caller is the one user whose stream matters. */
bool gr_hold_unshare_if_alone(struct gr_hold *hold);

/* Puts the last user back, when the frame stays held after all. */
static inline void gr_hold_keep(struct gr_hold *hold)
{
    atomic_store(&hold->users, 1); /* partner: gr_hold_share() */
}

#endif
