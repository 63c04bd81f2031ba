#include "ring.h"

PyTypeObject *ring_type;
const struct choice memory_kinds[] = {
    {"device", GPURING_MEMORY_DEVICE}, {"host", GPURING_MEMORY_HOST}, {0}};

static void ring_dealloc(struct ring *self)
{
    WITHOUT_GIL(gpuring_close(self->handle));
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

    int result = gpuring_describe_memory(handle, &self->memory);
    self->on_host = self->memory.kind == GPURING_MEMORY_HOST;
    return object_or_error(self, result);
}

/* Opens a ring, or creates one if memory is given. */
static PyObject *ring_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
    struct gpuring_options options = {.struct_size = sizeof options};
    struct gpuring *handle;
    const char *name;
    PyObject *memory = NULL;
    int sync_streams = 0, for_gpu = 0, automatic = 0, replace = 0, inherit = 0, grow = 0, result;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "yO&|$ppzOpO&O&O&O&zpppO&O&",
            KEYWORDS("name", "timeout", "sync_streams", "for_gpu", "gpu", "memory", "automatic",
                     "slot_size", "slots", "stages", "metadata_size", "unix_group", "replace",
                     "inherit", "grow", "max_slot_size", "interrupt"),
            &name, to_timeout, &options.timeout_ns, &sync_streams, &for_gpu, &options.gpu, &memory,
            &automatic, to_u64, &options.slot_size, to_u32, &options.slots, to_u32, &options.stages,
            to_u32, &options.metadata_size, &options.unix_group, &replace, &inherit, &grow, to_u64,
            &options.max_slot_size, to_pointer, &options.interrupt))
        return NULL;
    options.flags = (sync_streams ? GPURING_SYNC_STREAMS : 0) | (replace ? GPURING_REPLACE : 0) |
                    (automatic ? GPURING_AUTO_MEMORY : 0) | (inherit ? GPURING_INHERIT : 0) |
                    (for_gpu ? GPURING_FOR_GPU : 0) | (grow ? GPURING_GROW : 0) |
                    GPURING_INTERRUPTIBLE;
    options.memory = choose("memory", memory, memory_kinds);
    if (PyErr_Occurred())
        return NULL;
    WITHOUT_GIL(result = memory ? gpuring_create(name, &options, &handle)
                                : gpuring_open(name, &options, options.timeout_ns, &handle));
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

    if (!PyArg_ParseTuple(args, "O&", to_pointer, &stream))
        return NULL;
    WITHOUT_GIL(result = gpuring_stream_sync(self->handle, stream));
    return none_or_error(result);
}

static PyObject *ring_order(struct ring *self, PyObject *args)
{
    gpuring_stream first, then;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&", to_pointer, &first, to_pointer, &then))
        return NULL;
    WITHOUT_GIL(result = gpuring_stream_order(self->handle, first, then));
    return none_or_error(result);
}

static PyObject *ring_copy(struct ring *self, PyObject *args)
{
    void *target, *source;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&O&", to_pointer, &target, to_pointer, &source, to_u64, &size))
        return NULL;
    WITHOUT_GIL(result =
                    gpuring_buffer_copy(self->handle, target, source, size, GPURING_NO_STREAM));
    return none_or_error(result);
}

static PyObject *ring_slot_size(struct ring *self, void *Py_UNUSED(closure))
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    int result = gpuring_describe_memory(self->handle, &memory);

    return result < 0 ? none_or_error(result) : PyLong_FromUnsignedLong(memory.slot_size);
}

static PyGetSetDef ring_properties[] = {{.name = "slot_size", .get = (getter)ring_slot_size}, {0}};

static PyMethodDef ring_methods[] = {
    {"copy", (PyCFunction)ring_copy, METH_VARARGS, NULL},
    {"remove_group", (PyCFunction)ring_remove_group, METH_VARARGS, NULL},
    {"sync", (PyCFunction)ring_sync, METH_VARARGS, NULL},
    {"order", (PyCFunction)ring_order, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef ring_members[] = {
    FIELD("gpu", T_INT, ring, memory.gpu_ordinal),
    FIELD("on_host", T_BOOL, ring, on_host),
    FIELD("pid", T_INT, ring, pid),
    FIELD("slots", T_UINT, ring, memory.slots),
    FIELD("grows", T_UINT, ring, memory.grows),
    FIELD("max_slot_size", T_ULONGLONG, ring, memory.max_slot_size),
    FIELD("metadata_size", T_UINT, ring, memory.metadata_size),
    {0},
};

PyType_Spec ring_spec = TYPE("Ring", struct ring, 0, {Py_tp_new, ring_new},
                             {Py_tp_dealloc, ring_dealloc}, {Py_tp_methods, ring_methods},
                             {Py_tp_members, ring_members}, {Py_tp_getset, ring_properties});

/* The ordinal of the GPU that rings are opened on, or -1 if it cannot hold any. */
static PyObject *usable_gpu(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};
    int result;

    WITHOUT_GIL(result = gpuring_probe(NULL, &info));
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
        WITHOUT_GIL(gpuring_buffer_free(self->ring->handle, self->data));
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
    int result;

    if (!PyArg_ParseTuple(args, "O&O", to_u64, &size, &owner))
        return NULL;
    size += !size;

    struct buffer *self = (struct buffer *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    if (!Py_IS_TYPE(owner, ring_type)) {
        if (posix_memalign(&self->data, DLPACK_ALIGNMENT, size) == 0)
            return (PyObject *)self;
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    self->ring = (struct ring *)Py_NewRef(owner);
    WITHOUT_GIL(
        result = gpuring_buffer_new(self->ring->handle, GPURING_MEMORY_DEVICE, size, &self->data));
    return object_or_error(self, result);
}

static PyMemberDef buffer_members[] = {
    FIELD("address", T_ULONG, buffer, data),
    FIELD("ring", T_OBJECT, buffer, ring),
    {0},
};

PyType_Spec buffer_spec = TYPE("Buffer", struct buffer, 0, {Py_tp_new, buffer_new},
                               {Py_tp_dealloc, buffer_dealloc}, {Py_tp_members, buffer_members});
