/* Opening a ring that exists, or waiting for it. */
#ifndef GR_OPEN_H
#define GR_OPEN_H

#include "ring/ring.h"

/* Opens whichever ring now has an attachment's name, with its flags. It waits until interrupted. */
int gr_ring_reopen(const struct gpuring *old, const volatile int *interrupt, struct gpuring **ring);

#endif
