/* Telling a creator that a reader is waiting for its name.
 *
 * A waiter locks one byte of the directory that holds every ring, chosen by the name. That needs no
 * file and no permission to write, and the lock goes with its process. A mark that cannot be made
 * only costs the waiter its head start. */
#ifndef GR_WAITERS_H
#define GR_WAITERS_H

#include "discovery/ring_dir.h"

/* Makes or removes the mark for a name, or with an id, for the ring that replaces that one. *fd
 * starts as -1, and serves any number of names. Closing it removes all their marks. */
void gr_waiters_mark(int *fd, const struct gr_ring_dir *dir, uint64_t ring_id, bool waits);

bool gr_waiters_exist(const struct gr_ring_dir *dir, uint64_t ring_id);

#endif
