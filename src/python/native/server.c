/* Server, and the functions that answer the hold of a request. */
#include "desc.h"
#include "hold.h"
#include "wait.h"

enum { MOST_REQUESTS = 4096 };

static PyObject *server_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    struct gpuring_server_options options = {.struct_size = sizeof options};
    gpuring_stream stream;
    const char *name;
    PyObject *owner;
    int for_gpu, sync_streams, gpu, result;

    if (!PyArg_ParseTupleAndKeywords(args, keywords, "yppLO&iO",
                                     KEYWORDS("name", "for_gpu", "sync_streams", "spin_ns",
                                              "stream", "stream_gpu", "stream_owner"),
                                     &name, &for_gpu, &sync_streams, &options.spin_ns, to_pointer,
                                     &stream, &gpu, &owner))
        return NULL;
    options.ring_flags = (for_gpu ? GPURING_FOR_GPU : 0) |
                         (sync_streams ? GPURING_SYNC_STREAMS : 0) | GPURING_INTERRUPTIBLE;

    struct member *self = member_new(type, NULL, stream, owner);
    if (!self)
        return NULL;
    self->stream_gpu = gpu;
    self->writes = true;
    self->spins = options.spin_ns != 0 && options.spin_ns != GPURING_NO_SPIN;
    WITHOUT_GIL_ON(self, result = gpuring_server_new(name, &options, &self->server));
    return object_or_error(self, result);
}

/* Adds a list of holds to a list, where a KeyboardInterrupt does not lose it. */
static PyObject *server_take(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_frame *frames[MOST_REQUESTS];
    int64_t fill_ns, timeout_ns;
    uint32_t most;
    PyObject *results;

    if (!PyArg_ParseTuple(args, "(O&L)O&O!", to_u32, &most, &fill_ns, to_timeout, &timeout_ns,
                          &PyList_Type, &results))
        return NULL;
    if (most > MOST_REQUESTS)
        return PyErr_Format(PyExc_ValueError, "max_size is %u, and the limit is %d", most,
                            MOST_REQUESTS);

    int result = wait_begin(self, TURN_IN_ORDER, &timeout_ns);
    if (result != 0)
        return wait_outcome(self, result);
    WITHOUT_GIL_ON(self,
                   result = gpuring_server_take(self->server, fill_ns, timeout_ns, frames, most);
                   wait_end(self));
    stop_if_exiting();
    if (result < 0)
        return wait_outcome(self, result);

    PyObject *holds = PyList_New(0);
    for (int i = 0; i < result; i++) {
        if (!holds)
            gpuring_cancel(frames[i], GPURING_NO_STREAM);
        else if (!append_new(holds, hold_in_its_ring(self, frames[i])))
            Py_CLEAR(holds);
    }
    return append_new(results, holds) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {{"take", (PyCFunction)server_take, METH_VARARGS, NULL}, {0}};

PyType_Spec server_spec =
    TYPE("Server", struct member, 0, {Py_tp_new, server_new}, {Py_tp_methods, methods});

/* Keeps the GIL even while the ring grows, since threads may share a frame. */
static bool add(struct hold *hold, const char *name, PyObject *packed, uint64_t size,
                struct gpuring_part *part)
{
    struct gpuring_desc desc;

    if (!hold_is_held(hold) || (packed != Py_None && !to_desc(packed, &desc)))
        return false;
    int result = gpuring_reply_add(hold->frame, name, packed == Py_None ? NULL : &desc, size, part);
    if (result < 0) /* what does not fit is a ValueError */
        raise_error(result == -ENOSPC ? -EINVAL : result, gpuring_error());
    return result == 0;
}

/* The description is None for plain bytes. Gives the part's fields. */
static PyObject *reply_add(PyObject *Py_UNUSED(module), PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    struct hold *hold;
    const char *name;
    PyObject *packed;
    uint64_t size;

    if (!PyArg_ParseTuple(args, "O!zOO&", hold_type, &hold, &name, &packed, to_u64, &size) ||
        !add(hold, name, packed, size, &part))
        return NULL;
    return desc_part(hold->frame, &part);
}

/* The same, and copies an array there. */
static PyObject *reply_copy(PyObject *Py_UNUSED(module), PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    gpuring_stream stream;
    struct hold *hold;
    const char *name;
    PyObject *packed;
    uint64_t size;
    void *source;
    int result;

    if (!PyArg_ParseTuple(args, "O!zOO&O&O&", hold_type, &hold, &name, &packed, to_u64, &size,
                          to_pointer, &source, to_pointer, &stream) ||
        !add(hold, name, packed, size, &part))
        return NULL;
    hold->users++;
    WITHOUT_GIL_ON(hold->member, result = gpuring_buffer_copy(hold->ring->handle, part.data, source,
                                                              part.used, stream));
    hold->users--;
    return none_or_error(result);
}

/* Sends the reply, or a failure if there is a message. The hold stays, for the request's views. */
static PyObject *reply_send(PyObject *Py_UNUSED(module), PyObject *args)
{
    HOLD_MODULE_LOCK();
    const char *message = NULL;
    gpuring_stream stream;
    struct hold *hold;

    if (!PyArg_ParseTuple(args, "O!O&|y", hold_type, &hold, to_pointer, &stream, &message) ||
        !hold_is_held(hold))
        return NULL;
    if (hold->users > 0)
        return PyErr_Format(PyExc_RuntimeError, "another thread is copying this frame");
    if (!hold->cancels)
        return PyErr_Format(PyExc_ValueError, "the request has been answered");

    int result = message ? gpuring_reply_fail(hold->frame, message) : 0;
    hold->cancels = false;
    hold->users++;
    if (result == 0)
        WITHOUT_GIL_ON(hold->member, result = gpuring_pass_on(hold->frame, stream));
    hold->users--;
    hold->cancels = result == -EINVAL;
    return none_or_error(result);
}

PyMethodDef server_functions[] = {
    {"reply_add", reply_add, METH_VARARGS, NULL},
    {"reply_copy", reply_copy, METH_VARARGS, NULL},
    {"reply_send", reply_send, METH_VARARGS, NULL},
    {0},
};
