/* Finding out whether a name has a ring. Everyone listens first and looks second, so of two that
 * race, at least one sees the other. Only one that sees nobody may create. */
#ifndef GR_FIND_RING_H
#define GR_FIND_RING_H

#include "base/deadline.h"
#include "discovery/listener.h"
#include "discovery/shared_files.h"

/* Opens the listener and asks the others in the ring directory for the ring. Gives
 *   0           welcomed: files has the ring, mapped and locked;
 *   -ESRCH      nobody else is here;
 *   -EAGAIN     others are coming or going: close the listener and try again;
 *   -ETIMEDOUT  they are silent; or another error.
 * The caller closes the listener and the files. */
int gr_find_ring(struct gr_ring_dir *dir, struct gr_listener *listener,
                 struct gr_shared_files *files, const struct gr_deadline *deadline);

/* Waits until those who are now looking for a ring have joined it or gone. One that is stopped
 * would keep the name silent once the ring was evicted, so this gives -ETIMEDOUT while there is
 * time. */
int gr_await_newcomers(const struct gr_ring_dir *dir, const struct gr_listener *listener,
                       const struct gr_shared_files *files, const struct gr_deadline *deadline);

/* Takes the name from a ring: tells its members, and removes their listeners. */
void gr_evict_ring(const struct gr_ring_dir *dir, const struct gr_shared_files *files);

#endif
