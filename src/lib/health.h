/* Finding out that a CUDA context has failed. A kernel that faults takes every ticket queued in its
 * context with it, and only this process can tell, while others may be waiting for them. So any
 * thread that waits on a device ring looks after the tickets of the whole process. */
#ifndef GR_HEALTH_H
#define GR_HEALTH_H

#include "member.h"

/* From when a member is live until all its tickets are paid. Those with no context are ignored. */
void gr_health_enrol(struct gr_member *member);
void gr_health_withdraw(struct gr_member *member);

/* Call after queuing a ticket, or taking one as a stage. */
void gr_health_expect_ticket(void);

/* Call while waiting. Gives the time by which to call again. */
int64_t gr_health_watch(const struct gr_member *member, int64_t now);

/* After a driver error: -EIO for the end of the context, having told the rings of all its members
 * so, or -EINVAL for a mere bad stream. */
int gr_health_sort_out(const struct gr_member *member);

#endif
