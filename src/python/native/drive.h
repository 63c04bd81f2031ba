/* Drive: runs a graph on each frame that its member's take() is given it for. */
#ifndef GPURING_NATIVE_DRIVE_H
#define GPURING_NATIVE_DRIVE_H

#include "base.h"

#include <gpuring_drive.h>

struct drive {
    PyObject base;
    struct gpuring_drive *handle;
    PyObject *owners; /* of the memory, the graph and the stream */
    gpuring_stream stream;
    unsigned long number; /* which no other drive has had, from 1 */
};

extern PyTypeObject *drive_type;

#endif
