/* The life of an attachment, from before it has a ring until its last user closes it. */
#ifndef GR_RING_H
#define GR_RING_H

#include "ring/attachment.h"

/* Refuses flags that contradict each other. */
int gr_ring_check_flags(uint32_t flags);

/* An attachment that has no ring yet. */
int gr_ring_new(const struct gr_ring_dir *dir, uint32_t flags, struct gpuring **result);

/* Does the parts of gr_ring_start() and of a first producer that can run out of something, while
 * nobody else yet knows of the ring. */
int gr_ring_prepare(struct gpuring *ring);

/* Unmaps and closes the files of an attachment that has not started. */
void gr_ring_drop_files(struct gpuring *ring);

/* The first step of gr_ring_start(), for those who must look again after it. */
int gr_ring_start_service(struct gpuring *ring);

/* Completes an attachment whose files are open and locked. */
int gr_ring_start(struct gpuring *ring);

void gr_ring_retain(struct gpuring *ring);

/* Checks a caller's stream, and gives GPURING_NO_STREAM where there is no CUDA. */
int gr_ring_check_stream(const struct gpuring *ring, gpuring_stream *stream);

#endif
