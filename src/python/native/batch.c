/* Batch: one converted tensor. As with a Hold, the last reference to go gives it back. */
#include "native.h"

struct batch {
    PyObject base;
    struct converter *converter;
    struct gpuring_batch *handle;
    gpuring_stream stream; /* the tensor is reused after the work queued on it */
    PyObject *names;       /* of each frame's ring */
    PyObject *target;      /* keeps the caller's tensor alive; None with one from the pool */
};

struct parked_batch {
    struct parked_batch *next;
    struct gpuring_batch *handle;
    gpuring_stream stream;
};

/* A view can die during a graph capture, with no caller to tell: then the batch is parked. */
static void give_back(struct converter *converter, struct gpuring_batch *handle,
                      gpuring_stream stream)
{
    int result;

    UNLOCKED(result, gpuring_batch_release(handle, stream));

    struct parked_batch *parked = result == -EINVAL ? malloc(sizeof *parked) : NULL;
    if (parked) {
        *parked = (struct parked_batch){converter->parked, handle, stream};
        converter->parked = parked;
    }
    /* The capture's own error will not say who spoilt it. */
    if (result == -EINVAL && stream == GPURING_ALL_STREAMS)
        warn_from_deallocator(gpuring_error());
}

void batch_retry_parked(struct converter *converter)
{
    struct parked_batch *parked = converter->parked, *next;

    for (converter->parked = NULL; parked; parked = next) {
        next = parked->next;
        give_back(converter, parked->handle, parked->stream);
        free(parked);
    }
}

PyObject *batch_new(struct converter *converter, struct gpuring_batch *handle, PyObject *names,
                    PyObject *target)
{
    struct batch *self = names ? (struct batch *)PyType_GenericAlloc(batch_type, 0) : NULL;

    if (!self) {
        give_back(converter, handle, converter->stream);
        return NULL;
    }
    self->converter = (struct converter *)Py_NewRef((PyObject *)converter);
    self->handle = handle;
    self->stream = converter->stream;
    self->names = Py_NewRef(names);
    self->target = Py_NewRef(target);
    return (PyObject *)self;
}

static void batch_dealloc(struct batch *self)
{
    HOLD_MODULE_LOCK();
    /* Nothing reuses the caller's own tensor. */
    give_back(self->converter, self->handle,
              self->target == Py_None ? self->stream : GPURING_NO_STREAM);
    Py_DECREF(self->converter);
    Py_DECREF(self->names);
    Py_DECREF(self->target);
    free_object(self);
}

static PyObject *batch_fields(struct batch *self, PyObject *Py_UNUSED(args))
{
    const struct gpuring_batch *batch = self->handle;
    const int64_t *shape = batch->tensor.shape;

    return Py_BuildValue("iI(ii)(LLLL)", batch->gpu_ordinal, batch->failed, batch->tensor.dtype,
                         batch->tensor.bits, shape[0], shape[1], shape[2], shape[3]);
}

/* For each frame: its ring's name, its row, and why it was not taken, or None. */
static PyObject *batch_outcomes(struct batch *self, PyObject *Py_UNUSED(args))
{
    PyObject *outcomes = PyTuple_New(self->handle->count);

    for (uint32_t i = 0; outcomes && i < self->handle->count; i++) {
        const struct gpuring_batch_row *row = self->handle->rows[i];
        PyObject *outcome = Py_BuildValue("OIN", PyTuple_GetItem(self->names, i), row->index,
                                          row->error ? make_text(row->reason) : Py_NewRef(Py_None));

        if (!outcome || PyTuple_SetItem(outcomes, i, outcome) < 0)
            Py_CLEAR(outcomes);
    }
    return outcomes;
}

/* One frame's fields, and the map from its row back to it. */
static PyObject *batch_source(struct batch *self, PyObject *args)
{
    uint32_t position;

    if (!PyArg_ParseTuple(args, "O&", to_u32, &position))
        return NULL;
    if (position >= self->handle->count)
        return PyErr_Format(PyExc_IndexError, "the batch has no frame %u", position);

    const struct gpuring_batch_row *row = self->handle->rows[position];
    const double *map = row->to_source;
    return Py_BuildValue("N(ddd)(ddd)", frame_fields(row->frame), map[0], map[1], map[2], map[3],
                         map[4], map[5]);
}

/* Makes a borrower's stream wait for the conversion. -1 is DLPack's request not to. */
static PyObject *batch_lend(struct batch *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    gpuring_stream ours = converter_stream(self->converter), theirs;
    int result = 0;

    if (!PyArg_ParseTuple(args, "O&", to_stream, &theirs))
        return NULL;
    if (theirs == ours || self->converter->gpu < 0)
        return Py_NewRef(Py_None);
    /* The handle is not kept, because the stream may be destroyed before the view is. */
    self->stream = GPURING_ALL_STREAMS;
    if (theirs != GPURING_NO_STREAM)
        UNLOCKED(result, gpuring_converter_order(self->converter->handle, ours, theirs));
    return none_or_error(result);
}

static PyObject *batch_download(struct batch *self, PyObject *args)
{
    gpuring_stream stream = converter_stream(self->converter);
    void *target;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&", to_pointer, &target, to_u64, &size))
        return NULL;
    UNLOCKED(result, gpuring_batch_download(self->handle, target, size, stream));
    return none_or_error(result);
}

static PyObject *batch_address(struct batch *self, void *Py_UNUSED(closure))
{
    return PyLong_FromVoidPtr(self->handle->data);
}

static PyMethodDef methods[] = {
    {"download", (PyCFunction)batch_download, METH_VARARGS, NULL},
    {"fields", (PyCFunction)batch_fields, METH_NOARGS, NULL},
    {"lend", (PyCFunction)batch_lend, METH_VARARGS, NULL},
    {"outcomes", (PyCFunction)batch_outcomes, METH_NOARGS, NULL},
    {"source", (PyCFunction)batch_source, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {{.name = "address", .get = (getter)batch_address}, {0}};

PyType_Spec batch_spec = {
    .name = "gpuring._native.Batch",
    .basicsize = sizeof(struct batch),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, batch_dealloc},
                             {Py_tp_methods, methods},
                             {Py_tp_getset, properties},
                             {0}},
};
