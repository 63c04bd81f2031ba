#include "base.h"

#include <pthread.h>
#include <stdio.h>

pid_t this_process;
unsigned long exiting_thread;
static PyObject *make_error;
#ifdef Py_GIL_DISABLED
PyObject *module_lock;
#endif

static void note_process(void)
{
    this_process = getpid();
}

bool base_start(void)
{
    exiting_thread = 0; /* a program that embeds Python may start it again */
    note_process();
    pthread_atfork(NULL, NULL, note_process);
#ifdef Py_GIL_DISABLED
    module_lock = PyList_New(0); /* any object has a mutex, and nothing else uses this one's */
    if (!module_lock)
        return false;
#endif
    PyObject *errors = PyImport_ImportModule("gpuring._errors");
    make_error = errors ? PyObject_GetAttrString(errors, "from_errno") : NULL;
    Py_XDECREF(errors);
    return make_error;
}

int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void stop_if_exiting(void)
{
    if (!exiting_thread || exiting_thread == PyThread_get_thread_ident())
        return;
    PyEval_SaveThread();
    for (;;)
        pause();
}

PyObject *make_time(int64_t time_ns)
{
    return time_ns == GPURING_NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLong(time_ns);
}

PyObject *make_text(const char *message)
{
    return PyUnicode_DecodeUTF8(message, strlen(message), "backslashreplace");
}

PyObject *raise_error(int result, const char *message)
{
    stop_if_exiting(); /* which would report that its member was closed under it */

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

void call_from_deallocator(PyObject *object, const char *method)
{
    PyObject *type, *value, *traceback;

    PyErr_Fetch(&type, &value, &traceback);
    PyObject *result = PyObject_CallMethod(object, method, NULL);
    if (!result)
        PyErr_WriteUnraisable(object);
    Py_XDECREF(result);
    PyErr_Restore(type, value, traceback);
}

PyObject *none_or_error(int result)
{
    return result < 0 ? raise_error(result, gpuring_error()) : Py_NewRef(Py_None);
}

PyObject *object_or_error(void *object, int result)
{
    stop_if_exiting();
    if (result < 0) {
        none_or_error(result);
        Py_DECREF((PyObject *)object);
    }
    return result < 0 ? NULL : object;
}

bool park_if_refused(struct parked **list, int result, void *handle, gpuring_stream stream)
{
    struct parked *parked = result == -EINVAL ? malloc(sizeof *parked) : NULL;

    if (parked) {
        *parked = (struct parked){.next = *list, .handle = handle, .stream = stream};
        *list = parked;
    }
    /* The capture's own error will not say who spoilt it. */
    if (result == -EINVAL && stream == GPURING_ALL_STREAMS)
        warn_from_deallocator(gpuring_error());
    return parked;
}

static int to_unsigned(PyObject *object, uint64_t limit, uint64_t *value)
{
    PyObject *number = PyNumber_Index(object);

    if (!number)
        return 0;
    *value = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    if (!PyErr_Occurred() && *value <= limit)
        return 1;
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "%R is not between 0 and %lu", object, limit);
    return 0;
}

int to_u32(PyObject *object, void *target)
{
    uint64_t value = 0;
    int ok = to_unsigned(object, UINT32_MAX, &value);

    *(uint32_t *)target = value;
    return ok;
}

int to_u64(PyObject *object, void *target)
{
    return to_unsigned(object, UINT64_MAX, target);
}

int to_pointer(PyObject *object, void *target)
{
    void *pointer = PyLong_AsVoidPtr(object);

    memcpy(target, &pointer, sizeof pointer);
    return !PyErr_Occurred();
}

int to_timeout(PyObject *object, void *target)
{
    double ns = PyFloat_AsDouble(object) * 1e9;

    /* Any wait of over 30 years is endless, and only a poll is rounded to 0. */
    *(int64_t *)target = ns > 1e18 ? GPURING_FOREVER : (int64_t)ns + (ns > 0 && ns < 1);
    return !PyErr_Occurred();
}

bool copy_packed(PyObject *bytes, void *target, Py_ssize_t size)
{
    if (!PyBytes_Check(bytes) || PyBytes_Size(bytes) != size) {
        PyErr_SetString(PyExc_TypeError, "not the bytes of a packed struct");
        return false;
    }
    memcpy(target, PyBytes_AsString(bytes), size);
    return true;
}

uint32_t choose(const char *what, PyObject *name, const struct choice *choices)
{
    char names[256] = "";

    if (!name)
        return 0;
    for (const struct choice *choice = choices; choice->name; choice++)
        if (PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, choice->name) == 0)
            return choice->value;
    for (size_t used = 0; choices->name; choices++, used = strlen(names))
        snprintf(names + used, sizeof names - used, "%s'%s'", used ? ", " : "", choices->name);
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "%s is %R, but must be one of [%s]", what, name, names);
    return 0;
}

const char *name_of(uint32_t value, const struct choice *choices)
{
    while (choices->name && choices->value != value)
        choices++;
    return choices->name;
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

bool append_new(PyObject *list, PyObject *item)
{
    bool ok = item && PyList_Append(list, item) == 0;

    Py_XDECREF(item);
    return ok;
}

void free_object(void *object)
{
    PyTypeObject *type = Py_TYPE((PyObject *)object);

    PyObject_Free(object);
    Py_DECREF(type);
}
