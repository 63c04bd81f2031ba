/* A reader that passes from ring to ring, and keeps its counts. Consumers and sets are made of
 * these. Unless it says otherwise, all of this is for one thread at a time. */
#ifndef GR_FOLLOWER_H
#define GR_FOLLOWER_H

#include "follow/joiner.h"

/* It starts as zeroes, with the first two fields set. */
struct gr_follower {
    struct gr_joiner *joiner;         /* NULL for a consumer that stays in one ring */
    struct gr_joined *_Atomic joined; /* NULL while a set is not in a ring */
    atomic_uint users;                /* calls on other threads that a move waits for */
    atomic_bool interrupted;
    bool is_leaving;

    /* From earlier rings. The lock keeps the sums in step with joined. */
    pthread_mutex_t lock;
    uint64_t received, skipped, lost, dropped;
    struct gr_take untold;    /* its counts are for the next frame to report */
    struct gr_joined *behind; /* where a producer may yet publish what it reserved */
};

/* Its consumer in the present ring, or NULL. */
static inline struct gr_consumer *gr_follower_consumer(const struct gr_follower *follower)
{
    const struct gr_joined *joined = atomic_load(&follower->joined); /* partner: the move */

    return joined ? joined->consumer : NULL;
}

/* Any thread, even in a signal handler, may use the consumer's member between these two. */
struct gr_member *gr_follower_use(struct gr_follower *follower);
void gr_follower_end_use(struct gr_follower *follower);

/* Safe in a signal handler. */
void gr_follower_interrupt(struct gr_follower *follower, int on);

/* As gr_acquire(). It does not move. */
int gr_follower_acquire(struct gr_follower *follower, gpuring_stream stream, int64_t timeout_ns,
                        struct gpuring_frame **frame);

/* What follows any acquiring by its consumer. frame is NULL if that failed. */
void gr_follower_after_acquire(struct gr_follower *follower, struct gpuring_frame *frame);

/* Takes the counts that its next frame would report, up to an ending or its leaving a ring. */
struct gr_take gr_follower_take_untold(struct gr_follower *follower);

/* For one that has nothing to read. Gives 0 if it must now move, the joiner's error, or -EAGAIN.
 * is_done says that its ring, if it has one, is replaced and read to the end. */
int gr_follower_poll(struct gr_follower *follower, bool is_done);

/* Moves to the next ring, or to none. It fails only if a descriptor for epoll cannot come along. */
int gr_follower_move(struct gr_follower *follower);

/* The present member's details, with the counts of all its rings. Any thread may ask. */
void gr_follower_info(struct gr_follower *follower, struct gpuring_member_info *info);

/* Leaves its rings. The joiner has stopped, and its background has not finished. */
void gr_follower_close(struct gr_follower *follower);

#endif
