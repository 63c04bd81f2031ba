#include "set.h"

#include "hold.h"

PyTypeObject *set_type;

static const struct choice matches[] = {
    {"source", GPURING_MATCH_SOURCE_TIME}, {"capture", GPURING_MATCH_CAPTURE_TIME}, {0}};
static const struct choice states[] = {
    {"waiting", GPURING_SET_WAITING}, {"running", GPURING_SET_RUNNING},
    {"ended", GPURING_SET_ENDED},     {"crashed", GPURING_SET_CRASHED},
    {"failed", GPURING_SET_FAILED},   {0}};

static PyObject *set_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    struct gpuring_set_options options = {.struct_size = sizeof options};
    const char *names[GPURING_SET_MAX_RINGS + 1]; /* the library refuses the one too many */
    struct gpuring_consumer_options reader = {.struct_size = sizeof reader};
    PyObject *patterns, *owner, *role = NULL;
    gpuring_stream stream;
    int lossless, forever, durable = 0, for_gpu, sync_streams, gpu, count, result;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O!pppO&LO&iOpz|$OzO&p",
            KEYWORDS("names", "lossless", "for_gpu", "sync_streams", "max_holds", "linger_ns",
                     "stream", "stream_gpu", "stream_owner", "forever", "label", "role", "group",
                     "stage", "durable"),
            &PyTuple_Type, &patterns, &lossless, &for_gpu, &sync_streams, to_u32,
            &options.max_holds, &options.linger_ns, to_pointer, &stream, &gpu, &owner, &forever,
            &options.label, &role, &reader.group, to_u32, &reader.stage, &durable))
        return NULL;
    for (count = 0; count < PyTuple_Size(patterns) && count <= GPURING_SET_MAX_RINGS; count++)
        if (!PyArg_Parse(PyTuple_GetItem(patterns, count), "y", &names[count]))
            return NULL;
    options.flags = GPURING_SET_WARN | (lossless ? GPURING_SET_LOSSLESS : 0) |
                    (forever ? GPURING_SET_FOREVER : 0);
    if (role) {
        reader.role = choose("role", role, member_roles);
        reader.flags = durable ? GPURING_DURABLE : 0;
        reader.max_holds = options.max_holds;
        options.max_holds = 0;
        options.reader = &reader;
    }
    options.ring_flags = (for_gpu ? GPURING_FOR_GPU : 0) |
                         (sync_streams ? GPURING_SYNC_STREAMS : 0) | GPURING_INTERRUPTIBLE;

    struct member *self = PyErr_Occurred() ? NULL : member_new(type, NULL, stream, owner);
    if (!self)
        return NULL;
    self->stream_gpu = gpu;
    self->writes = reader.role == GPURING_STAGE;
    self->is_worker = reader.role == GPURING_WORKER;
    WITHOUT_GIL_ON(self, result = gpuring_set_new(names, count, &options, &self->set));
    return object_or_error(self, result);
}

static PyObject *pack_request(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    struct set_request request = {.fields = {.struct_size = sizeof request.fields}};
    struct gpuring_set_request *fields = &request.fields;
    PyObject *by;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O&LLOO&L",
            KEYWORDS("max_frames", "fill_ns", "max_age_ns", "by", "min_frames", "within_ns"),
            to_u32, &request.max_frames, &fields->fill_ns, &fields->max_age_ns, &by, to_u32,
            &fields->min_frames, &fields->within_ns))
        return NULL;
    fields->match = by == Py_None ? GPURING_MATCH_NONE : choose("by", by, matches);
    if (request.max_frames == 0 || request.max_frames > GPURING_SET_MAX_RINGS)
        request.max_frames = GPURING_SET_MAX_RINGS;
    return PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize((char *)&request, sizeof request);
}

PyMethodDef set_functions[] = {{"pack_request", WITH_KEYWORDS(pack_request), NULL}, {0}};

int to_set_request(PyObject *object, void *target)
{
    return copy_packed(object, target, sizeof(struct set_request));
}

int set_acquire(struct member *set, struct taking *taking)
{
    int result = gpuring_set_acquire(set->set, &taking->request.fields, taking->timeout_ns,
                                     taking->frames, taking->indexes, taking->request.max_frames);

    wait_end(set);
    return result;
}

/* Takes over the frame. Gives false with an exception. */
static bool add_hold(struct member *self, PyObject *holds, struct gpuring_frame *frame,
                     gpuring_stream used_on)
{
    PyObject *hold = hold_in_its_ring(self, frame);
    PyObject *name = hold ? PyUnicode_DecodeFSDefault(gpuring_frame_ring_name(frame)) : NULL;
    int result = name ? PyDict_SetItem(holds, name, hold) : -1;

    if (hold && used_on != GPURING_NO_STREAM)
        hold_note_use((struct hold *)hold, used_on);
    Py_XDECREF(name);
    Py_XDECREF(hold);
    return result == 0;
}

PyObject *set_holds(struct member *set, struct gpuring_frame *const *frames, int count,
                    gpuring_stream used_on)
{
    PyObject *holds = PyDict_New();

    for (int i = 0; i < count; i++) {
        if (!holds)
            hold_give_up(set, frames[i], GPURING_NO_STREAM);
        else if (!add_hold(set, holds, frames[i], used_on))
            Py_CLEAR(holds);
    }
    return holds;
}

/* Adds a dict of holds to a list, where a KeyboardInterrupt does not lose it. */
static PyObject *set_take(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct taking taking;
    PyObject *results;

    if (!PyArg_ParseTuple(args, "O&O&O!", to_set_request, &taking.request, to_timeout,
                          &taking.timeout_ns, &PyList_Type, &results))
        return NULL;

    int result = wait_begin(self, TURN_IN_ORDER, &taking.timeout_ns);
    if (result == 0)
        WITHOUT_GIL_ON(self, result = set_acquire(self, &taking));
    stop_if_exiting();
    if (result < 0)
        return wait_outcome(self, result);

    PyObject *holds = set_holds(self, taking.frames, result, GPURING_NO_STREAM);
    return append_new(results, holds) ? Py_NewRef(Py_None) : NULL;
}

/* Gives a name and the fields of a gpuring.RingState, or None past the last ring. */
static PyObject *set_describe(struct member *self, PyObject *number)
{
    HOLD_MODULE_LOCK();
    struct gpuring_set_info info = {.struct_size = sizeof info};
    uint32_t index;

    if (!to_u32(number, &index))
        return NULL;

    int result = self->closed ? -ECANCELED : gpuring_set_describe(self->set, index, &info);
    if (result < 0)
        return none_or_error(result == -ENOENT ? 0 : result);
    const char *state =
        info.source_state == GPURING_SOURCE_RETRYING ? "retrying" : name_of(info.state, states);
    return Py_BuildValue("NzNKKKNK", PyUnicode_DecodeFSDefault(info.name), state,
                         make_time(info.last_frame_ns), info.received, info.skipped, info.lost,
                         make_text(info.reason), info.dropped);
}

static PyMethodDef methods[] = {
    {"describe", (PyCFunction)set_describe, METH_O, NULL},
    {"take", (PyCFunction)set_take, METH_VARARGS, NULL},
    {0},
};

PyType_Spec set_spec =
    TYPE("Set", struct member, 0, {Py_tp_new, set_new}, {Py_tp_methods, methods});
