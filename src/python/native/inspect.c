/* Listing rings, and looking at one without CUDA. */
#include "native.h"

#include <stdio.h>

/* Runs without the GIL. Names have no control character, so a line holds one. */
static int write_name(const char *name, void *lines)
{
    return fprintf(lines, "%s\n", name) < 0 ? -ENOMEM : 0;
}

static PyObject *list_rings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    char *text = NULL;
    size_t size = 0;
    FILE *lines = open_memstream(&text, &size);
    PyObject *names;
    int result;

    if (!lines)
        return PyErr_NoMemory();
    UNLOCKED(result, gpuring_list(write_name, lines));
    if (fclose(lines) != 0)
        names = PyErr_NoMemory();
    else
        names = result < 0 ? none_or_error(result) : PyBytes_FromStringAndSize(text, size);
    free(text);
    return names;
}

static PyObject *read_members(struct gpuring *ring, uint32_t ids)
{
    PyObject *members = PyList_New(0);

    for (uint32_t id = 0; members && id < ids; id++) {
        struct gpuring_member_info info = {.struct_size = sizeof info};

        if (gpuring_get_member(ring, id, &info) < 0)
            continue;
        PyObject *member =
            Py_BuildValue("IIiNNINNIKKKKKK", info.id, info.role, info.pid, make_text(info.process),
                          make_text(info.group), info.stage, PyBool_FromLong(info.absent),
                          PyBool_FromLong(info.blocking), info.holds, info.next, info.received,
                          info.skipped, info.lost, info.published, info.dropped);
        if (!member || PyList_Append(members, member) < 0)
            Py_CLEAR(members);
        Py_XDECREF(member);
    }
    return members;
}

static PyObject *read_ring(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_status status = {.struct_size = sizeof status};
    int result = gpuring_get_memory(ring, &memory);

    if (result == 0)
        result = gpuring_get_status(ring, &status);
    if (result < 0)
        return none_or_error(result);
    return Py_BuildValue("I(IKIIKKN)N", memory.kind, memory.slots, memory.slot_size,
                         memory.metadata_size, status.stages, status.published, status.dropped,
                         PyBool_FromLong(status.full), read_members(ring, status.member_ids));
}

static PyObject *inspect_ring(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring *ring;
    const char *name;
    int result;

    if (!PyArg_ParseTuple(args, "y", &name))
        return NULL;
    UNLOCKED(result, gpuring_open(name, &options, 0, &ring));
    if (result < 0)
        return none_or_error(result);

    PyObject *facts = read_ring(ring);
    PyThreadState *state = PyEval_SaveThread();
    gpuring_close(ring);
    PyEval_RestoreThread(state);
    return facts;
}

PyMethodDef inspect_functions[] = {
    {"list_rings", list_rings, METH_NOARGS, NULL},
    {"inspect_ring", inspect_ring, METH_VARARGS, NULL},
    {0},
};
