/* Turning attempts that never block into calls that wait. */
#ifndef GR_WAIT_H
#define GR_WAIT_H

#include "member.h"

/* Repeats an attempt until it succeeds or fails. A timeout gives -ETIMEDOUT, with no message. */
int gr_wait(struct gr_member *member, struct gr_waiter *waiter, int64_t timeout_ns,
            gr_attempt *attempt, void *request);

/* The same for a user's call: one at a time, and keeping the member's descriptor true. */
int gr_wait_as_caller(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                      void *request);

#endif
