#ifndef GR_CREATE_H
#define GR_CREATE_H

#include "ring/ring.h"

/* As gpuring_create(). The flags may have GR_CARRIES_PACKETS. */
int gr_ring_create(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                   struct gpuring **ring);

#endif
