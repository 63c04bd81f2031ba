/* Reads other libraries' arrays, for publishing and converting. */
#include "base.h"
#include "dlpack.h"

enum { MOST_DIMS = 64 }; /* NumPy's limit. A frame's is lower, and is checked later. */

/* Leaves the capsule unconsumed, so it owns the memory for as long as the caller keeps it. The
 * strides that it gives count bytes. */
static PyObject *read_dlpack(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const struct dl_tensor *tensor;
    bool readonly = false;

    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE)) {
        const struct dl_versioned *versioned = PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE);

        if (versioned->major != 1)
            return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
        tensor = &versioned->tensor;
        readonly = versioned->flags & DL_READ_ONLY;
    } else {
        const struct dl_legacy *legacy = PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE);

        if (!legacy)
            return NULL;
        tensor = &legacy->tensor;
    }
    if (tensor->lanes != 1)
        return PyErr_Format(PyExc_TypeError, "vector dtypes are not supported");
    if (tensor->ndim < 0 || tensor->ndim > MOST_DIMS)
        return PyErr_Format(PyExc_ValueError, "the array has %d dimensions", tensor->ndim);

    uint64_t strides[MOST_DIMS], dense = tensor->bits / 8; /* unsigned, so that they may wrap */
    for (int axis = tensor->ndim - 1; axis >= 0; dense *= tensor->shape[axis--])
        strides[axis] =
            tensor->strides ? (uint64_t)tensor->strides[axis] * (tensor->bits / 8) : dense;
    return Py_BuildValue("KNi(ii)NN", (uintptr_t)tensor->data + tensor->byte_offset,
                         PyBool_FromLong(readonly), tensor->device_type, tensor->code, tensor->bits,
                         make_integers(tensor->shape, tensor->ndim),
                         make_integers((const int64_t *)strides, tensor->ndim));
}

static PyObject *buffer_address(PyObject *Py_UNUSED(module), PyObject *memoryview)
{
    Py_buffer buffer;

    if (PyObject_GetBuffer(memoryview, &buffer, PyBUF_RECORDS_RO) < 0)
        return NULL;

    PyObject *address = PyLong_FromVoidPtr(buffer.buf);
    PyBuffer_Release(&buffer);
    return address;
}

struct walk {
    int64_t shape[GPURING_MAX_DIMS], strides[GPURING_MAX_DIMS];
    int ndim;
    Py_ssize_t run; /* bytes that lie together */
};

static inline char *gather_runs(char *target, const char *source, int64_t count, int64_t stride,
                                size_t run)
{
    for (int64_t i = 0; i < count; i++, target += run)
        memcpy(target, source + i * stride, run);
    return target;
}

static char *gather_axis(char *target, const char *source, const struct walk *walk, int axis)
{
    int64_t count = walk->shape[axis], stride = walk->strides[axis];

    if (axis + 1 < walk->ndim) {
        for (int64_t i = 0; i < count; i++)
            target = gather_axis(target, source + i * stride, walk, axis + 1);
        return target;
    }
    /* With a constant size, the compiler makes no call for each sample. */
    if (walk->run == 1)
        return gather_runs(target, source, count, stride, 1);
    if (walk->run == 4)
        return gather_runs(target, source, count, stride, 4);
    return gather_runs(target, source, count, stride, walk->run);
}

/* Packs a host array, which has at least one axis and strides in bytes, in row-major order. */
static PyObject *gather(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct walk walk = {0};
    void *target, *source;
    PyObject *shape, *strides;

    if (!PyArg_ParseTuple(args, "O&O&nOO", to_pointer, &target, to_pointer, &source, &walk.run,
                          &shape, &strides))
        return NULL;
    walk.ndim = read_integers(shape, walk.shape, GPURING_MAX_DIMS);
    if (walk.ndim < 0 || read_integers(strides, walk.strides, walk.ndim) < 0)
        return NULL;
    while (walk.ndim > 1 && walk.strides[walk.ndim - 1] == walk.run)
        walk.run *= walk.shape[--walk.ndim];

    WITHOUT_GIL(gather_axis(target, source, &walk, 0));
    return Py_NewRef(Py_None);
}

PyMethodDef source_functions[] = {
    {"read_dlpack", read_dlpack, METH_O, NULL},
    {"buffer_address", buffer_address, METH_O, NULL},
    {"gather", gather, METH_VARARGS, NULL},
    {0},
};
