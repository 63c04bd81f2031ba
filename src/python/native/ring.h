/* Ring, an attachment, and Buffer, the private memory behind a copy. */
#ifndef GPURING_NATIVE_RING_H
#define GPURING_NATIVE_RING_H

#include "base.h"

/* Closed when the last member, hold and buffer that refer to it are gone. */
struct ring {
    PyObject base;
    struct gpuring *handle;
    struct gpuring_memory memory; /* as it was at first: its sizes go out of date */
    pid_t pid;
    bool on_host;
};

extern PyTypeObject *ring_type;
extern const struct choice memory_kinds[];

/* Takes over a handle, and closes it on failure. */
PyObject *ring_wrap(struct gpuring *handle);

#endif
