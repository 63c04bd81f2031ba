/* Keeping a new ring's first frames for a program that waited for it. Until that program has a
 * reader, which may need CUDA to start first, a stand-in makes the producers wait as one would. */
#ifndef GR_HEAD_START_H
#define GR_HEAD_START_H

#include "ring/attachment.h"

/* For an attachment that has just been let in. */
void gr_head_start_begin(struct gpuring *ring);

/* For one that has been opened: a program that makes no reader soon holds nobody up. */
void gr_head_start_limit(struct gpuring *ring);

/* Once it has a reader, or is closed. */
void gr_head_start_end(struct gpuring *ring);

/* For one that has made a producer: it needs no head start, and limits those of others. */
void gr_head_start_grant(struct gpuring *ring);

#endif
