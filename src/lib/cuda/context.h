/* Using a context on a GPU without disturbing the caller's. */
#ifndef GR_CONTEXT_H
#define GR_CONTEXT_H

#include "cuda/gpu.h"

/* Binds the current context if it is on this GPU, and otherwise the primary one. */
int gr_context_bind(struct gr_gpu *gpu);
void gr_context_unbind(struct gr_gpu *gpu);

/* Makes the context current, and holds off pthread_cancel(), which the driver is not safe against.
 * Gives an error, or a value for gr_context_leave(). That also takes 0, and then does nothing. */
int gr_context_enter(const struct gr_gpu *gpu);
void gr_context_leave(int entered);

/* Keeps this thread's waits and allocations from spoiling a graph that some thread is capturing.
 * Gives the mode to restore, which a thread of our own need not do. */
unsigned gr_context_relax_capture(void);
void gr_context_restore_capture(unsigned mode);

/* Gives -EIO once a fault has killed the context, and all the work queued in it. */
int gr_context_query(const struct gr_gpu *gpu);

#endif
