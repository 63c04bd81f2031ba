/* What producers and consumers have in common: an entry in the member table, and the frames that
 * they hold. */
#ifndef GR_MEMBER_H
#define GR_MEMBER_H

#include "member/spin_policy.h"
#include "protocol/membership.h"
#include "protocol/reader.h"
#include "protocol/wakeup.h"
#include "ring/ring.h"

#define GR_CONTEXT_FAILED "this process's CUDA context has failed: restart the process"
#define GR_REPLACED "another ring has taken this name: close this one, and open the name again"

struct gr_member;
struct gr_poll_fd;

enum gr_hold_state {
    GR_HOLD_FREE,
    GR_HOLD_HELD,
    GR_HOLD_DRAINING, /* released, but still one of a non-blocking reader's holds until its fence is
                         signalled */
};

struct gr_hold {
    struct gpuring_frame frame; /* first, so that a frame leads back to its hold */
    struct gr_member *member;
    _Atomic enum gr_hold_state state;
    struct gr_take take; /* a producer uses only the slot */
    uint64_t fence;
};

/* One thread's way of waiting. */
struct gr_waiter {
    struct gr_wakeup wakeup;
    struct gr_spin_policy spin_policy;
};

/* One try, without waiting. It gives 0 or a negative errno, of which these two mean "not yet". */
typedef int gr_attempt(struct gr_member *member, void *request);

#define GR_AFTER_WAKEUP (-EAGAIN)
#define GR_AFTER_GPU (-EINPROGRESS)

static inline bool gr_must_wait(int result)
{
    return result == GR_AFTER_WAKEUP || result == GR_AFTER_GPU;
}

/* It is the first field of a producer or consumer, and is freed as such. */
struct gr_member {
    struct gpuring *ring;
    const struct gr_control *control;
    uint32_t id, role, max_holds;
    enum gr_side side;
    char *base;                            /* writable for producers and stages */
    int (*peek)(struct gr_member *member); /* what an attempt to get a frame would give */
    struct gr_hold *holds;
    uint32_t next_hold;
    struct gr_waiter waiter;
    struct gr_poll_fd *poll_fd;
    atomic_uint references; /* the user's handle, and each held frame */
    atomic_bool waiting, interrupted, failed;
    struct gr_member *next_checked; /* in context_check.c's list */
};

/* An outcome of the protocol as the result of an attempt. */
int gr_result_of(enum gr_outcome outcome);

/* Gives -ECANCELED or -EIO when the member must not wait. */
int gr_member_check(const struct gr_member *member);

/* Wakes both of the member's own threads. Safe in a signal handler. */
void gr_member_wake(const struct gr_member *member);
void gr_member_interrupt(struct gr_member *member, int on);

int gr_member_info(const struct gr_member *member, struct gpuring_member_info *info);

static inline int gr_member_check_handle(const struct gr_member *member)
{
    return gr_ring_check(member ? member->ring : NULL);
}

#endif
