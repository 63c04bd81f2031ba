/* Following a name from one ring to the next.
 *
 * When a ring is replaced, a short-lived thread opens the new one and joins it at once, even if the
 * program is busy or has old frames still to read. So the new ring waits for a lossless follower,
 * and cannot come and go unseen. */
#ifndef GR_FOLLOW_H
#define GR_FOLLOW_H

#include "member/acquire.h"

struct gr_follower;

/* Starts to watch a consumer's ring. */
int gr_follower_new(struct gr_consumer *consumer, const struct gpuring_consumer_options *options,
                    struct gr_follower **result);

/* Starts to join the next ring, unless that has begun. The service thread usually comes first. */
void gr_follower_start(struct gr_follower *follower);

/* After -ESTALE: the consumer in the next ring and its own follower, or why there is none. */
int gr_follower_result(struct gr_follower *follower, struct gr_consumer **consumer,
                       struct gr_follower **next);

/* Frees a follower, which may be NULL, before its consumer is closed. Unless its result has been
 * taken over, the consumers in later rings leave too. */
void gr_follower_free(struct gr_follower *follower, bool taken_over);

#endif
