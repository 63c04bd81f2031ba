#include "batch.h"

#include "desc.h"
#include "facts.h"

struct batch {
    PyObject base;
    struct batch_pool *pool;
    struct gpuring_batch *handle;
    void *data;
    gpuring_stream stream; /* the tensor is reused after the work queued on it */
    PyObject *target;      /* keeps the caller's tensor alive; None with one from the pool */
};

PyTypeObject *batch_type;

static void give_back(struct batch_pool *pool, struct gpuring_batch *handle, gpuring_stream stream)
{
    int result;

    WITHOUT_GIL(result = gpuring_batch_release(handle, stream));
    park_if_refused(&pool->parked, result, handle, stream);
}

void batch_retry_parked(struct batch_pool *pool)
{
    struct parked *parked = pool->parked, *next;

    for (pool->parked = NULL; parked; parked = next) {
        next = parked->next;
        give_back(pool, parked->handle, parked->stream);
        free(parked);
    }
}

PyObject *batch_new(struct batch_pool *pool, struct gpuring_batch *handle, PyObject *target)
{
    struct batch *self = (struct batch *)PyType_GenericAlloc(batch_type, 0);

    if (!self) {
        give_back(pool, handle, pool->stream);
        return NULL;
    }
    self->pool = (struct batch_pool *)Py_NewRef((PyObject *)pool);
    self->handle = handle;
    self->data = handle->data;
    self->stream = pool->stream;
    self->target = Py_NewRef(target);
    return (PyObject *)self;
}

const struct gpuring_batch *batch_handle(PyObject *batch)
{
    return ((struct batch *)batch)->handle;
}

static void batch_dealloc(struct batch *self)
{
    HOLD_MODULE_LOCK();
    /* Nothing reuses the caller's own tensor. */
    give_back(self->pool, self->handle, self->target == Py_None ? self->stream : GPURING_NO_STREAM);
    Py_DECREF(self->pool);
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

/* For each frame: its row, why it was not taken or None, and the errno for that. */
static PyObject *batch_outcomes(struct batch *self, PyObject *Py_UNUSED(args))
{
    PyObject *outcomes = PyList_New(0);

    for (uint32_t i = 0; outcomes && i < self->handle->count; i++) {
        const struct gpuring_batch_row *row = self->handle->rows[i];
        PyObject *reason = row->error ? make_text(row->reason) : Py_NewRef(Py_None);

        if (!append_new(outcomes, Py_BuildValue("INi", row->index, reason, -row->error)))
            Py_CLEAR(outcomes);
    }
    return outcomes;
}

/* Gives an object one frame's facts. Returns its contents, and the map from its row back to it. */
static PyObject *batch_read_facts(struct batch *self, PyObject *args)
{
    uint32_t position;
    PyObject *object;

    if (!PyArg_ParseTuple(args, "O&O", to_u32, &position, &object))
        return NULL;
    if (position >= self->handle->count)
        return PyErr_Format(PyExc_IndexError, "the batch has no frame %u", position);

    const struct gpuring_batch_row *row = self->handle->rows[position];
    const double *map = row->to_source;
    if (!facts_read(row->frame, row->origin.ring, object))
        return NULL;
    return Py_BuildValue("N((ddd)(ddd))", desc_contents(row->frame), map[0], map[1], map[2], map[3],
                         map[4], map[5]);
}

/* Makes a borrower's stream wait for the conversion. -1 is DLPack's request not to. */
static PyObject *batch_lend(struct batch *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    gpuring_stream ours = self->pool->work_stream, theirs;
    int result = 0;

    if (!PyArg_ParseTuple(args, "O&", to_pointer, &theirs))
        return NULL;
    if (theirs == ours || self->pool->gpu < 0)
        return Py_NewRef(Py_None);
    /* The handle is not kept, because the stream may be destroyed before the view is. */
    self->stream = GPURING_ALL_STREAMS;
    if (theirs != GPURING_NO_STREAM)
        WITHOUT_GIL(result = gpuring_converter_order(self->pool->handle, ours, theirs));
    return none_or_error(result);
}

static PyObject *batch_download(struct batch *self, PyObject *args)
{
    gpuring_stream stream = self->pool->work_stream;
    void *target;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&", to_pointer, &target, to_u64, &size))
        return NULL;
    WITHOUT_GIL(result = gpuring_batch_download(self->handle, target, size, stream));
    return none_or_error(result);
}

static PyMethodDef methods[] = {
    {"download", (PyCFunction)batch_download, METH_VARARGS, NULL},
    {"fields", (PyCFunction)batch_fields, METH_NOARGS, NULL},
    {"lend", (PyCFunction)batch_lend, METH_VARARGS, NULL},
    {"outcomes", (PyCFunction)batch_outcomes, METH_NOARGS, NULL},
    {"read_facts", (PyCFunction)batch_read_facts, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef members[] = {FIELD("address", T_ULONG, batch, data), {0}};

PyType_Spec batch_spec =
    TYPE("Batch", struct batch, Py_TPFLAGS_DISALLOW_INSTANTIATION, {Py_tp_dealloc, batch_dealloc},
         {Py_tp_methods, methods}, {Py_tp_members, members});
