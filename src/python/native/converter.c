/* Converter: turns held frames, or a set's next ones, into a Batch. */
#include "native.h"

static void converter_dealloc(struct converter *self)
{
    HOLD_MODULE_LOCK();
    batch_retry_parked(self);

    PyThreadState *state = PyEval_SaveThread();
    gpuring_converter_free(self->handle);
    PyEval_RestoreThread(state);
    Py_XDECREF(self->stream_owner);
    free_object(self);
}

/* Needs no GIL. An empty batch says which GPU the library chose. */
static int start(struct converter *self, const struct gpuring_converter_options *options)
{
    struct gpuring_batch *empty;
    int result = gpuring_converter_new(options, &self->handle);

    if (result == 0)
        result = gpuring_convert(self->handle, NULL, 0, NULL, GPURING_NO_STREAM, &empty);
    if (result != 0)
        return result;
    self->gpu = empty->gpu_ordinal;
    if (self->gpu < 0)
        self->stream = GPURING_NO_STREAM;
    return gpuring_batch_release(empty, GPURING_NO_STREAM);
}

static PyObject *converter_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    uint8_t fill[3];
    struct gpuring_converter_options options = {.struct_size = sizeof options, .fill = fill};
    float *mean = options.mean, *deviation = options.deviation;
    PyObject *stream_owner;
    gpuring_stream stream;
    int bgr, nhwc, antialias, keeps_frames, result;

    if (!PyArg_ParseTuple(args, "O&zO&Op(O&O&)O&O&pppf(fff)(fff)(bbb)", to_u32, &options.memory,
                          &options.gpu, to_stream, &stream, &stream_owner, &keeps_frames, to_u32,
                          &options.height, to_u32, &options.width, to_u32, &options.element, to_u32,
                          &options.fit, &bgr, &nhwc, &antialias, &options.scale, &mean[0], &mean[1],
                          &mean[2], &deviation[0], &deviation[1], &deviation[2], &fill[0], &fill[1],
                          &fill[2]))
        return NULL;
    options.flags = (bgr ? GPURING_CONVERT_BGR : 0) | (nhwc ? GPURING_CONVERT_NHWC : 0) |
                    (antialias ? GPURING_CONVERT_ANTIALIAS : 0) |
                    (keeps_frames ? GPURING_CONVERT_KEEP_FRAMES : 0);

    struct converter *self = (struct converter *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->pid = this_process;
    self->stream = stream;
    self->stream_owner = Py_NewRef(stream_owner);
    pthread_mutex_init(&self->lock, NULL);
    UNLOCKED(result, start(self, &options));
    if (result < 0) {
        none_or_error(result);
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* Reads a gpuring._target.Target, or None. Gives false with an exception. */
static bool begin(struct converter *self, PyObject *target, struct gpuring_convert_request *request)
{
    PyObject *views;

    *request = (struct gpuring_convert_request){.struct_size = sizeof *request};
    if (self->pid != this_process) {
        raise_error(-ECHILD, "a converter does not survive fork: make it again in the child");
        return false;
    }
    batch_retry_parked(self);
    return target == Py_None ||
           PyArg_ParseTuple(target, "O&O&O&O", to_pointer, &request->tensor, to_u32,
                            &request->tensor_rows, to_pointer, &request->fresh, &views);
}

/* With no promised stream, the work goes on the legacy default one. Any other may be using the
 * caller's tensor, or writing the frames, and must then come before it. These need no GIL. */
static int wait_for_other_streams(struct converter *self)
{
    if (self->stream != GPURING_ALL_STREAMS)
        return 0;
    return gpuring_converter_order(self->handle, GPURING_ALL_STREAMS, converter_stream(self));
}

static int convert(struct converter *self, struct gpuring_frame *const *frames, uint32_t count,
                   const struct gpuring_convert_request *request, struct gpuring_batch **batch)
{
    pthread_mutex_lock(&self->lock);
    int result =
        gpuring_convert(self->handle, frames, count, request, converter_stream(self), batch);
    pthread_mutex_unlock(&self->lock);
    return result;
}

/* Nobody asks for the caller's tensor, and so names a stream, before they use it. */
static int hold_back_other_streams(struct converter *self, struct gpuring_batch *batch)
{
    if (self->stream != GPURING_ALL_STREAMS)
        return 0;

    int result = gpuring_converter_order(self->handle, converter_stream(self), GPURING_ALL_STREAMS);
    if (result < 0)
        gpuring_batch_release(batch, GPURING_NO_STREAM);
    return result;
}

static int take(struct converter *self, struct set *set, struct taking *taking,
                struct gpuring_convert_request *request, struct gpuring_batch **batch)
{
    int result = set_acquire(set, taking);

    if (result < 0)
        return result;
    request->indexes = request->tensor ? taking->indexes : NULL;
    int refused = request->tensor ? wait_for_other_streams(self) : 0;
    result = refused ? refused : convert(self, taking->frames, taking->count, request, batch);
    if (refused || result == -EINVAL)
        gpuring_release_many(taking->frames, taking->count, GPURING_NO_STREAM);
    return result == 0 && request->tensor ? hold_back_other_streams(self, *batch) : result;
}

static int convert_held(struct converter *self, struct gpuring_frame *const *frames, uint32_t count,
                        const struct gpuring_convert_request *request, bool has_writer,
                        struct gpuring_batch **batch)
{
    int result = request->tensor || has_writer ? wait_for_other_streams(self) : 0;

    if (result == 0)
        result = convert(self, frames, count, request, batch);
    return result == 0 && request->tensor ? hold_back_other_streams(self, *batch) : result;
}

static PyObject *names_of(const struct set *set, const struct taking *taking)
{
    PyObject *names = PyTuple_New(taking->count);

    for (uint32_t i = 0; names && i < taking->count; i++)
        PyTuple_SetItem(names, i, Py_NewRef(PyList_GetItem(set->names, taking->indexes[i])));
    return names;
}

/* Acquires, converts and releases, and adds the batch to a list, as Set.take() does. */
static PyObject *converter_take(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_convert_request request;
    struct gpuring_batch *handle = NULL;
    struct taking taking;
    struct set *set;
    PyObject *target, *wanted, *results;
    int result;

    if (!PyArg_ParseTuple(args, "O!OO!LO!", set_type, &set, &target, &PyTuple_Type, &wanted,
                          &taking.timeout, &PyList_Type, &results) ||
        !begin(self, target, &request) || !set_begin_taking(set, wanted, &taking))
        return NULL;
    UNLOCKED_ON(&set->member, result, take(self, set, &taking, &request, &handle));

    PyObject *names = set_end_taking(set, &taking, result) ? names_of(set, &taking) : NULL;
    PyObject *batch = result < 0 ? NULL : batch_new(self, handle, names, target);
    result = batch ? PyList_Append(results, batch) : -1;
    Py_XDECREF(batch);
    Py_XDECREF(names);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

/* Reads (hold, crop) pairs. Gives their number, or -1 with an exception. */
static int read_sources(PyObject *sources, struct hold **holds, struct gpuring_frame **frames,
                        struct gpuring_rectangle *crops)
{
    Py_ssize_t count = PyTuple_Size(sources);

    if (count > GPURING_BATCH_MAX_ROWS) {
        PyErr_Format(PyExc_ValueError, "a batch has at most %d frames, not %zd",
                     GPURING_BATCH_MAX_ROWS, count);
        return -1;
    }
    for (int i = 0; i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(sources, i), "O!(iiii)", hold_type, &holds[i],
                              &crops[i].x, &crops[i].y, &crops[i].width, &crops[i].height))
            return -1;
    for (int i = 0; i < count; i++) {
        if (!hold_is_held(holds[i]))
            return -1;
        frames[i] = holds[i]->frame;
    }
    return count;
}

/* For a converter that keeps frames. */
static PyObject *converter_convert(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct hold *holds[GPURING_BATCH_MAX_ROWS];
    struct gpuring_frame *frames[GPURING_BATCH_MAX_ROWS];
    struct gpuring_rectangle crops[GPURING_BATCH_MAX_ROWS];
    struct gpuring_convert_request request;
    struct gpuring_batch *handle = NULL;
    PyObject *sources, *names, *target;
    bool has_writer = false;
    int result;

    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &sources, &names, &target) ||
        !begin(self, target, &request))
        return NULL;

    int count = read_sources(sources, holds, frames, crops);
    if (count < 0)
        return NULL;
    request.crops = crops;
    for (int i = 0; i < count; i++) {
        holds[i]->users++;
        has_writer |= holds[i]->member->writes;
    }
    UNLOCKED(result, convert_held(self, frames, count, &request, has_writer, &handle));
    for (int i = 0; i < count; i++)
        holds[i]->users--;
    return result < 0 ? none_or_error(result) : batch_new(self, handle, names, target);
}

static PyObject *converter_work_stream(struct converter *self, void *Py_UNUSED(closure))
{
    return PyLong_FromLong((intptr_t)converter_stream(self));
}

static PyMethodDef methods[] = {
    {"convert", (PyCFunction)converter_convert, METH_VARARGS, NULL},
    {"take", (PyCFunction)converter_take, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {{.name = "stream", .get = (getter)converter_work_stream}, {0}};

static PyMemberDef members[] = {
    {"gpu", T_INT, offsetof(struct converter, gpu), READONLY, NULL},
    {0},
};

PyType_Spec converter_spec = {
    .name = "gpuring._native.Converter",
    .basicsize = sizeof(struct converter),
    .slots = (PyType_Slot[]){{Py_tp_new, converter_new},
                             {Py_tp_dealloc, converter_dealloc},
                             {Py_tp_methods, methods},
                             {Py_tp_getset, properties},
                             {Py_tp_members, members},
                             {0}},
};
