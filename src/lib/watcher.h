/* The descriptor for epoll. Other processes ring semaphores and GPUs ring nothing, so a thread
 * waits on the member's behalf and keeps an eventfd readable while a call would get somewhere. */
#ifndef GR_WATCHER_H
#define GR_WATCHER_H

#include "member.h"

/* Gives the member's descriptor, starting the thread the first time. */
int gr_watcher_fd(struct gr_member *member);

/* Makes a caller's attempt while the thread is kept out of the member's private state. */
int gr_watcher_attempt(struct gr_watcher *watcher, gr_attempt *attempt, void *request);

/* The last three do nothing with a NULL watcher. */

/* Brings the descriptor up to date after a call. */
void gr_watcher_refresh(struct gr_watcher *watcher);

/* Ends the thread. Frames that are released later may still refresh. */
void gr_watcher_stop(struct gr_watcher *watcher);
void gr_watcher_free(struct gr_watcher *watcher);

#endif
