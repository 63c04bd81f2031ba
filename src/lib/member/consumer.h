/* A consumer's handle in separate steps, for a caller that does its own waiting. */
#ifndef GR_CONSUMER_H
#define GR_CONSUMER_H

#include "member/acquire.h"

/* As gpuring_consumer_new(), with options that have been read, and from any start. */
int gr_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                    enum gr_start start, struct gpuring_consumer **consumer);

/* Its member in the present ring, which lasts until it moves. */
struct gr_consumer *gr_consumer_current(struct gpuring_consumer *consumer);

/* Acquires without waiting, and without moving to another ring. */
int gr_consumer_take(struct gpuring_consumer *consumer, struct gpuring_frame **frame);

/* Moves a follower whose ring is stale, and which no longer awaits its successor. */
int gr_consumer_move(struct gpuring_consumer *consumer);

#endif
