#include "wait.h"

#include <sys/param.h>

/* Needs no GIL. Even a poll waits a moment, since the thread ahead may be about to return. */
static int sleep_in_queue(struct turns *turns, int64_t *timeout_ns)
{
    int64_t end = *timeout_ns < 0 ? INT64_MAX : now_ns() + MAX(*timeout_ns, SECOND / 1000);
    struct timespec until = {end / SECOND, end % SECOND};
    int error = sem_clockwait(&turns->front, CLOCK_MONOTONIC, &until) < 0 ? errno : 0;

    if (!error) {
        error = sem_clockwait(&turns->turn, CLOCK_MONOTONIC, &until) < 0 ? errno : 0;
        sem_post(&turns->front);
    }
    if (*timeout_ns > 0)
        *timeout_ns = MAX(1, MIN(*timeout_ns, end - now_ns()));
    return error == ETIMEDOUT ? -EBUSY : -error;
}

static int queue(struct member *member, bool is_urgent, int64_t *timeout_ns)
{
    struct turns *turns = &member->turns;
    int result;

    turns->queued++;
    turns->urgent += is_urgent;
    member_update_interrupt(member);
    WITHOUT_GIL(result = sleep_in_queue(turns, timeout_ns));
    turns->queued--;
    turns->urgent -= is_urgent;
    member_update_interrupt(member);
    if (result == 0 && member->closed)
        wait_end(member);
    return member->closed ? -ECANCELED : result;
}

int wait_begin(struct member *member, enum turn_kind kind, int64_t *timeout_ns)
{
    struct turns *turns = &member->turns;
    int result = 0;

    stop_if_exiting();
    member_retry_parked(member);
    if (PyErr_CheckSignals() < 0 || member->closed)
        return -ECANCELED;
    /* A forked child has none of the other threads, and the library refuses its call. */
    if (!member_is_inherited(member) && (turns->queued || sem_trywait(&turns->turn) < 0))
        result = kind == TURN_IF_FREE
                     ? -EBUSY
                     : queue(member, kind == TURN_URGENT || turns->gives_way, timeout_ns);
    if (result == 0)
        turns->gives_way = kind == TURN_IF_FREE;
    return result;
}

void wait_end(struct member *member)
{
    sem_post(&member->turns.turn);
}

PyObject *wait_outcome(const struct member *member, int result)
{
    if (PyErr_Occurred())
        return NULL;
    if (result == -EBUSY)
        return raise_error(-ETIMEDOUT,
                           "timed out behind another thread that waits on the same handle");
    return none_or_error(result == -ECANCELED && !member->closed ? -EINTR : result);
}

/* Keeps the GIL, since no other call may overlap with this one. */
static int open_descriptor(struct member *member)
{
    int64_t forever = GPURING_FOREVER;
    int result = wait_begin(member, TURN_URGENT, &forever);

    if (result < 0)
        return result;
    member_await_calls(member);
    result = member->closed     ? -ECANCELED
             : member->set      ? gpuring_set_fd(member->set)
             : member->client   ? gpuring_client_fd(member->client)
             : member->server   ? gpuring_server_fd(member->server)
             : member->producer ? gpuring_producer_fd(member->producer)
                                : gpuring_consumer_fd(member->consumer);
    wait_end(member);
    return result;
}

static PyObject *member_fileno(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    int fd = self->fd < 0 || self->closed || member_is_inherited(self) ? -EINTR : self->fd;

    while (fd == -EINTR)
        fd = open_descriptor(self);
    return fd < 0 ? wait_outcome(self, fd) : PyLong_FromLong(self->fd = fd);
}

/* Whether no frame can come until this consumer lets go of one. */
static PyObject *member_starves_ring(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_stall stall = {.struct_size = sizeof stall};

    if (self->consumer && self->holds > 0 && !self->closed)
        gpuring_consumer_stall(self->consumer, &stall);
    return PyBool_FromLong(stall.cause == GPURING_STALL_OWN_HOLDS);
}

static PyMethodDef methods[] = {
    {"close", (PyCFunction)member_close, METH_NOARGS, NULL},
    {"fileno", (PyCFunction)member_fileno, METH_NOARGS, NULL},
    {"starves_ring", (PyCFunction)member_starves_ring, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    FIELD("closed", T_BOOL, member, closed), FIELD("spins", T_BOOL, member, spins),
    FIELD("holds", T_INT, member, holds),    FIELD("taken", T_ULONG, member, taken),
    FIELD("stream", T_LONG, member, stream), {0},
};

PyType_Spec member_spec =
    TYPE("Member", struct member, Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
         {Py_tp_dealloc, member_dealloc}, {Py_tp_methods, methods}, {Py_tp_members, members});
