/* Holds: handing a frame to the caller, and taking it back in stream order. */
#ifndef GR_HOLD_H
#define GR_HOLD_H

#include "member/member.h"

/* Finds room for one more hold. It gives 0, GR_AFTER_GPU or -ENOBUFS. */
int gr_hold_find(struct gr_member *member, struct gr_hold **result);

/* The same for a peek, to which the limit is something to wait out. */
int gr_hold_peek(struct gr_member *member);

/* Hands out the slot in hold->take, with the frame's addresses filled in. */
struct gpuring_frame *gr_hold_begin(struct gr_hold *hold);

/* Finds the hold of a frame that is held. */
int gr_hold_of(const struct gpuring_frame *frame, struct gr_hold **result);

/* Orders the end of a hold after a stream, and sets hold->fence (0 when nothing is left to wait
 * for). -EINVAL changes nothing; after -EIO the frame's contents are not to be trusted. */
int gr_hold_order(struct gr_hold *hold, gpuring_stream stream);

/* Ends a hold whose slot is unpinned. This may free the member. */
void gr_hold_end(struct gr_hold *hold);

#endif
