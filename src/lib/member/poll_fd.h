/* The descriptor for epoll: an eventfd that is readable while a call would get somewhere. The
 * caller brings it up to date after each call, and the poller thread does so in between. */
#ifndef GR_POLL_FD_H
#define GR_POLL_FD_H

#include "member/member.h"

/* Gives the member's descriptor, which is made the first time. */
int gr_poll_fd_get(struct gr_member *member);

/* Gives a member the descriptor of one that is about to be closed, if that has one. */
int gr_poll_fd_take_over(struct gr_member *member, struct gr_member *old);

/* Makes a caller's attempt while the poller is kept out of the member's private state. */
int gr_poll_fd_attempt(struct gr_member *member, gr_attempt *attempt, void *request);

/* gr_wait() for a user's call: one at a time, and keeping the member's descriptor true. */
int gr_wait_as_caller(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                      void *request);

/* The last three do nothing with a NULL poll_fd. */

/* Brings the descriptor up to date after a call. */
void gr_poll_fd_refresh(struct gr_poll_fd *poll_fd);

/* Ends the polling. Frames that are released later may still refresh. */
void gr_poll_fd_stop(struct gr_poll_fd *poll_fd);
void gr_poll_fd_free(struct gr_poll_fd *poll_fd);

#endif
