/* Lends memory to other libraries, through DLPack and the buffer protocol. Each export keeps a
 * reference to the memory's owner until the borrower is done. */
#include "base.h"
#include "dlpack.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "both protocols share shape and strides");

struct lent {
    struct dl_versioned versioned;
    struct dl_legacy legacy;
    PyObject *owner;
    int64_t shape[GPURING_MAX_DIMS], strides[GPURING_MAX_DIMS], byte_strides[GPURING_MAX_DIMS];
};

/* While the interpreter shuts down, only the main thread may still take the GIL. */
static bool may_enter_python(void)
{
    return Py_IsInitialized() || (PyThread_get_thread_native_id() == (unsigned long)this_process &&
                                  PyGILState_GetThisThreadState());
}

/* Runs on any thread, with or without the GIL. */
static void lent_free(struct lent *lent)
{
    if (may_enter_python()) {
        PyGILState_STATE state = PyGILState_Ensure();

        Py_DECREF(lent->owner);
        PyGILState_Release(state);
    }
    free(lent);
}

static void delete_versioned(struct dl_versioned *self)
{
    lent_free(self->context);
}

static void delete_legacy(struct dl_legacy *self)
{
    lent_free(self->context);
}

/* A borrower renames the capsule when it takes over the duty to call the deleter. */
static void destroy_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE))
        delete_versioned(PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE));
    else if (PyCapsule_IsValid(capsule, DL_LEGACY_CAPSULE))
        delete_legacy(PyCapsule_GetPointer(capsule, DL_LEGACY_CAPSULE));
}

static bool read_view(struct lent *lent, PyObject *view)
{
    struct dl_tensor *tensor = &lent->versioned.tensor;
    PyObject *shape, *strides;
    int readonly;

    if (!PyArg_ParseTuple(view, "OO&p(ii)(bb)OO", &lent->owner, to_pointer, &tensor->data,
                          &readonly, &tensor->device_type, &tensor->device_id, &tensor->code,
                          &tensor->bits, &shape, &strides))
        return false;
    tensor->ndim = read_integers(shape, lent->shape, GPURING_MAX_DIMS);
    if (tensor->ndim < 0 || read_integers(strides, lent->byte_strides, tensor->ndim) < 0)
        return false;
    for (int i = 0; i < tensor->ndim; i++) {
        lent->strides[i] = lent->byte_strides[i] / (tensor->bits / 8);
        if (lent->byte_strides[i] % (tensor->bits / 8)) {
            PyErr_SetString(PyExc_BufferError,
                            "the pitch is no whole number of samples: use copy()");
            return false;
        }
    }
    tensor->lanes = 1;
    tensor->shape = lent->shape;
    tensor->strides = lent->strides;
    lent->versioned.flags = readonly ? DL_READ_ONLY : 0;
    return true;
}

/* Makes a capsule from a gpuring._view.View, and points *made at what it owns. */
static PyObject *make_capsule(PyObject *view, bool versioned, struct lent **made)
{
    struct lent *lent = calloc(1, sizeof *lent);
    PyObject *capsule = NULL;

    if (!lent)
        return PyErr_NoMemory();
    if (read_view(lent, view)) {
        lent->versioned.major = 1;
        lent->versioned.minor = 1; /* which added the 8-bit floats */
        lent->versioned.context = lent;
        lent->versioned.deleter = delete_versioned;
        lent->legacy = (struct dl_legacy){lent->versioned.tensor, lent, delete_legacy};
        if (versioned)
            capsule = PyCapsule_New(&lent->versioned, DL_VERSIONED_CAPSULE, destroy_capsule);
        else
            capsule = PyCapsule_New(&lent->legacy, DL_LEGACY_CAPSULE, destroy_capsule);
    }
    if (!capsule) {
        free(lent);
        return NULL;
    }
    Py_INCREF(lent->owner);
    *made = lent;
    return capsule;
}

static PyObject *export_dlpack(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct lent *lent = NULL;
    PyObject *view;
    int versioned, copied;

    if (!PyArg_ParseTuple(args, "O!pp", &PyTuple_Type, &view, &versioned, &copied))
        return NULL;

    PyObject *capsule = make_capsule(view, versioned, &lent);
    if (lent && copied)
        lent->versioned.flags |= DL_IS_COPIED;
    return capsule;
}

