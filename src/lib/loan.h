/* Frames on loan: lending one out, and taking it back in stream order. */
#ifndef GR_LOAN_H
#define GR_LOAN_H

#include "member.h"

/* Finds room for one more hold: GR_READY, GR_WAIT_GPU or -ENOBUFS. For an attempt that only
 * looks, the limit is something to wait out. */
int gr_loan_find(struct gr_member *member, bool only_look, struct gr_loan **result);

/* Hands out the slot in loan->take, with the frame's addresses filled in. */
struct gpuring_frame *gr_loan_lend(struct gr_loan *loan);

/* Finds the loan of a frame that is held. */
int gr_loan_of(const struct gpuring_frame *frame, struct gr_loan **result);

/* Orders the end of a hold after a stream, and sets loan->ticket (0 when nothing is left to wait
 * for). -EINVAL changes nothing; after -EIO the frame's contents are not to be trusted. */
int gr_loan_order(struct gr_loan *loan, gpuring_stream stream);

/* Ends a loan whose slot is unpinned. This may free the member. */
void gr_loan_end(struct gr_loan *loan);

#endif
