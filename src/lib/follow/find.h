/* Finding an origin's frame in the rings that a follower has joined. */
#ifndef GR_FIND_H
#define GR_FIND_H

#include "follow/follower.h"
#include "member/lend.h"

/* Checks a public call's arguments, for a reader with this role, and clears its results. */
int gr_find_begin(struct gr_loan *loan, uint32_t role, const struct gpuring_frame_origin *origin,
                  struct gpuring_frame **frame, uint64_t *slots_needed);

/* As gr_lend(), in its present ring and in those that it has yet to move to. It moves to none. */
int gr_follower_find(struct gr_follower *follower, struct gr_loan *loan);

/* Gives that call's results. */
int gr_find_end(const struct gr_loan *loan, int result, struct gpuring_frame **frame,
                uint64_t *slots_needed);

#endif