PyMethodDef export_functions[] = {{"export_dlpack", export_dlpack, METH_VARARGS, NULL}, {0}};

static const char *struct_format(const struct dl_tensor *tensor)
{
    static const char *const formats[][5] = {
        [GPURING_INT] = {"b", "h", "i", "l"},
        [GPURING_UINT] = {"B", "H", "I", "L"},
        [GPURING_FLOAT] = {NULL, "e", "f", "d"},
        [GPURING_COMPLEX] = {NULL, NULL, NULL, "Zf", "Zd"},
        [GPURING_BOOL] = {"?"},
    };

    for (int i = 0; i < 5 && tensor->code <= GPURING_BOOL; i++)
        if (tensor->bits == 8 << i)
            return formats[tensor->code][i];
    return NULL;
}

static bool asks(int flags, int request)
{
    return (flags & request) == request;
}

/* Fills in a buffer, or says why it cannot be had. */
static const char *fill_buffer(Py_buffer *buffer, struct lent *lent, int flags)
{
    const struct dl_tensor *tensor = &lent->versioned.tensor;

    *buffer = (Py_buffer){
        .buf = tensor->data,
        .len = tensor->bits / 8,
        .itemsize = tensor->bits / 8,
        .readonly = lent->versioned.flags & DL_READ_ONLY,
        .ndim = tensor->ndim,
        .format = (char *)struct_format(tensor),
        .shape = (Py_ssize_t *)lent->shape,
        .strides = (Py_ssize_t *)lent->byte_strides,
    };
    for (int i = 0; i < tensor->ndim; i++)
        if (__builtin_mul_overflow(buffer->len, lent->shape[i], &buffer->len))
            return "the frame has too many elements for a buffer";

    if (tensor->device_type != DL_CPU)
        return "the frame is in GPU memory: use from_dlpack(), or copy(\"host\")";
    if (asks(flags, PyBUF_WRITABLE) && buffer->readonly)
        return "the frame is read-only: use copy()";
    if (asks(flags, PyBUF_FORMAT) && !buffer->format)
        return "the buffer protocol lacks the frame's dtype: use from_dlpack()";
    if (((!asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS)) &&
         !PyBuffer_IsContiguous(buffer, 'C')) ||
        (asks(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(buffer, 'F')) ||
        (asks(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(buffer, 'A')))
        return "the frame is not contiguous: use bytes(frame) or memoryview(frame)";

    if (!asks(flags, PyBUF_FORMAT))
        buffer->format = NULL;
    if (!asks(flags, PyBUF_STRIDES))
        buffer->strides = NULL;
    if (!asks(flags, PyBUF_ND)) {
        buffer->shape = NULL;
        buffer->ndim = 1;
    }
    return NULL;
}

/* The buffer refers to a capsule and not to the frame, so it outlives the frame's close(). */
static int get_buffer(PyObject *self, Py_buffer *buffer, int flags)
{
    struct lent *lent = NULL;
    PyObject *view = PyObject_CallMethod(self, "_view", NULL);
    PyObject *capsule = view ? make_capsule(view, true, &lent) : NULL;

    Py_XDECREF(view);
    buffer->obj = NULL;
    if (!lent)
        return -1;

    const char *refusal = fill_buffer(buffer, lent, flags);
    if (refusal) {
        Py_DECREF(capsule);
        PyErr_SetString(PyExc_BufferError, refusal);
        return -1;
    }
    buffer->obj = capsule;
    return 0;
}

/* Without this slot, numpy.frombuffer() lets go of the buffer and keeps only the frame. */
static void release_buffer(PyObject *Py_UNUSED(self), Py_buffer *Py_UNUSED(buffer))
{
}

/* A base class, since before Python 3.12 only C can offer a buffer. */
PyType_Spec exporter_spec =
    TYPE("Exporter", PyObject, Py_TPFLAGS_BASETYPE, {Py_bf_getbuffer, get_buffer},
         {Py_bf_releasebuffer, release_buffer});
