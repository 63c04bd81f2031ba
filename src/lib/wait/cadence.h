/* Being awake when a camera's next frame comes. Waking a sleeping thread takes longer than a short
 * kernel does, so a reader of a regular stream wakes shortly before each frame is due, and spins.
 */
#ifndef GR_CADENCE_H
#define GR_CADENCE_H

#include <stdbool.h>
#include <stdint.h>

#define GR_CADENCE_HISTORY 8

struct gr_cadence {
    struct {
        int64_t published;
        int64_t delay; /* from then until the reader had it, or GR_NEVER if it did not wait */
    } frames[GR_CADENCE_HISTORY];
    uint64_t count;
    bool has_plan;
    int64_t from, until;       /* when to spin for the next frame */
    int64_t charged_until;     /* 0 before that spin starts */
    int64_t credit, earned_at; /* how much more spinning it can afford */
};

/* Records a frame. received is when the wait for it ended, or 0 if there was none. */
void gr_cadence_note(struct gr_cadence *cadence, int64_t published, int64_t received);

/* How long a waiter may sleep: 0 while a frame is due, or GR_NEVER if none is expected. The
 * streams that one thread waits for share its budget. */
int64_t gr_cadence_pause(struct gr_cadence *cadence, uint32_t streams, int64_t now);

static inline bool gr_cadence_is_spinning(const struct gr_cadence *cadence)
{
    return cadence->charged_until != 0;
}

#endif
