/* Finding out that a CUDA context has failed. A kernel that faults takes every fence queued in its
 * context with it, and only this process can tell, while others may be waiting for them. So any
 * thread that waits on a device ring looks after the fences of the whole process. */
#ifndef GR_CONTEXT_CHECK_H
#define GR_CONTEXT_CHECK_H

#include "member/member.h"

/* From when a member is live until all its fences are signalled. Those with no context are ignored.
 */
void gr_context_check_add(struct gr_member *member);
void gr_context_check_remove(struct gr_member *member);

/* Call after queuing a fence, or issuing one as a stage. */
void gr_context_check_expect_fence(void);

/* Call while waiting, on rings with CUDA or without. Gives the time by which to call again. */
int64_t gr_context_check_poll(bool has_cuda, int64_t now);

/* After a driver error: -EIO for the end of the context, having told the rings of all its members
 * so, or -EINVAL for a mere bad stream. */
int gr_context_check_after_error(const struct gr_member *member);

#endif
