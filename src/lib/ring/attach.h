/* What creating and opening have in common: the start, the retries and the end. */
#ifndef GR_ATTACH_H
#define GR_ATTACH_H

#include "base/clock.h"
#include "base/deadline.h"
#include "ring/ring.h"

#define GR_TIME_TO_ANSWER GR_SECOND

struct gr_attach {
    struct gpuring_options options;
    struct gr_deadline deadline;
    struct gpuring *ring;
    struct gr_shared_files found; /* the ring that a member handed over */
    int mark_fd;                  /* for gr_waiters_mark() */
    int64_t pause;
};

/* Leaves attach->ring started, or gives an error. */
typedef int gr_attach_method(struct gr_attach *attach, void *argument);

/* Checks the arguments of a public call, runs a method, and cleans up if it fails or is cancelled.
 */
int gr_attach_run(const char *name, const struct gpuring_options *options, gr_attach_method *method,
                  void *argument, struct gpuring **result);

/* The same, for arguments that are the library's own. */
int gr_attach_run_in(const struct gr_ring_dir *dir, const struct gpuring_options *options,
                     gr_attach_method *method, void *argument, struct gpuring **result);

/* Makes the ring that was found the attachment's own, and greets its peers. Gives -EAGAIN if it has
 * been replaced meanwhile. */
int gr_attach_accept(struct gr_attach *attach);

/* Leaves the directory for a random while, so that those who race do not meet again. */
void gr_attach_back_off(struct gr_attach *attach);

/* Gives -ETIMEDOUT, for when every try has ended in a race. */
int gr_attach_never_settled(const struct gr_attach *attach);

#endif
