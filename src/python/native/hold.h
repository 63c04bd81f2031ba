/* Hold: one borrowed slot. A Frame and each exported view hold a reference, and the last one to
 * go gives the slot back. */
#ifndef GPURING_NATIVE_HOLD_H
#define GPURING_NATIVE_HOLD_H

#include "drive.h"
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
    bool keeps_mapping; /* for a writer's views, which outlive frame as the ring grows */
    uint32_t kept_generation;
    unsigned long driven_by; /* the number of the drive that last ran on it, or 0 */
    bool was_called_on;      /* by that drive's function, to its end */
    bool call_failed;        /* with an Exception, which would only come again */
    LIST_ENTRY(hold) link;
};

extern PyTypeObject *hold_type;

/* Takes over a frame that member has just reserved or acquired. */
PyObject *hold_new(struct member *member, struct ring *ring, struct gpuring_frame *frame);

/* The same for a frame that may be of another ring than the member's, as a set's is. */
PyObject *hold_in_its_ring(struct member *member, struct gpuring_frame *frame);

/* Gives back a frame that the program will never see. Needs no GIL. */
static inline void hold_give_up(const struct member *member, struct gpuring_frame *frame,
                                gpuring_stream stream)
{
    (member->writes || member->is_worker ? gpuring_cancel : gpuring_release)(frame, stream);
}

/* Makes the slot go back after the work on a stream too. */
static inline void hold_note_use(struct hold *hold, gpuring_stream stream)
{
    if (hold->stream != stream && hold->stream != GPURING_NO_STREAM)
        hold->stream = GPURING_ALL_STREAMS;
}

static inline void hold_note_run(struct hold *hold, const struct drive *drive)
{
    hold->driven_by = drive->number;
    hold->was_called_on = false;
    if (hold->stream != drive->stream) /* which may be destroyed before the frame's last view is */
        hold->stream = GPURING_ALL_STREAMS;
}

/* Reserves a slot with room for size bytes, or acquires, through drive if there is one, with the
 * turn. It adds the hold to a list, since a returned one would be lost to a KeyboardInterrupt that
 * was waiting for the call to end.
 */
int hold_take(struct member *member, uint64_t size, struct drive *drive, int64_t timeout_ns,
              PyObject *holds);

/* Says how a worker's job went, unless that has been said. Uses no Python. */
void hold_end_job(struct hold *self, bool failed);

/* Raises an exception unless the hold still has its frame. */
bool hold_is_held(const struct hold *hold);

#endif
