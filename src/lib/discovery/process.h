/* Watching other processes for their exit, with one pidfd each however many rings they share with
 * this one. All of this needs the service thread's lock. */
#ifndef GR_PROCESS_H
#define GR_PROCESS_H

#include <sys/queue.h>
#include <sys/types.h>

#include "base/event_loop.h"

struct gr_process;

struct gr_exit_watch {
    struct gr_handler handler;  /* must stop the watch */
    struct gr_process *process; /* NULL while it watches none */
    LIST_ENTRY(gr_exit_watch) link;
};

/* Tells this process from others, in any PID namespace. */
uint64_t gr_process_token(void);

/* Takes over a pidfd, which may be -1, unless the watch has a process. */
void gr_exit_watch_start(struct gr_exit_watch *watch, int *pidfd);

/* Lets a watch share the pidfd of those with the same user and token. Since the kernel names the
 * user, nobody can pass for another's process. */
void gr_exit_watch_identify(struct gr_exit_watch *watch, uid_t user, uint64_t token);

/* Gives one watch the process of another, unless it has one. */
void gr_exit_watch_copy(struct gr_exit_watch *watch, const struct gr_exit_watch *from);

void gr_exit_watch_stop(struct gr_exit_watch *watch);

#endif
