/* find(): lends a consumer or a set the frame that an origin names. */
#include "hold.h"
#include "origin.h"
#include "set.h"

/* Gives a hold, or for a frame that is gone, why and how many slots would have kept it or 0. */
static PyObject *find(PyObject *Py_UNUSED(module), PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_frame_origin origin;
    struct gpuring_frame *frame;
    struct member *member;
    int64_t timeout_ns;
    uint64_t needed;

    if (!PyArg_ParseTuple(args, "O!O&O&", PyType_GetSlot(set_type, Py_tp_base), &member, to_origin,
                          &origin, to_timeout, &timeout_ns))
        return NULL;

    /* Another thread may be waiting for a frame that never comes. */
    int result = wait_begin(member, TURN_URGENT, &timeout_ns);
    if (result < 0)
        return wait_outcome(member, result);
    WITHOUT_GIL_ON(
        member, result = member->set
                             ? gpuring_set_find(member->set, &origin, timeout_ns, &frame, &needed)
                             : gpuring_consumer_find(member->consumer, &origin, timeout_ns, &frame,
                                                     &needed));
    stop_if_exiting();

    PyObject *found = NULL;
    if (result == 0)
        found = hold_in_its_ring(member, frame);
    else if (result == -ENODATA || result == -ENOENT)
        found = Py_BuildValue("NK", make_text(gpuring_error()), needed);
    wait_end(member);
    return found ? found : wait_outcome(member, result);
}

PyMethodDef find_functions[] = {{"find", find, METH_VARARGS, NULL}, {0}};
