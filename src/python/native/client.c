/* Client, and Call, which is one of its calls. The library lets threads share a client, so they
 * take no turns here. */
#include "hold.h"
#include "wait.h"

struct call {
    PyObject base;
    struct member *client;
    uint64_t number;   /* 0 once it is abandoned */
    PyObject *outcome; /* a hold, or an errno and a message; NULL until it is received */
};

PyTypeObject *call_type;

/* Passes through the turn, so that asking for the descriptor can keep every thread out. */
static int enter(struct member *client, int64_t *timeout_ns)
{
    int result = wait_begin(client, TURN_IN_ORDER, timeout_ns);

    if (result == 0)
        wait_end(client);
    return result;
}

static PyObject *client_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    struct gpuring_options ring = {.struct_size = sizeof ring};
    struct gpuring_client_options options = {.struct_size = sizeof options, .ring = &ring};
    struct gpuring *handle = NULL;
    gpuring_stream stream;
    const char *name;
    PyObject *memory, *owner;
    int automatic, for_gpu, sync_streams, result;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "yOpzppO&O&zLO&O",
            KEYWORDS("name", "memory", "automatic", "gpu", "for_gpu", "sync_streams", "slots",
                     "metadata_size", "unix_group", "spin_ns", "stream", "stream_owner"),
            &name, &memory, &automatic, &ring.gpu, &for_gpu, &sync_streams, to_u32, &ring.slots,
            to_u32, &ring.metadata_size, &ring.unix_group, &options.spin_ns, to_pointer, &stream,
            &owner))
        return NULL;
    ring.flags = (automatic ? GPURING_AUTO_MEMORY : 0) | (for_gpu ? GPURING_FOR_GPU : 0) |
                 (sync_streams ? GPURING_SYNC_STREAMS : 0) | GPURING_INTERRUPTIBLE;
    ring.memory = choose("memory", memory, memory_kinds);

    struct member *self = PyErr_Occurred() ? NULL : member_new(type, NULL, stream, owner);
    if (!self)
        return NULL;
    self->writes = true;
    self->spins = true; /* a thread that waits behind another misses signals too */
    WITHOUT_GIL_ON(self, result = gpuring_client_new(name, &options, &self->client));
    if (result == 0)
        result = gpuring_client_ring(self->client, &handle);
    if (result < 0)
        return object_or_error(self, result);
    self->ring = (struct ring *)ring_wrap(handle);
    if (!self->ring) {
        Py_DECREF(self);
        return NULL;
    }
    self->stream_gpu = self->ring->memory.gpu_ordinal;
    self->stream = member_stream_in(self, self->ring);
    return (PyObject *)self;
}

/* Reserves a request of so many bytes, and adds its hold to a list. */
static PyObject *client_take(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_frame *frame;
    int64_t timeout_ns;
    uint64_t size;
    PyObject *holds;

    if (!PyArg_ParseTuple(args, "O&O&O!", to_u64, &size, to_timeout, &timeout_ns, &PyList_Type,
                          &holds))
        return NULL;
    int result = enter(self, &timeout_ns);
    if (result < 0)
        return wait_outcome(self, result);

    /* Another thread may close the client as soon as the call returns. */
    struct ring *ring = (struct ring *)Py_NewRef((PyObject *)self->ring);
    WITHOUT_GIL_ON(self, result = gpuring_client_reserve(self->client, size, timeout_ns, &frame));
    stop_if_exiting();
    if (result == 0)
        append_new(holds, hold_new(self, ring, frame));
    Py_DECREF(ring);
    return wait_outcome(self, result);
}

static int send_hold(struct member *self, struct hold *hold, uint64_t *number)
{
    struct gpuring_frame *frame = hold->frame;
    int result;

    hold->frame = NULL;
    WITHOUT_GIL_ON(self, result = gpuring_client_send(self->client, frame, hold->stream, number));
    if (result == -EINVAL) {
        hold->frame = frame;
        return result;
    }
    LIST_REMOVE(hold, link);
    hold->member->holds--;
    Py_CLEAR(hold->member);
    return result;
}

