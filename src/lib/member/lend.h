/* Lending a reader the frame that an origin names. */
#ifndef GR_LEND_H
#define GR_LEND_H

#include "member/acquire.h"

struct gr_loan {
    struct gpuring_frame_origin origin;
    struct gpuring_frame *frame;
    uint64_t slots_needed; /* after -ENODATA */
};

/* One attempt, whose request is a loan. It fails as gpuring_consumer_find() does, but gives
 * -EXDEV and no message if the origin is not of this ring. */
int gr_lend(struct gr_member *member, void *request);

#endif
