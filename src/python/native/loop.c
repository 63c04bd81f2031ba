/* Loop: iterates over a worker, and calls its _fail_job() if an exception ends the loop.
 *
 * Python tells an iterator nothing of how its loop ended. But it frees the iterator while the
 * exception is still being raised, which only a deallocator in C can see. */
#include "base.h"

struct loop {
    PyObject base;
    PyObject *worker;
};

static PyObject *loop_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *worker;
    struct loop *self =
        PyArg_ParseTuple(args, "O", &worker) ? (struct loop *)PyType_GenericAlloc(type, 0) : NULL;

    if (self)
        self->worker = Py_NewRef(worker);
    return (PyObject *)self;
}

static void loop_dealloc(struct loop *self)
{
    /* A generator around the loop is closed by break too. */
    bool failed = PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_GeneratorExit);

    if (failed)
        call_from_deallocator(self->worker, "_fail_job");
    Py_DECREF(self->worker);
    free_object(self);
}

static PyObject *loop_next(struct loop *self)
{
    return PyIter_Next(self->worker);
}

static PyObject *loop_anext(struct loop *self)
{
    return PyObject_CallMethod(self->worker, "__anext__", NULL);
}

PyType_Spec loop_spec =
    TYPE("Loop", struct loop, 0, {Py_tp_new, loop_new}, {Py_tp_dealloc, loop_dealloc},
         {Py_tp_iter, PyObject_SelfIter}, {Py_tp_iternext, loop_next},
         {Py_am_aiter, PyObject_SelfIter}, {Py_am_anext, loop_anext});
