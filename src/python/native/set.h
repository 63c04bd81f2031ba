/* Set: a member that reads many rings. */
#ifndef GPURING_NATIVE_SET_H
#define GPURING_NATIVE_SET_H

#include "wait.h"

/* What makes a batch. Python keeps it as bytes. */
struct set_request {
    struct gpuring_set_request fields;
    uint32_t max_frames;
};

/* One batch of a set, on the stack of the thread that takes it. */
struct taking {
    struct set_request request;
    int64_t timeout_ns;
    struct gpuring_frame *frames[GPURING_SET_MAX_RINGS];
    uint32_t indexes[GPURING_SET_MAX_RINGS];
    int count;
};

extern PyTypeObject *set_type;

/* An "O&" converter for those bytes. */
int to_set_request(PyObject *object, void *target);

/* As gpuring_set_acquire(). Needs the turn, which it ends, but no GIL. */
int set_acquire(struct member *set, struct taking *taking);

/* Takes over a batch's frames, and gives a dict of holds by ring. Work on them may be queued on a
 * stream already. */
PyObject *set_holds(struct member *set, struct gpuring_frame *const *frames, int count,
                    gpuring_stream used_on);

#endif
