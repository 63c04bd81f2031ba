/* Hold: one borrowed slot. A Frame and each exported view hold a reference, and the last one to
 * go gives the slot back. */
#ifndef GPURING_NATIVE_HOLD_H
#define GPURING_NATIVE_HOLD_H

#include "member.h"

struct hold {
    PyObject base;
    struct ring *ring;           /* keeps the memory mapped for views that outlive frame */
    struct member *member;       /* NULL once finished */
    struct gpuring_frame *frame; /* likewise */
    gpuring_stream stream;       /* the slot goes back after the work queued on it */
    int users;                   /* calls on frame that may run without the GIL */
    unsigned long thread;        /* which took it */
    bool cancels;      /* as it goes back: a writer's may be half done, and a worker's job failed */
    bool is_open_job;  /* a worker has yet to say how it went */
    bool is_described; /* by the program, since it was taken */
    bool is_lent;      /* the program has its address */
    bool is_pinned;    /* for a writer's views, which outlive frame as the ring grows */
    uint32_t pinned_generation;
    LIST_ENTRY(hold) link;
};

extern PyTypeObject *hold_type;

/* Takes over a frame that member has just reserved or acquired. */
PyObject *hold_new(struct member *member, struct ring *ring, struct gpuring_frame *frame);

/* Reserves a slot with room for size bytes, or acquires, with the turn. It adds the hold to a list,
 * since a returned one would be lost to a KeyboardInterrupt that was waiting for the call to end.
 */
int hold_take(struct member *member, uint64_t size, int64_t timeout_ns, PyObject *holds);

/* Says how a worker's job went, unless that has been said. Uses no Python. */
void hold_end_job(struct hold *self, bool failed);

/* Raises an exception unless the hold still has its frame. */
bool hold_is_held(const struct hold *hold);

#endif
