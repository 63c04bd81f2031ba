/* The descriptor for epoll. Other processes post semaphores and GPUs wake nobody, so a thread
 * waits on the member's behalf and keeps an eventfd readable while a call would get somewhere. */
#ifndef GR_POLL_FD_H
#define GR_POLL_FD_H

#include "member/member.h"

/* Gives the member's descriptor, starting the thread the first time. */
int gr_poll_fd_get(struct gr_member *member);

/* Makes a caller's attempt while the thread is kept out of the member's private state. */
int gr_poll_fd_attempt(struct gr_member *member, gr_attempt *attempt, void *request);

/* gr_wait() for a user's call: one at a time, and keeping the member's descriptor true. */
int gr_wait_as_caller(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                      void *request);

/* The last three do nothing with a NULL poll_fd. */

/* Brings the descriptor up to date after a call. */
void gr_poll_fd_refresh(struct gr_poll_fd *poll_fd);

/* Ends the thread. Frames that are released later may still refresh. */
void gr_poll_fd_stop(struct gr_poll_fd *poll_fd);
void gr_poll_fd_free(struct gr_poll_fd *poll_fd);

#endif
