/* What the converter asks of a set. */
#ifndef GR_SET_H
#define GR_SET_H

#include "gpuring_set.h"

/* Sets the bit of each index whose last frame no longer shows its source: the stream is over, or
 * the ring is stale. rows has a bit for every possible index. */
int gr_set_mark_outdated(struct gpuring_set *set, uint32_t *rows);

#endif
