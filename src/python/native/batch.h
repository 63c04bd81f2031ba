/* Batch: one converted tensor. As with a Hold, the last reference to go gives it back. */
#ifndef GPURING_NATIVE_BATCH_H
#define GPURING_NATIVE_BATCH_H

#include "base.h"

#include <gpuring_batch.h>

/* The first part of a Converter, which each of its batches keeps alive. */
struct batch_pool {
    PyObject base;
    struct gpuring_converter *handle;
    gpuring_stream stream; /* as promised, GPURING_ALL_STREAMS, or on the host GPURING_NO_STREAM */
    gpuring_stream work_stream; /* the same, but the legacy default one in place of all */
    struct parked *parked;
    int gpu; /* -1 on the host */
};

extern PyTypeObject *batch_type;

/* Takes over a handle. target is the caller's tensor, or None. */
PyObject *batch_new(struct batch_pool *pool, struct gpuring_batch *handle, PyObject *target);

const struct gpuring_batch *batch_handle(PyObject *batch);

/* Tries again to give back the batches that met a graph capture. */
void batch_retry_parked(struct batch_pool *pool);

#endif
