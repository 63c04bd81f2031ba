/* What every file of gpuring._native needs: the GIL, errors, and reading and making values. */
#ifndef GPURING_NATIVE_BASE_H
#define GPURING_NATIVE_BASE_H

#include <patchlevel.h>
#include <pyconfig.h>

/* The stable ABI has had the buffer protocol since 3.11, and does not serve free threading. */
#if PY_VERSION_HEX >= 0x030b0000 && !defined(Py_GIL_DISABLED)
#define Py_LIMITED_API 0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <gpuring.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <structmember.h>
#include <time.h>
#include <unistd.h>

/* The GIL guards this module's state. A free-threaded build has none, so each function that Python
 * calls takes one lock for the whole module in its place. Python drops that lock wherever the GIL
 * would be dropped, so threads still wait and copy in parallel. */
#ifdef Py_GIL_DISABLED
extern PyObject *module_lock;
#define HOLD_MODULE_LOCK()                                                                         \
    PyCriticalSection section_ __attribute__((cleanup(PyCriticalSection_End)));                    \
    PyCriticalSection_Begin(&section_, module_lock)
#else
#define HOLD_MODULE_LOCK() (void)0
#endif

#define WITHOUT_GIL(statements)                                                                    \
    do {                                                                                           \
        PyThreadState *state_ = PyEval_SaveThread();                                               \
        statements;                                                                                \
        PyEval_RestoreThread(state_);                                                              \
    } while (0)

extern pid_t this_process;           /* getpid(), without a system call for each frame */
extern unsigned long exiting_thread; /* the one that is ending the program, or 0 */

/* Gives false with an exception, as other functions here that give a bool do. */
bool base_start(void);

enum { SECOND = 1000000000 };
int64_t now_ns(void);

/* Once the program is ending, returns only on the thread that ends it. Python stops the others a
 * moment later in the same way. */
void stop_if_exiting(void);

/* None for GPURING_NO_TIME. */
PyObject *make_time(int64_t time_ns);

/* One of the library's messages as a str. */
PyObject *make_text(const char *message);

/* Raises the exception for a negative errno, and returns NULL. */
PyObject *raise_error(int result, const char *message);

/* None, or the exception for the library call that gave result. */
PyObject *none_or_error(int result);

/* The same for a constructor: gives its object, or frees it. */
PyObject *object_or_error(void *object, int result);

/* Issues a RuntimeWarning, even while an exception is on its way. */
void warn_from_deallocator(const char *message);

/* Calls a method in the same way, with no arguments. */
void call_from_deallocator(PyObject *object, const char *method);

/* A frame or batch whose last view died during a graph capture, with no caller to tell. */
struct parked {
    struct parked *next;
    void *handle;
    gpuring_stream stream;
    bool cancels; /* the frame */
};

/* Lists a handle for another try, if result says that giving it back met a capture. */
bool park_if_refused(struct parked **list, int result, void *handle, gpuring_stream stream);

/* The names for PyArg_ParseTupleAndKeywords(), and a PyMethodDef's function and flags for it. */
#define KEYWORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define WITH_KEYWORDS(name) (PyCFunction)(void (*)(void))(name), METH_VARARGS | METH_KEYWORDS

/* A PyType_Spec, from the C type of its objects and its PyType_Slots. */
#define TYPE(name, object, flags, ...)                                                             \
    {                                                                                              \
        "gpuring._native." name, sizeof(object), 0, flags, (PyType_Slot[])                         \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

/* A PyMemberDef that shows a field of struct tag. */
#define FIELD(name, type, tag, field)                                                              \
    {                                                                                              \
        name, type, offsetof(struct tag, field), READONLY, NULL                                    \
    }

/* "O&" converters. Unlike "I" and "K", the first two refuse what does not fit. */
int to_u32(PyObject *object, void *target);
int to_u64(PyObject *object, void *target);
int to_pointer(PyObject *object, void *target); /* for streams too */
int to_timeout(PyObject *object, void *target); /* seconds, as the library takes them */

/* Reads a struct that Python keeps as bytes. */
bool copy_packed(PyObject *bytes, void *target, Py_ssize_t size);

/* What Python calls one value of an enum. A list of these ends with a NULL name. */
struct choice {
    const char *name;
    uint32_t value;
};

/* The value with a name, or 0 for NULL. Ask PyErr_Occurred() after one call or several. */
uint32_t choose(const char *what, PyObject *name, const struct choice *choices);

/* The reverse, or NULL. */
const char *name_of(uint32_t value, const struct choice *choices);

/* Reads a tuple of up to limit integers, and gives their number or -1. */
int read_integers(PyObject *tuple, int64_t *values, int limit);
PyObject *make_integers(const int64_t *values, uint32_t count);

/* Takes over item, which is NULL if making it failed. */
bool append_new(PyObject *list, PyObject *item);

/* The end of every tp_dealloc. */
void free_object(void *object);

#endif
