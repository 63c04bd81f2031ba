/* How a producer or consumer joins its ring, and when it leaves. */
#ifndef GR_LIFECYCLE_H
#define GR_LIFECYCLE_H

#include "member/member.h"
#include "protocol/join.h"

#define GR_LEAVING_THREAD "gpuring-leave"

/* Takes an entry, which the caller then makes live. On failure the caller frees the member. */
int gr_member_join(struct gr_member *member, struct gpuring *ring, struct gr_join_request *request,
                   int64_t spin_ns);

/* Gives up the user's handle. The member leaves when its last frame is back. */
void gr_member_close(struct gr_member *member);

/* The two halves of that. */
void gr_member_stop(struct gr_member *member);
void gr_member_unref(struct gr_member *member);

#endif
