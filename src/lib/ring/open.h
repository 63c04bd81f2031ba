/* Opening a ring that exists, or waiting for it. */
#ifndef GR_OPEN_H
#define GR_OPEN_H

#include "ring/ring.h"

/* As gpuring_open() with a timeout of 0. The flags may have GR_LINGER and GR_HAS_WAITED. */
int gr_ring_open(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                 struct gpuring **ring);

#endif
