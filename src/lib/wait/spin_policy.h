/* When a waiting thread spins, and for how long it sleeps. A GPU's store wakes nobody, so the end
 * of GPU work has to be polled for. The policy learns how long that work takes, to be spinning
 * when it ends and asleep for the rest. */
#ifndef GR_SPIN_POLICY_H
#define GR_SPIN_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#define GR_SPIN_HISTORY 7

struct gr_spin_policy {
    int64_t spin_ns;                 /* the caller's choice */
    int64_t recent[GR_SPIN_HISTORY]; /* how long the last waits for the GPU took */
    uint32_t oldest, known;          /* the next of those to replace, and how many are filled */
    int64_t shortest, usual;         /* their minimum and median */
    int64_t began, began_on_gpu;     /* 0 outside such a wait */
    int64_t last_pending;            /* when the GPU was last seen at work */
};

/* How long to sleep before the next attempt: 0 to spin, or GR_NEVER to sleep until woken. */
int64_t gr_spin_policy_pause(struct gr_spin_policy *spin_policy, bool on_gpu, int64_t now);

/* Ends a wait, whose last attempt was made at now. */
void gr_spin_policy_end(struct gr_spin_policy *spin_policy, bool succeeded, int64_t now);

#endif
