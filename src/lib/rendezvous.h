/* Finding out whether a name has a ring. Everyone listens first and looks second, so of two that
 * race, at least one sees the other. Only one that sees nobody may create. */
#ifndef GR_RENDEZVOUS_H
#define GR_RENDEZVOUS_H

#include "door.h"
#include "store.h"

struct gr_patience {
    int64_t deadline;
    const volatile int *interrupt;
};

/* Gives -ECANCELED if the caller has asked for that, and otherwise 0. */
int gr_patience_check(const struct gr_patience *patience);

/* Random bits, never all zero, that fit an attachment's id. */
uint64_t gr_random_id(void);

/* Opens the door and asks everyone else in the venue for the ring. Gives
 *   0           welcomed: store has the ring, mapped, with this attachment signed in;
 *   -ESRCH      nobody else is here;
 *   -EAGAIN     others are coming or going: close the door and try again;
 *   -ETIMEDOUT  they are silent; or another error.
 * The caller closes the door and the store. */
int gr_rendezvous(const struct gr_venue *venue, struct gr_door *door, struct gr_store *store,
                  const struct gr_patience *patience);

/* Takes the name from a ring: tells its members, and removes their doors. */
void gr_rendezvous_evict(const struct gr_venue *venue, const struct gr_store *store);

#endif
