/* Borrows an array through DLPack's C exchange table, which PyTorch has. Its __dlpack__ takes
 * longer than queueing the copy does. Anything unusual is left to that, with its errors. */
#include "ring.h"

#include "dlpack.h"

static void give_back(PyObject *capsule)
{
    struct dl_versioned *borrowed = PyCapsule_GetPointer(capsule, NULL);

    if (borrowed->deleter)
        borrowed->deleter(borrowed);
}

static bool is_dense(const struct dl_tensor *tensor)
{
    uint64_t stride = 1; /* unsigned, so that it may wrap */

    for (int axis = tensor->ndim - 1; tensor->strides && axis >= 0; stride *= tensor->shape[axis--])
        if (tensor->shape[axis] != 1 && (uint64_t)tensor->strides[axis] != stride)
            return false;
    return true;
}

/* PyTorch may not have applied a complex tensor's conjugation yet, and the table does not say. */
static bool is_plain(const struct dl_tensor *tensor, const struct ring *ring)
{
    bool is_in_reach =
        tensor->device_type == DL_CPU || (tensor->device_type == DL_CUDA && !ring->on_host &&
                                          tensor->device_id == ring->memory.gpu_ordinal);

    return is_in_reach && tensor->lanes == 1 && tensor->code != GPURING_COMPLEX && is_dense(tensor);
}

static bool follow_its_stream(const struct dl_exchange *table, const struct dl_tensor *tensor,
                              struct ring *ring, gpuring_stream stream)
{
    void *current;
    int result;

    if (table->current_stream(DL_CUDA, tensor->device_id, &current) != 0)
        return false;
    WITHOUT_GIL(result =
                    gpuring_stream_order(ring->handle, current ? current : LEGACY_STREAM, stream));
    if (result < 0)
        raise_error(result, gpuring_error());
    return result == 0;
}

static PyObject *describe(const struct dl_exchange *table, PyObject *owner, struct ring *ring,
                          gpuring_stream stream)
{
    const struct dl_versioned *borrowed = PyCapsule_GetPointer(owner, NULL);
    const struct dl_tensor *tensor = &borrowed->tensor;
    struct gpuring_desc desc;

    if (borrowed->major != 1 || !is_plain(tensor, ring) ||
        gpuring_desc_tensor(&desc, tensor->code, tensor->bits, tensor->ndim, tensor->shape) < 0)
        return Py_NewRef(Py_None);

    uint64_t size = gpuring_desc_size(&desc);
    bool on_gpu = tensor->device_type == DL_CUDA;
    if (size > ring->memory.max_slot_size)
        return Py_NewRef(Py_None);
    if (on_gpu && !follow_its_stream(table, tensor, ring, stream))
        return NULL;
    return Py_BuildValue("OKKN(ii)Ny#", owner, (uintptr_t)tensor->data + tensor->byte_offset, size,
                         PyBool_FromLong(on_gpu), tensor->code, tensor->bits,
                         make_integers(tensor->shape, tensor->ndim), &desc,
                         (Py_ssize_t)sizeof desc);
}

/* Gives the fields of a gpuring._borrow.Dense, or None. stream waits for an array on the GPU. */
static PyObject *exchange(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule, *array, *ring;
    struct dl_versioned *borrowed;
    gpuring_stream stream;

    if (!PyArg_ParseTuple(args, "OOO!O&", &capsule, &array, ring_type, &ring, to_pointer, &stream))
        return NULL;

    const struct dl_exchange *table = PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE);
    if (!table || table->major != 1 || table->borrow(array, &borrowed) != 0) {
        PyErr_Clear();
        return Py_NewRef(Py_None);
    }

    PyObject *owner = PyCapsule_New(borrowed, NULL, give_back);
    PyObject *fields = owner ? describe(table, owner, (struct ring *)ring, stream) : NULL;
    Py_XDECREF(owner);
    return fields;
}

PyMethodDef exchange_functions[] = {{"exchange", exchange, METH_VARARGS, NULL}, {0}};
