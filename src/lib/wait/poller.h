/* The process's one poller thread, which sleeps on all the rings that have a pollable member.
 * Unlike the service thread, it may spin for a GPU and call CUDA. */
#ifndef GR_POLLER_H
#define GR_POLLER_H

#include "ring/ring.h"

struct gr_polled {
    /* Looks at the member, and gives the time to look again if nobody signals the ring. */
    int64_t (*look)(void *context);
    void *context;
    struct gpuring *ring;

    struct gr_timer timer;
    struct gr_polled *next;
};

/* The first look comes soon, on the thread. Gives 0, or an error with a message. */
int gr_poller_add(struct gr_polled *polled);

/* When this returns, no look is under way or to come. */
void gr_poller_remove(struct gr_polled *polled);

#endif
