/* What producers and consumers have in common: an entry in the member table, and the frames that
 * they hold. */
#ifndef GR_MEMBER_H
#define GR_MEMBER_H

#include "base/background.h"
#include "frame/parts.h"
#include "history/history_writer.h"
#include "protocol/membership.h"
#include "protocol/reader.h"
#include "protocol/wakeup.h"
#include "ring/memory.h"
#include "wait/step.h"

#define GR_CONTEXT_FAILED "this process's CUDA context has failed: restart the process"

struct gr_member;
struct gr_poll_fd;

/* What gpuring_select_parts() has left out of a reader's frame. */
struct gr_selection {
    uint32_t parts; /* before the first that is left; 0 if it was never called */
    uint32_t prefix_length;
    uint64_t bytes;
};

struct gr_hold {
    struct gpuring_frame frame; /* first, so that a frame leads back to its hold */
    struct gr_member *member;
    atomic_bool held;
    atomic_uint users;             /* see share.h; 0 once it is on its way back */
    atomic_bool has_other_streams; /* those of users that have left */
    bool is_found;                 /* and not acquired */
    struct gr_hold *next;          /* in one of the member's lists, while it is not held */
    struct gr_take take;           /* a producer uses only the slot */
    uint64_t fence;
    bool is_driven; /* so that its release must follow driven_on */
    gpuring_stream driven_on;
    struct gr_span_start span;
    uint32_t parts; /* the frame's count, as the library last set it */
    struct gr_part_placement placement;
    uint64_t blank_size;                      /* what a reserved frame's used started as */
    struct gr_memory memory;                  /* where the frame began */
    uint32_t generations;                     /* that, and any that gpuring_make_room() has added */
    uint8_t generation_of[GPURING_MAX_PARTS]; /* each part's, once there is more than one */
    bool is_passed_on;                        /* by a stage, which may still read it */
    struct gr_selection selection;
};

/* The state of the caller's waits. */
struct gr_waiter {
    struct gr_wakeup wakeup;
    struct gr_wait_state state;
    uint64_t head_seen; /* with the time when it was new, to tell whether frames flow */
    int64_t head_seen_ns;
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
    struct gr_memory memory; /* of its last frame; writable for producers and stages */
    int (*peek)(struct gr_member *member); /* what an attempt to get a frame would give */
    struct gr_hold *holds;
    struct gr_hold *unused;   /* oldest first, so that a stale frame pointer is caught */
    struct gr_hold *draining; /* a non-blocking reader's, until their fences are signalled */
    struct gr_hold *_Atomic returned; /* by any thread, newest first, and yet to be sorted */
    struct gr_waiter waiter;
    struct gr_history_writer history;
    struct gr_poll_fd *poll_fd;
    struct gr_background *leaves_in; /* or NULL, to leave on the thread that lets it go */
    atomic_uint references;          /* the user's handle, and each held frame */
    atomic_bool waiting, interrupted, is_polled;
    atomic_bool failed;             /* its CUDA context has */
    atomic_bool ends_failed;        /* as gpuring_producer_fail() asks */
    struct gr_member *next_checked; /* in context_check.c's list */
};

/* An outcome of the protocol as the result of an attempt. */
int gr_result_of(enum gr_outcome outcome);

/* Gives -ECANCELED or -EIO when the member must not wait. */
int gr_member_check(const struct gr_member *member);

/* Wakes the member's caller and its poller. Safe in a signal handler. */
void gr_member_wake(const struct gr_member *member);
void gr_member_interrupt(struct gr_member *member, int on);

static inline bool gr_member_writes(const struct gr_member *member)
{
    return member->role == GPURING_PRODUCER || member->role == GPURING_STAGE;
}

/* Moves the member to the generation of its next frame. Gives -EAGAIN if that has been freed, and
 * -ESTALE if it has moved and must tell its caller first. */
int gr_member_move(struct gr_member *member, uint32_t generation);

int gr_member_info(const struct gr_member *member, struct gpuring_member_info *info);

static inline int gr_member_check_handle(const struct gr_member *member)
{
    return gr_ring_check(member ? member->ring : NULL);
}

#endif