/* Gives the call. */
static PyObject *client_send(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    int64_t forever = GPURING_FOREVER;
    struct hold *hold;

    if (!PyArg_ParseTuple(args, "O!", hold_type, &hold))
        return NULL;
    struct call *call = (struct call *)PyType_GenericAlloc(call_type, 0);
    if (!call)
        return NULL;
    call->client = (struct member *)Py_NewRef((PyObject *)self);

    int result = enter(self, &forever);
    if (result == 0 && hold->users > 0)
        PyErr_SetString(PyExc_RuntimeError, "another thread is copying this frame");
    else if (result == 0 && hold_is_held(hold))
        result = send_hold(self, hold, &call->number);
    if (result == 0 && !PyErr_Occurred())
        return (PyObject *)call;
    wait_outcome(self, result);
    Py_DECREF(call);
    return NULL;
}

/* Quietens a descriptor that is readable for no call. */
static PyObject *client_look(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_frame *reply;
    int64_t timeout_ns = 0;
    uint64_t none = UINT64_MAX;
    int result = enter(self, &timeout_ns);

    if (result == 0)
        WITHOUT_GIL_ON(self, result = gpuring_client_receive(self->client, &none, 0, &reply));
    return wait_outcome(self, result == -ENOENT || result == -EBUSY ? 0 : result);
}

static PyObject *client_ring(struct member *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    return self->closed ? none_or_error(-ECANCELED) : Py_NewRef((PyObject *)self->ring);
}

static PyMethodDef client_methods[] = {
    {"take", (PyCFunction)client_take, METH_VARARGS, NULL},
    {"send", (PyCFunction)client_send, METH_VARARGS, NULL},
    {"look", (PyCFunction)client_look, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef client_properties[] = {{.name = "ring", .get = (getter)client_ring}, {0}};

PyType_Spec client_spec = TYPE("Client", struct member, 0, {Py_tp_new, client_new},
                               {Py_tp_methods, client_methods}, {Py_tp_getset, client_properties});

static int receive(struct call *self, int64_t timeout_ns)
{
    struct member *client = self->client;
    struct gpuring_frame *reply;
    int result = enter(client, &timeout_ns);
    uint64_t number = self->number;

    if (result < 0 || !number)
        return result;
    struct ring *ring = (struct ring *)Py_NewRef((PyObject *)client->ring);
    WITHOUT_GIL_ON(client,
                   result = gpuring_client_receive(client->client, &number, timeout_ns, &reply));
    stop_if_exiting();
    if (result == 0 && (self->outcome = hold_new(client, ring, reply)))
        ((struct hold *)self->outcome)->cancels = false;
    if (result == -EREMOTEIO || result == -EOWNERDEAD || result == -EPROTO)
        self->outcome = Py_BuildValue("iN", -result, make_text(gpuring_error()));
    Py_DECREF(ring);
    if (self->outcome)
        return 0;
    return result == -ENOENT ? -EINTR : result; /* another thread has just received it */
}

/* Adds the outcome to a list. */
static PyObject *call_take(struct call *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    int64_t timeout_ns;
    PyObject *outcomes;

    if (!PyArg_ParseTuple(args, "O&O!", to_timeout, &timeout_ns, &PyList_Type, &outcomes))
        return NULL;
    int result = self->outcome ? 0 : receive(self, timeout_ns);
    if (self->outcome)
        PyList_Append(outcomes, self->outcome);
    else if (!self->number && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "the call was cancelled");
    return wait_outcome(self->client, result);
}

/* Also lets go of the outcome. */
static PyObject *call_abandon(struct call *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct member *client = self->client;
    uint64_t number = self->number;

    self->number = 0;
    if (number && !self->outcome && !client->closed)
        WITHOUT_GIL_ON(client, gpuring_client_abandon(client->client, number));
    Py_CLEAR(self->outcome);
    return Py_NewRef(Py_None);
}

static void call_dealloc(struct call *self)
{
    Py_DECREF(call_abandon(self, NULL));
    Py_DECREF(self->client);
    free_object(self);
}

static PyMethodDef call_methods[] = {
    {"take", (PyCFunction)call_take, METH_VARARGS, NULL},
    {"abandon", (PyCFunction)call_abandon, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef call_members[] = {FIELD("number", T_ULONGLONG, call, number), {0}};

PyType_Spec call_spec =
    TYPE("Call", struct call, Py_TPFLAGS_DISALLOW_INSTANTIATION, {Py_tp_dealloc, call_dealloc},
         {Py_tp_methods, call_methods}, {Py_tp_members, call_members});
