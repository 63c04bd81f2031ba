/* Set: many rings. Waiting is a poll() that any signal ends, and that any number of threads share.
 */
#include "native.h"

#include <poll.h>

static bool is_open(const struct set *self)
{
    if (self->closed || self->member.freed)
        raise_error(-ECANCELED, "");
    else if (self->member.pid != this_process)
        raise_error(-ECHILD, "a set does not survive fork: watch the rings again in the child");
    else
        return true;
    return false;
}

static PyObject *set_close(struct set *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    hold_retry_parked(&self->member);
    if (!self->closed) {
        self->closed = true;
        member_leave(&self->member);
    }
    return Py_NewRef(Py_None);
}

static void set_dealloc(struct set *self)
{
    HOLD_MODULE_LOCK();
    Py_DECREF(set_close(self, NULL));
    LIST_REMOVE(&self->member, link);
    Py_XDECREF(self->member.stream_owner);
    Py_XDECREF(self->names);
    free_object(self);
}

/* Gives 0, or -1 with an exception. */
static int start(struct member *member, PyObject *patterns,
                 const struct gpuring_set_options *options)
{
    Py_ssize_t count = PyTuple_Size(patterns);
    const char *names[GPURING_SET_MAX_RINGS + 1]; /* the library refuses the one too many */
    int result;

    count = count > GPURING_SET_MAX_RINGS ? GPURING_SET_MAX_RINGS + 1 : count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(patterns, i), "y", &names[i]))
            return -1;
    UNLOCKED_ON(member, result, gpuring_set_new(names, count, options, &member->set));
    exit_stop_other_thread();
    if (result == 0)
        result = member->fd = gpuring_set_fd(member->set);
    if (result < 0)
        none_or_error(result);
    return result < 0 ? -1 : 0;
}

