/* When a wait for other processes gives up. */
#ifndef GR_DEADLINE_H
#define GR_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

struct gr_deadline {
    int64_t at_ns;
    const volatile int *interrupt; /* the caller's flag, or NULL */
    bool cancellable;              /* by pthread_cancel(), which is otherwise held off */
};

/* Gives -ECANCELED if the caller has interrupted the wait, and otherwise 0. It is also where a
 * cancellable wait's thread may end, so callers have pushed their clean-up. */
int gr_deadline_check(const struct gr_deadline *deadline);

#endif
