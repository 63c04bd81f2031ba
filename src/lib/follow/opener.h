/* Opening a ring and becoming its reader, on a thread of the library's own, as if the program's
 * thread had done it. */
#ifndef GR_OPENER_H
#define GR_OPENER_H

#include "base/background.h"
#include "member/acquire.h"

/* How to join, which is the same for every ring of a follower or a set. */
struct gr_opener {
    uint32_t ring_flags;
    cu_context context;      /* to make current, or NULL */
    struct gr_uuid_text gpu; /* for GPURING_FOR_GPU, or empty */
    bool leaves_room; /* for the program's own descriptors, since a set may find any number of rings
                       */
    bool reads;       /* otherwise it only attaches */
    struct gpuring_consumer_options reader;
    char group[GPURING_MAX_GROUP_NAME + 1], label[GPURING_MAX_LABEL + 1];
    struct gr_background *background;
    int giving_up;          /* ends every open that is under way */
    atomic_uint unreported; /* readers that producers may see, and that the owner cannot yet */
};

struct gr_joiner;

/* A ring that was joined. */
struct gr_joined {
    struct gpuring *ring;
    struct gr_consumer *consumer; /* which then has the reference to the ring; or NULL */
    struct gr_joiner *joiner;
    atomic_bool was_found_stale;
    bool is_promised;  /* to the owner, which is about to take it */
    bool is_after_gap; /* a crash before it was missed, or frames that cannot be counted */
    uint64_t counted;  /* once it is left behind: the frames that are accounted for */
    struct gr_joined *next;
};

/* Joins like a ring that is open, or with model NULL, like the calling thread with these flags.
 * reader has been checked, or is NULL. */
int gr_opener_init(struct gr_opener *opener, const struct gpuring *model, uint32_t ring_flags,
                   const struct gpuring_consumer_options *reader);

/* Gives -ENOENT at once if there is no ring, and may otherwise take seconds. If it gives a reader,
 * lower the count of those unreported once the owner can have it. */
int gr_opener_join(struct gr_opener *opener, const struct gr_ring_dir *dir, enum gr_start start,
                   bool has_waited, struct gr_joined **result);

/* Needs the service thread's lock. */
static inline void gr_opener_give_up(struct gr_opener *opener)
{
    __atomic_store_n(&opener->giving_up, 1, __ATOMIC_SEQ_CST); /* partner: gr_deadline_check() */
}

/* Closes and frees a list of rings, and so waits for their GPU work. */
void gr_joined_close(struct gr_joined *joined);

/* Frees one ring whose consumer has stopped. Whatever may wait is done in the background. */
void gr_joined_close_later(struct gr_joined *joined, struct gr_background *background);

#endif