static PyObject *set_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    HOLD_MODULE_LOCK();
    struct gpuring_set_options options = {.struct_size = sizeof options};
    PyObject *patterns, *stream_owner;
    gpuring_stream stream;
    int lossless, for_gpu, sync_streams, gpu;

    if (!PyArg_ParseTuple(args, "O!pppO&LO&iO", &PyTuple_Type, &patterns, &lossless, &for_gpu,
                          &sync_streams, to_u32, &options.max_holds, &options.linger_ns, to_stream,
                          &stream, &gpu, &stream_owner))
        return NULL;
    options.flags = lossless ? GPURING_SET_LOSSLESS : 0;
    options.ring_flags =
        (for_gpu ? GPURING_FOR_GPU : 0) | (sync_streams ? GPURING_SYNC_STREAMS : 0);

    struct set *self = (struct set *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->member.pid = this_process;
    self->member.promised = stream;
    self->member.promised_gpu = gpu;
    self->member.stream_owner = Py_NewRef(stream_owner);
    pthread_mutex_init(&self->lock, NULL);
    exit_track(&self->member);
    self->names = PyList_New(0);
    if (!self->names || start(&self->member, patterns, &options) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static int read_info(struct set *self, uint32_t index, struct gpuring_set_info *info)
{
    info->struct_size = sizeof *info;
    return gpuring_set_describe(self->member.set, index, info);
}

/* Gives false with an exception. */
static bool learn_names(struct set *self, uint32_t count)
{
    struct gpuring_set_info info;

    for (uint32_t index = PyList_Size(self->names); index < count; index++) {
        int result = self->member.freed ? -ECANCELED : read_info(self, index, &info);
        PyObject *name = result < 0 ? none_or_error(result) : PyUnicode_DecodeFSDefault(info.name);

        result = name ? PyList_Append(self->names, name) : -1;
        Py_XDECREF(name);
        if (result < 0)
            return false;
    }
    return true;
}

bool set_begin_taking(struct set *set, PyObject *request, struct taking *taking)
{
    struct gpuring_set_request *fields = &taking->request;

    exit_stop_other_thread();
    hold_retry_parked(&set->member);
    *fields = (struct gpuring_set_request){.struct_size = sizeof *fields};
    if (!PyArg_ParseTuple(request, "O&LLO&LO&", to_u32, &taking->max_frames, &fields->fill_ns,
                          &fields->max_age_ns, to_u32, &fields->match, &fields->within_ns, to_u32,
                          &fields->min_frames))
        return false;
    if (taking->max_frames == 0 || taking->max_frames > GPURING_SET_MAX_RINGS)
        taking->max_frames = GPURING_SET_MAX_RINGS;
    return PyErr_CheckSignals() == 0 && is_open(set);
}

static int acquire(struct set *set, struct taking *taking, long long timeout)
{
    pthread_mutex_lock(&set->lock);
    int result = gpuring_set_acquire(set->member.set, &taking->request, timeout, taking->frames,
                                     taking->indexes, taking->max_frames);
    pthread_mutex_unlock(&set->lock);
    taking->count = result < 0 ? 0 : result;
    return result;
}

/* It may time out early. Only a timeout of 1 reaches the library, and cuts a batch's delay short.
 */
int set_acquire(struct set *set, struct taking *taking)
{
    struct pollfd readable = {.fd = set->member.fd, .events = POLLIN};
    struct timespec timeout = {taking->timeout / SECOND, taking->timeout % SECOND};
    int result = acquire(set, taking, taking->timeout == 1);

    if (result == -ETIMEDOUT && taking->timeout > 1 && ppoll(&readable, 1, &timeout, NULL) > 0)
        result = acquire(set, taking, 0);
    return result;
}

bool set_end_taking(struct set *set, const struct taking *taking, int result)
{
    exit_stop_other_thread();
    if (result < 0) {
        none_or_error(result);
        return false;
    }
    set->member.taken++;
    return learn_names(set, taking->indexes[taking->count - 1] + 1);
}

/* Takes over the frame. Gives false with an exception. */
static bool add_hold(struct set *self, PyObject *holds, struct gpuring_frame *frame, uint32_t index)
{
    struct gpuring *handle;
    int result = gpuring_frame_ring(frame, &handle);
    PyObject *ring = result < 0 ? none_or_error(result) : ring_wrap(handle);

    if (!ring) {
        gpuring_release(frame, GPURING_NO_STREAM);
        return false;
    }
    PyObject *hold = hold_new(&self->member, (struct ring *)ring, frame);
    result = hold ? PyDict_SetItem(holds, PyList_GetItem(self->names, index), hold) : -1;
    Py_XDECREF(hold);
    Py_DECREF(ring);
    return result == 0;
}

/* Adds a dict of holds to a list, where a KeyboardInterrupt does not lose it. */
static PyObject *set_take(struct set *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct taking taking;
    PyObject *request, *results;
    int result;

    if (!PyArg_ParseTuple(args, "O!LO!", &PyTuple_Type, &request, &taking.timeout, &PyList_Type,
                          &results) ||
        !set_begin_taking(self, request, &taking))
        return NULL;
    UNLOCKED_ON(&self->member, result, set_acquire(self, &taking));

    PyObject *holds = set_end_taking(self, &taking, result) ? PyDict_New() : NULL;
    bool ok = holds;
    for (uint32_t i = 0; i < taking.count; i++) {
        if (ok)
            ok = add_hold(self, holds, taking.frames[i], taking.indexes[i]);
        else
            gpuring_release(taking.frames[i], GPURING_NO_STREAM);
    }
    ok = ok && PyList_Append(results, holds) == 0;
    Py_XDECREF(holds);
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Gives None past the last ring. */
static PyObject *set_describe(struct set *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_set_info info;
    uint32_t index;

    if (!PyArg_ParseTuple(args, "O&", to_u32, &index) || !is_open(self))
        return NULL;

    int result = read_info(self, index, &info);
    if (result < 0)
        return none_or_error(result == -ENOENT ? 0 : result);
    return Py_BuildValue("NILKKKN", PyUnicode_DecodeFSDefault(info.name), info.state,
                         info.last_frame_ns, info.received, info.skipped, info.lost,
                         make_text(info.reason));
}

static PyObject *set_fileno(struct set *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    return is_open(self) ? PyLong_FromLong(self->member.fd) : NULL;
}

static PyMethodDef methods[] = {
    {"close", (PyCFunction)set_close, METH_NOARGS, NULL},
    {"describe", (PyCFunction)set_describe, METH_VARARGS, NULL},
    {"fileno", (PyCFunction)set_fileno, METH_NOARGS, NULL},
    {"take", (PyCFunction)set_take, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"closed", T_BOOL, offsetof(struct set, closed), READONLY, NULL},
    {"holds", T_INT, offsetof(struct set, member.holds), READONLY, NULL},
    {"taken", T_ULONG, offsetof(struct set, member.taken), READONLY, NULL},
    {0},
};

PyType_Spec set_spec = {
    .name = "gpuring._native.Set",
    .basicsize = sizeof(struct set),
    .slots = (PyType_Slot[]){{Py_tp_new, set_new},
                             {Py_tp_dealloc, set_dealloc},
                             {Py_tp_methods, methods},
                             {Py_tp_members, members},
                             {0}},
};
