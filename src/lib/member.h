/* What producers and consumers have in common: a place in the ring, and frames on loan. */
#ifndef GR_MEMBER_H
#define GR_MEMBER_H

#include "pacing.h"
#include "protocol/bell.h"
#include "protocol/reader.h"
#include "protocol/roster.h"
#include "ring.h"

#define GR_CONTEXT_FAILED "this process's CUDA context has failed: restart the process"
#define GR_REPLACED "another ring has taken this name: close this one, and open the name again"

struct gr_member;
struct gr_watcher;

enum gr_loan_state {
    GR_LOAN_FREE,
    GR_LOAN_HELD,
    GR_LOAN_DRAINING, /* released, but still one of a sampler's holds until its ticket lands */
};

struct gr_loan {
    struct gpuring_frame frame; /* first, so that a frame leads back to its loan */
    struct gr_member *member;
    _Atomic enum gr_loan_state state;
    struct gr_take take; /* a producer uses only the slot */
    uint64_t ticket;
};

/* One thread's way of waiting. */
struct gr_waiter {
    struct gr_bell bell;
    struct gr_pacing pacing;
};

/* One try, without waiting. A NULL request only looks. Gives GR_READY, GR_WAIT_BELL, GR_WAIT_GPU
 * or an error. */
typedef int gr_attempt(struct gr_member *member, void *request);

/* It is the first field of a producer or consumer, and is freed as such. */
struct gr_member {
    struct gpuring *ring;
    const struct gr_control *control;
    uint32_t id, role, max_holds;
    enum gr_side side;
    char *base; /* writable for producers and stages */
    gr_attempt *get_frame;
    struct gr_loan *loans;
    uint32_t next_loan;
    struct gr_waiter waiter;
    struct gr_watcher *watcher;
    atomic_uint references; /* the user's handle, and each held frame */
    atomic_bool waiting, interrupted, failed;
    struct gr_member *next_enrolled; /* in health.c's list */
};

/* Takes a place, which the caller then makes live. On failure the caller frees the member. */
int gr_member_join(struct gr_member *member, struct gpuring *ring,
                   struct gr_application *application, int64_t spin_ns);

/* Gives up the user's handle. The member leaves when its last frame is back. */
void gr_member_close(struct gr_member *member);
void gr_member_unref(struct gr_member *member);

/* Gives -ECANCELED or -EIO when the member must not wait. */
int gr_member_check(const struct gr_member *member);

/* Wakes both of the member's own threads. Safe in a signal handler. */
void gr_member_nudge(const struct gr_member *member);
void gr_member_interrupt(struct gr_member *member, int on);

int gr_member_info(const struct gr_member *member, struct gpuring_member_info *info);

static inline int gr_member_check_handle(const struct gr_member *member)
{
    return gr_ring_check(member ? member->ring : NULL);
}

#endif
