/* Turning attempts that never block into calls that wait. */
#ifndef GR_WAIT_H
#define GR_WAIT_H

#include "member/member.h"

/* Repeats an attempt until it succeeds or fails. A timeout gives -ETIMEDOUT, with no message. */
int gr_wait(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt, void *request);

#endif
