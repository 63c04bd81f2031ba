/* Releasing a batch of frames. */
#ifndef GR_RELEASE_MANY_H
#define GR_RELEASE_MANY_H

#include "gpuring.h"

/* Checks that readers hold all these frames, and that none is listed twice. */
int gr_release_many_check(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream);

#endif
