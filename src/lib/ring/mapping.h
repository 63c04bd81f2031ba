/* Mapping an attachment's slots, one generation at a time, and starting CUDA if they need it. */
#ifndef GR_MAPPING_H
#define GR_MAPPING_H

#include "ring/attachment.h"

/* Binds a context if the ring needs one, and registers the fences, unless that is done. */
int gr_mapping_start(struct gpuring *ring);

/* Maps a generation, unless that is done. The attachment has its descriptor. The ring's lock is
 * held, unless nobody else knows of the ring. */
int gr_mapping_add(struct gpuring *ring, uint32_t generation, bool writable);

/* Unmaps what is no longer in ring->mappings. It may block while a stream waits on a fence. */
void gr_mapping_remove(struct gpuring *ring, const struct gr_mapping *mapping);

/* Undoes it all, or as much as was done. It may block likewise. */
void gr_mapping_end(struct gpuring *ring);

/* Gives a device ring with GPURING_NO_CONTEXT a context, or leaves it as it was. */
int gr_mapping_start_late(struct gpuring *ring);

#endif
