/* Ring, an attachment, and Buffer, the private memory behind a copy. */
#include "native.h"

static void ring_dealloc(struct ring *self)
{
    PyThreadState *state = PyEval_SaveThread();

    gpuring_close(self->handle);
    PyEval_RestoreThread(state);
    free_object(self);
}

PyObject *ring_wrap(struct gpuring *handle)
{
    struct ring *self = (struct ring *)PyType_GenericAlloc(ring_type, 0);

    if (!self) {
        gpuring_close(handle);
        return NULL;
    }
    self->handle = handle;
    self->pid = this_process;
    self->memory.struct_size = sizeof self->memory;

    int result = gpuring_get_memory(handle, &self->memory);
    if (result < 0) {
        none_or_error(result);
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* Opens a ring, or creates one if the settings are given. */
static PyObject *ring_new(PyTypeObject *Py_UNUSED(type), PyObject *args,
                          PyObject *Py_UNUSED(keywords))
{
    struct gpuring_options options = {.struct_size = sizeof options};
    struct gpuring *handle;
    const char *name;
    long long timeout;
    int sync_streams, for_gpu, host = 0, automatic = 0, replace = 0, inherit = 0, result;

    if (!PyArg_ParseTuple(args, "yLppz|O&O&O&O&ppzpp", &name, &timeout, &sync_streams, &for_gpu,
                          &options.gpu, to_u64, &options.slot_size, to_u32, &options.slots, to_u32,
                          &options.stages, to_u32, &options.metadata_size, &host, &automatic,
                          &options.unix_group, &replace, &inherit))
        return NULL;
    options.flags = (sync_streams ? GPURING_SYNC_STREAMS : 0) | (replace ? GPURING_REPLACE : 0) |
                    (automatic ? GPURING_AUTO_MEMORY : 0) | (inherit ? GPURING_INHERIT : 0) |
                    (for_gpu ? GPURING_FOR_GPU : 0) | GPURING_INTERRUPTIBLE;
    options.memory = host ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;

    if (PyTuple_Size(args) > 5) {
        options.timeout_ns = timeout;
        UNLOCKED(result, gpuring_create(name, &options, &handle));
    } else {
        UNLOCKED(result, gpuring_open(name, &options, timeout, &handle));
    }
    return result < 0 ? none_or_error(result) : ring_wrap(handle);
}

static PyObject *ring_remove_group(struct ring *self, PyObject *args)
{
    const char *group;

    if (!PyArg_ParseTuple(args, "s", &group))
        return NULL;
    return none_or_error(gpuring_remove_group(self->handle, group));
}

static PyObject *ring_sync(struct ring *self, PyObject *args)
{
    gpuring_stream stream;
    int result;

    if (!PyArg_ParseTuple(args, "O&", to_stream, &stream))
        return NULL;
    UNLOCKED(result, gpuring_stream_sync(self->handle, stream));
    return none_or_error(result);
}

static PyObject *ring_order(struct ring *self, PyObject *args)
{
    gpuring_stream first, then;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&", to_stream, &first, to_stream, &then))
        return NULL;
    UNLOCKED(result, gpuring_stream_order(self->handle, first, then));
    return none_or_error(result);
}

static PyObject *ring_copy(struct ring *self, PyObject *args)
{
    gpuring_stream stream = GPURING_NO_STREAM;
    void *target, *source;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&O&|O&", to_pointer, &target, to_pointer, &source, to_u64,
                          &size, to_stream, &stream))
        return NULL;
    UNLOCKED(result, gpuring_buffer_copy(self->handle, target, source, size, stream));
    return none_or_error(result);
}

static PyMethodDef ring_methods[] = {
    {"copy", (PyCFunction)ring_copy, METH_VARARGS, NULL},
    {"remove_group", (PyCFunction)ring_remove_group, METH_VARARGS, NULL},
    {"sync", (PyCFunction)ring_sync, METH_VARARGS, NULL},
    {"order", (PyCFunction)ring_order, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef ring_members[] = {
    {"kind", T_UINT, offsetof(struct ring, memory.kind), READONLY, NULL},
    {"gpu", T_INT, offsetof(struct ring, memory.gpu_ordinal), READONLY, NULL},
    {"pid", T_INT, offsetof(struct ring, pid), READONLY, NULL},
    {"slots", T_UINT, offsetof(struct ring, memory.slots), READONLY, NULL},
    {"slot_size", T_ULONGLONG, offsetof(struct ring, memory.slot_size), READONLY, NULL},
    {"metadata_size", T_UINT, offsetof(struct ring, memory.metadata_size), READONLY, NULL},
    {0},
};

PyType_Spec ring_spec = {
    .name = "gpuring._native.Ring",
    .basicsize = sizeof(struct ring),
    .slots = (PyType_Slot[]){{Py_tp_new, ring_new},
                             {Py_tp_dealloc, ring_dealloc},
                             {Py_tp_methods, ring_methods},
                             {Py_tp_members, ring_members},
                             {0}},
};

/* The ordinal of the GPU that rings are opened on, or -1 if it cannot hold any. */
static PyObject *usable_gpu(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};
    int result;

    UNLOCKED(result, gpuring_probe(NULL, &info));
    return PyLong_FromLong(result < 0 ? -1 : info.ordinal);
}

PyMethodDef ring_functions[] = {{"usable_gpu", usable_gpu, METH_NOARGS, NULL}, {0}};

struct buffer {
    PyObject base;
    struct ring *ring; /* NULL for host memory */
    void *data;
};

static void buffer_dealloc(struct buffer *self)
{
    if (self->ring) {
        PyThreadState *state = PyEval_SaveThread();

        gpuring_buffer_free(self->ring->handle, self->data);
        PyEval_RestoreThread(state);
        Py_DECREF(self->ring);
    } else {
        free(self->data);
    }
    free_object(self);
}

/* On the ring's GPU if a ring is given. Host memory is not pinned: pinning costs more than the
 * one copy gains, and would tie the buffer to the ring. */
static PyObject *buffer_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    enum { DLPACK_ALIGNMENT = 256 };
    PyObject *owner;
    uint64_t size;
    void *data;
    int result;

    if (!PyArg_ParseTuple(args, "O&O", to_u64, &size, &owner))
        return NULL;
    size += !size;

    struct ring *ring = Py_IS_TYPE(owner, ring_type) ? (struct ring *)owner : NULL;
    struct buffer *self = (struct buffer *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    if (ring)
        UNLOCKED(result, gpuring_buffer_new(ring->handle, GPURING_MEMORY_DEVICE, size, &data));
    else
        result = posix_memalign(&data, DLPACK_ALIGNMENT, size);
    if (result != 0) {
        Py_DECREF(self);
        return ring ? raise_error(result, gpuring_error()) : PyErr_NoMemory();
    }
    self->ring = (struct ring *)Py_XNewRef((PyObject *)ring);
    self->data = data;
    return (PyObject *)self;
}

static PyMemberDef buffer_members[] = {
    {"address", T_ULONG, offsetof(struct buffer, data), READONLY, NULL},
    {"ring", T_OBJECT, offsetof(struct buffer, ring), READONLY, NULL},
    {0},
};

PyType_Spec buffer_spec = {
    .name = "gpuring._native.Buffer",
    .basicsize = sizeof(struct buffer),
    .slots = (PyType_Slot[]){{Py_tp_new, buffer_new},
                             {Py_tp_dealloc, buffer_dealloc},
                             {Py_tp_members, buffer_members},
                             {0}},
};
