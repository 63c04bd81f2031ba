/* The module itself, its errors and its argument converters. */
#include "native.h"

PyTypeObject *ring_type, *hold_type, *set_type, *batch_type;
pid_t this_process;
static PyObject *make_error;
#ifdef Py_GIL_DISABLED
PyObject *module_lock;
#endif

PyObject *make_text(const char *message)
{
    return PyUnicode_DecodeUTF8(message, strlen(message), "backslashreplace");
}

PyObject *raise_error(int result, const char *message)
{
    exit_stop_other_thread(); /* which would report that its member was closed under it */

    PyObject *error = PyObject_CallFunction(make_error, "iN", -result, make_text(message));

    if (error) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_DECREF(error);
    }
    return NULL;
}

void warn_from_deallocator(const char *message)
{
    PyObject *type, *value, *traceback;

    PyErr_Fetch(&type, &value, &traceback);
    if (PyErr_WarnEx(PyExc_RuntimeWarning, message, 1) < 0)
        PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
}

PyObject *none_or_error(int result)
{
    return result < 0 ? raise_error(result, gpuring_error()) : Py_NewRef(Py_None);
}

static int to_unsigned(PyObject *object, unsigned long long limit, unsigned long long *value)
{
    PyObject *number = PyNumber_Index(object);

    if (!number)
        return 0;
    *value = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    if (!PyErr_Occurred() && *value <= limit)
        return 1;
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "%R is not between 0 and %llu", object, limit);
    return 0;
}

int to_u32(PyObject *object, void *target)
{
    unsigned long long value = 0;
    int ok = to_unsigned(object, UINT32_MAX, &value);

    *(uint32_t *)target = value;
    return ok;
}

int to_u64(PyObject *object, void *target)
{
    unsigned long long value = 0;
    int ok = to_unsigned(object, UINT64_MAX, &value);

    *(uint64_t *)target = value;
    return ok;
}

int to_pointer(PyObject *object, void *target)
{
    *(void **)target = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

int to_stream(PyObject *object, void *target)
{
    *(gpuring_stream *)target = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

int read_integers(PyObject *tuple, int64_t *values, int limit)
{
    Py_ssize_t count = PyTuple_Size(tuple);

    if (count > limit) {
        PyErr_Format(PyExc_ValueError, "%R has more than %d entries", tuple, limit);
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        values[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
        if (PyErr_Occurred())
            return -1;
    }
    return count;
}

PyObject *make_integers(const int64_t *values, uint32_t count)
{
    PyObject *tuple = PyTuple_New(count);

    for (uint32_t i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);

        if (!value || PyTuple_SetItem(tuple, i, value) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (long long)SECOND + now.tv_nsec;
}

void nap(int microseconds)
{
    PyThreadState *state = PyEval_SaveThread();

    usleep(microseconds);
    PyEval_RestoreThread(state);
}

void free_object(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);

    PyObject_Free(object);
    Py_DECREF(type);
}

/* The type is never freed: the module cannot be unloaded. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);

    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static void note_process(void)
{
    this_process = getpid();
}

static bool fill_module(PyObject *module)
{
    PyObject *errors = PyImport_ImportModule("gpuring._errors");

    if (!errors)
        return false;
    note_process();
    pthread_atfork(NULL, NULL, note_process);
#ifdef Py_GIL_DISABLED
    module_lock = PyList_New(0); /* any object has a mutex, and nothing else uses this one's */
    if (!module_lock || PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0)
        return false;
#endif
    make_error = PyObject_GetAttrString(errors, "from_errno");
    Py_DECREF(errors);
    if (!make_error)
        return false;
    ring_type = add_type(module, &ring_spec);
    hold_type = ring_type ? add_type(module, &hold_spec) : NULL;
    set_type = hold_type ? add_type(module, &set_spec) : NULL;
    batch_type = set_type ? add_type(module, &batch_spec) : NULL;
    return batch_type && add_type(module, &buffer_spec) && add_type(module, &member_spec) &&
           add_type(module, &exporter_spec) && add_type(module, &converter_spec) &&
           !PyModule_AddFunctions(module, desc_functions) &&
           !PyModule_AddFunctions(module, exchange_functions) &&
           !PyModule_AddFunctions(module, exit_functions) &&
           !PyModule_AddFunctions(module, export_functions) &&
           !PyModule_AddFunctions(module, inspect_functions) &&
           !PyModule_AddFunctions(module, ring_functions) &&
           !PyModule_AddFunctions(module, source_functions) &&
           !PyModule_AddStringConstant(module, "VERSION", gpuring_version()) &&
           !PyModule_AddIntConstant(module, "NO_STREAM", (intptr_t)GPURING_NO_STREAM) &&
           !PyModule_AddIntConstant(module, "ALL_STREAMS", (intptr_t)GPURING_ALL_STREAMS) &&
           !PyModule_AddIntConstant(module, "NO_TIME", GPURING_NO_TIME);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT,
        .m_name = "gpuring._native",
        .m_size = -1,
    };
    PyObject *module = PyModule_Create(&definition);

    if (module && !fill_module(module))
        Py_CLEAR(module);
    if (module)
        exit_install();
    return module;
}
