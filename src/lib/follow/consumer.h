/* A consumer's handle, for the layers above. */
#ifndef GR_CONSUMER_H
#define GR_CONSUMER_H

#include "follow/follower.h"

/* Checks the handle, and gives what it is made of. */
int gr_consumer_follower(struct gpuring_consumer *consumer, struct gr_follower **follower);

#endif
