/* The one step of every wait: having looked at a ring in vain, when to look again. Callers, sets
 * and the poller differ only in what they sleep on meanwhile. */
#ifndef GR_WAIT_STEP_H
#define GR_WAIT_STEP_H

#include "ring/ring.h"
#include "wait/cadence.h"
#include "wait/spin_policy.h"

/* What one thread's waits on one ring have learnt. */
struct gr_wait_state {
    struct gr_spin_policy spin_policy;
    struct gr_cadence cadence;
    bool is_waiting;
    bool is_queued_ahead; /* so that a frame starts its work whether or not the thread is awake */
    int64_t ended_ns;     /* when the wait for the next frame to be noted ended, or 0 */
};

/* For a thread that has other work, and so spins for a frame only if spin_ns asks it to. */
#define GR_SHARED_THREAD 0

/* Gives now to spin, a later time to sleep, or GR_NEVER to sleep until woken. rings is how many
 * the thread is waiting on, or GR_SHARED_THREAD. */
int64_t gr_wait_step(struct gr_wait_state *state, struct gpuring *ring, bool on_gpu, uint32_t rings,
                     int64_t now);

/* Ends the wait, if there was one. Its last look was at now. */
void gr_wait_end(struct gr_wait_state *state, bool succeeded, int64_t now);

/* Records that a frame was taken. */
void gr_wait_note_frame(struct gr_wait_state *state, int64_t published);

#endif
