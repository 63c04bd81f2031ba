/* Listing rings, and looking at one without CUDA. */
#include "member.h"

/* The library calls this without the GIL. */
static int add_name(const char *name, void *names)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool ok = append_new(names, PyUnicode_DecodeFSDefault(name));

    PyGILState_Release(state);
    return !ok;
}

static PyObject *list_rings(PyObject *Py_UNUSED(module), PyObject *names)
{
    int result;

    WITHOUT_GIL(result = gpuring_list(add_name, names));
    return result > 0 ? NULL : none_or_error(result);
}

static PyObject *label_process(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *label;

    if (!PyArg_ParseTuple(args, "y", &label))
        return NULL;
    gpuring_label_process(label);
    Py_RETURN_NONE;
}

/* The fields of a gpuring.Histogram. */
static PyObject *make_histogram(const struct gpuring_histogram *histogram)
{
    PyObject *buckets = PyList_New(0);

    for (uint32_t i = 0; buckets && i < GPURING_HISTOGRAM_BUCKETS; i++) {
        if (histogram->buckets[i] &&
            !append_new(buckets, Py_BuildValue("LK", gpuring_bucket_end(i), histogram->buckets[i])))
            Py_CLEAR(buckets);
    }
    return Py_BuildValue("KKN", histogram->sum_ns, histogram->max_ns,
                         PyObject_CallFunction((PyObject *)&PyDict_Type, "(N)", buckets));
}

/* Those of a gpuring.Activity, or None. */
static PyObject *read_activity(struct gpuring *ring, uint32_t id)
{
    struct gpuring_activity activity = {.struct_size = sizeof activity};

    if (gpuring_get_activity(ring, id, &activity) < 0)
        Py_RETURN_NONE;
    return Py_BuildValue("KKNNN", activity.holds.count, activity.cancelled,
                         make_histogram(&activity.waits), make_histogram(&activity.holds),
                         make_histogram(&activity.delays));
}

/* A list with the fields of each gpuring.MemberStatus. */
static PyObject *read_members(struct gpuring *ring, uint32_t ids)
{
    PyObject *members = PyList_New(0);

    for (uint32_t id = 0; members && id < ids; id++) {
        struct gpuring_member_info info = {.struct_size = sizeof info};

        if (gpuring_get_member(ring, id, &info) < 0)
            continue;
        PyObject *member =
            Py_BuildValue("IziNNINNIKKKKKKNN", info.id, name_of(info.role, member_roles), info.pid,
                          make_text(info.process), make_text(info.group), info.stage,
                          PyBool_FromLong(info.absent), PyBool_FromLong(info.blocking), info.holds,
                          info.next, info.received, info.skipped, info.lost, info.published,
                          info.role == GPURING_PRODUCER ? info.dropped : info.source_dropped,
                          make_text(info.label), read_activity(ring, id));
        if (!append_new(members, member))
            Py_CLEAR(members);
    }
    return members;
}

static PyObject *read_ring(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_status status = {.struct_size = sizeof status};
    int result = gpuring_describe_memory(ring, &memory);

    if (result == 0)
        result = gpuring_get_status(ring, &status);
    if (result < 0)
        return none_or_error(result);
    return Py_BuildValue("(sIKIIKKN)N", name_of(memory.kind, memory_kinds), memory.slots,
                         memory.slot_size, memory.metadata_size, status.stages, status.published,
                         status.dropped, PyBool_FromLong(status.full),
                         read_members(ring, status.member_ids));
}

static PyObject *inspect_ring(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_NO_CUDA | GPURING_OBSERVE};
    struct gpuring *ring;
    const char *name;
    int result;

    if (!PyArg_ParseTuple(args, "y", &name))
        return NULL;
    WITHOUT_GIL(result = gpuring_open(name, &options, 0, &ring));
    if (result < 0)
        return none_or_error(result);

    PyObject *facts = read_ring(ring);
    WITHOUT_GIL(gpuring_close(ring));
    return facts;
}

PyMethodDef inspect_functions[] = {
    {"label_process", label_process, METH_VARARGS, NULL},
    {"list_rings", list_rings, METH_O, NULL},
    {"inspect_ring", inspect_ring, METH_VARARGS, NULL},
    {0},
};
