/* Member: a producer or a consumer, made safe for any mix of Python threads. */
#include "native.h"

/* A forked child inherits the counts of threads that it does not have. */
static bool is_forked(const struct member *self)
{
    return self->pid != this_process;
}

/* Their calls are short, or have been interrupted. */
static void await_other_threads(struct member *self)
{
    while (atomic_load(&self->calls) > 0 && !is_forked(self)) /* partner: WITHOUT_GIL_ON() */
        nap(1000);
}

static bool is_open(const struct member *self)
{
    if (!self->ring)
        raise_error(-ECANCELED, "");
    return self->ring;
}

void member_interrupt(struct member *member)
{
    member->interrupted = true;
    if (member->freed)
        return;
    gpuring_producer_interrupt(member->producer, 1);
    gpuring_consumer_interrupt(member->consumer, 1);
    gpuring_set_interrupt(member->set, 1);
}

void member_free_handle(struct member *member)
{
    gpuring_producer_free(member->producer);
    gpuring_consumer_free(member->consumer);
    gpuring_set_free(member->set);
}

void member_leave(struct member *member)
{
    member_interrupt(member);
    await_other_threads(member);
    if (!member->freed) {
        member->freed = true;
        WITHOUT_GIL_ON(member, member_free_handle(member));
    }
}

gpuring_stream member_stream_in(const struct member *member, const struct ring *ring)
{
    if (ring->memory.gpu_ordinal < 0)
        return GPURING_NO_STREAM;
    return ring->memory.gpu_ordinal == member->promised_gpu ? member->promised
                                                            : GPURING_ALL_STREAMS;
}

static void leave(struct member *self)
{
    struct ring *ring = self->ring;

    hold_retry_parked(self);
    if (!ring)
        return;
    self->ring = NULL;
    member_leave(self);
    Py_DECREF(ring);
}

static void member_dealloc(struct member *self)
{
    HOLD_MODULE_LOCK();
    leave(self);
    LIST_REMOVE(self, link);
    Py_XDECREF(self->stream_owner);
    free_object(self);
}

static PyObject *member_close(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    leave(self);
    return Py_NewRef(Py_None);
}

static PyObject *member_fail(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    if (self->ring)
        gpuring_producer_fail(self->producer);
    return Py_NewRef(Py_None);
}

/* A consumer if a role is given, else a producer. */
static PyObject *member_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    HOLD_MODULE_LOCK();
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = GPURING_PRODUCER};
    struct ring *ring;
    gpuring_stream stream;
    PyObject *stream_owner;
    int follow = 0, newest = 0, early = 0, durable = 0, result;

    if (!PyArg_ParseTuple(args, "O!O&OO&L|O&zO&O&pppp", ring_type, &ring, to_stream, &stream,
                          &stream_owner, to_u32, &options.max_holds, &options.spin_ns, to_u32,
                          &options.role, &options.group, to_u32, &options.stage, to_u64,
                          &options.producers, &follow, &newest, &early, &durable))
        return NULL;
    options.flags = (newest ? GPURING_START_NEWEST : 0) | (early ? GPURING_EARLY : 0) |
                    (follow ? GPURING_FOLLOW : 0) | (durable ? GPURING_DURABLE : 0);

    struct member *self = (struct member *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->pid = ring->pid;
    TAILQ_INIT(&self->turns.queue);
    exit_track(self);
    if (options.role == GPURING_PRODUCER) {
        struct gpuring_producer_options own = {sizeof own, options.max_holds, options.spin_ns};

        UNLOCKED_ON(self, result, gpuring_producer_new(ring->handle, &own, &self->producer));
    } else {
        UNLOCKED_ON(self, result, gpuring_consumer_new(ring->handle, &options, &self->consumer));
    }
    exit_stop_other_thread();
    if (result < 0) {
        Py_DECREF(self);
        return raise_error(result, gpuring_error());
    }
    self->ring = (struct ring *)Py_NewRef((PyObject *)ring);
    self->stream = self->promised = stream;
    self->promised_gpu = ring->memory.gpu_ordinal;
    self->follows = follow;
    self->stream_owner = Py_NewRef(stream_owner);
    self->writes = options.role == GPURING_PRODUCER || options.role == GPURING_STAGE;
    return (PyObject *)self;
}

/* A wait that a signal or another thread cut short looks like one that timed out early, and the
 * caller tries again. */
static PyObject *outcome_of_wait(struct member *self, int result)
{
    if (result == -EINTR || (result == -ECANCELED && self->ring))
        return raise_error(-ETIMEDOUT, "timed out");
    return none_or_error(result);
}

static bool begin_turn(struct member *self, enum turn_kind kind, long long timeout)
{
    if (PyErr_CheckSignals() < 0 || !is_open(self))
        return false;

    int result = turn_begin(self, kind, timeout);
    if (result == -ENOMEM)
        PyErr_NoMemory();
    else if (result < 0)
        raise_error(-ETIMEDOUT, "timed out behind another thread that waits on the same handle");
    else if (self->ring)
        return true;
    else {
        turn_end(self);
        raise_error(-ECANCELED, "");
    }
    return false;
}

/* Needs no GIL. When a follower has moved, it gives -ESTALE and a handle of the new ring. */
static int take(struct member *self, int64_t timeout, struct gpuring **next)
{
    if (self->producer)
        return gpuring_reserve(self->producer, timeout, &self->arriving);

    int result = gpuring_acquire(self->consumer, self->stream, timeout, &self->arriving);
    if (result == -ESTALE && self->follows)
        gpuring_consumer_ring(self->consumer, next);
    return result;
}

/* Frames that are still held keep their own ring and stream. */
static PyObject *move(struct member *self, struct gpuring *handle)
{
    struct ring *ring = (struct ring *)ring_wrap(handle);

    if (!ring)
        return NULL;
    self->stream = member_stream_in(self, ring);

    struct ring *unused = self->ring ? self->ring : ring;
    if (self->ring)
        self->ring = ring;
    Py_DECREF(unused);
    return Py_NewRef(Py_None);
}

static PyObject *repeat_ending(struct member *self)
{
    bool is_clean = self->last_ending == -EPIPE;

    return raise_error(self->last_ending,
                       is_clean ? "end of stream" : "the producer crashed or failed");
}

/* Adds a hold to a list, unless a follower moved instead. A returned one would be lost to a
 * KeyboardInterrupt that was waiting for this call to end.
 *
 * The library tells of each ending once. A caller who knows of fewer is told of the last. */
static PyObject *member_take(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring *next = NULL;
    PyObject *holds;
    unsigned long endings_known;
    long long timeout;
    int result;

    exit_stop_other_thread();
    hold_retry_parked(self);
    if (!PyArg_ParseTuple(args, "kLO!", &endings_known, &timeout, &PyList_Type, &holds))
        return NULL;
    if (endings_known != self->endings)
        return is_open(self) ? repeat_ending(self) : NULL;

    long long began = self->turns.taken ? now_ns() : 0;
    if (!begin_turn(self, TURN_IN_ORDER, timeout))
        return NULL;
    if (endings_known != self->endings) { /* it came while we were queued */
        turn_end(self);
        return repeat_ending(self);
    }
    timeout -= began ? now_ns() - began : 0;
    if (timeout < 1)
        timeout = 1; /* after a mere poll, the library would not say whom it waited for */

    /* Another thread may close the member as soon as the call returns. */
    struct ring *ring = (struct ring *)Py_NewRef((PyObject *)self->ring);
    UNLOCKED_ON(self, result, take(self, timeout, &next));
    exit_stop_other_thread();
    struct gpuring_frame *frame = self->arriving;
    self->arriving = NULL;
    if (result == -EPIPE || result == -EOWNERDEAD) {
        self->endings++;
        self->last_ending = result;
    }

    PyObject *outcome = next ? move(self, next) : NULL;
    turn_end(self); /* before any Python code, in which a signal handler may want its own */
    if (!next)
        outcome = outcome_of_wait(self, result);
    if (frame) {
        PyObject *hold = hold_new(self, ring, frame);

        if (!hold || PyList_Append(holds, hold) < 0)
            Py_CLEAR(outcome);
        Py_XDECREF(hold);
    }
    Py_DECREF(ring);
    return outcome;
}

static bool has_consumers(const struct member *self, uint32_t count)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    return gpuring_get_status(self->ring->handle, &status) == 0 && status.consumers >= count;
}

/* Other threads must be able to publish meanwhile. While one of them waits, it looks now and then.
 */
static PyObject *member_wait_consumers(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    uint32_t count;
    long long timeout;
    int result;

    if (!PyArg_ParseTuple(args, "O&L", to_u32, &count, &timeout) || !is_open(self))
        return NULL;
    if (self->turns.taken && timeout > 1 && !has_consumers(self, count))
        nap(5000);
    if (self->turns.taken && self->ring && has_consumers(self, count))
        return Py_NewRef(Py_None);
    if (!begin_turn(self, TURN_IF_FREE, 0))
        return NULL;
    UNLOCKED_ON(self, result, gpuring_producer_wait_consumers(self->producer, count, timeout));
    turn_end(self);
    return outcome_of_wait(self, result);
}

static PyObject *member_drop(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    return is_open(self) ? none_or_error(gpuring_producer_drop(self->producer)) : NULL;
}

static PyObject *member_verify(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    uint64_t sequence;

    if (!PyArg_ParseTuple(args, "O&", to_u64, &sequence) || !is_open(self))
        return NULL;

    int result = gpuring_consumer_verify(self->consumer, sequence);
    if (result < 0 && result != -EINPROGRESS)
        return none_or_error(result);
    return PyBool_FromLong(result == 0);
}

/* Keeps the GIL, since no other call may overlap with this one. */
static PyObject *member_fileno(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    if (self->has_fd && !is_forked(self))
        return is_open(self) ? PyLong_FromLong(self->fd) : NULL;

    while (!begin_turn(self, TURN_URGENT, LLONG_MAX)) {
        if (!PyErr_ExceptionMatches(PyExc_TimeoutError))
            return NULL;
        PyErr_Clear();
    }
    await_other_threads(self);
    if (self->ring) {
        self->fd = self->producer ? gpuring_producer_fd(self->producer)
                                  : gpuring_consumer_fd(self->consumer);
        self->has_fd = self->fd >= 0;
    }
    turn_end(self);
    if (!is_open(self))
        return NULL;
    return self->has_fd ? PyLong_FromLong(self->fd) : none_or_error(self->fd);
}

static bool describe(struct member *self, struct gpuring_member_info *info)
{
    *info = (struct gpuring_member_info){.struct_size = sizeof *info};
    if (!is_open(self))
        return false;

    int result = self->producer ? gpuring_producer_info(self->producer, info)
                                : gpuring_consumer_info(self->consumer, info);
    if (result < 0)
        none_or_error(result);
    return result == 0;
}

static PyObject *member_counts(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_member_info info;

    if (!describe(self, &info))
        return NULL;
    return Py_BuildValue("KKKKK", info.published, info.dropped, info.received, info.skipped,
                         info.lost);
}

/* Whether every slot is held by this consumer or by workers. Readers that wait with a view of
 * their last frame all hold the same slot, but workers hold one each, and can hold them all. */
static PyObject *member_starves_ring(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_member_info info;

    if (!self->consumer || self->holds == 0)
        return Py_NewRef(Py_False);
    if (!describe(self, &info))
        return NULL;

    uint64_t suspects = UINT64_C(1) << info.id;
    for (uint32_t id = 0; id < 64; id++)
        if (gpuring_get_member(self->ring->handle, id, &info) == 0 && info.role == GPURING_WORKER)
            suspects |= UINT64_C(1) << id;

    for (uint32_t i = 0; i < self->ring->memory.slots; i++) {
        struct gpuring_slot_info slot = {.struct_size = sizeof slot};

        if (gpuring_get_slot(self->ring->handle, i, &slot) < 0 || !(slot.holders & suspects))
            return Py_NewRef(Py_False);
    }
    return Py_NewRef(Py_True);
}

/* Whether the ring is full while this consumer holds some of it, so that it may come to starve. */
static PyObject *member_crowds_ring(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_status status = {.struct_size = sizeof status};

    if (self->consumer && self->holds > 0 && self->ring)
        gpuring_get_status(self->ring->handle, &status);
    return PyBool_FromLong(status.full);
}

static PyObject *member_closed(struct member *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    return PyBool_FromLong(!self->ring);
}

static PyObject *member_ring(struct member *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    return is_open(self) ? Py_NewRef((PyObject *)self->ring) : NULL;
}

static PyMethodDef methods[] = {
    {"close", (PyCFunction)member_close, METH_NOARGS, NULL},
    {"fail", (PyCFunction)member_fail, METH_NOARGS, NULL},
    {"take", (PyCFunction)member_take, METH_VARARGS, NULL},
    {"wait_consumers", (PyCFunction)member_wait_consumers, METH_VARARGS, NULL},
    {"drop", (PyCFunction)member_drop, METH_NOARGS, NULL},
    {"verify", (PyCFunction)member_verify, METH_VARARGS, NULL},
    {"fileno", (PyCFunction)member_fileno, METH_NOARGS, NULL},
    {"counts", (PyCFunction)member_counts, METH_NOARGS, NULL},
    {"crowds_ring", (PyCFunction)member_crowds_ring, METH_NOARGS, NULL},
    {"starves_ring", (PyCFunction)member_starves_ring, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {.name = "closed", .get = (getter)member_closed},
    {.name = "ring", .get = (getter)member_ring},
    {0},
};

static PyMemberDef members[] = {
    {"holds", T_INT, offsetof(struct member, holds), READONLY, NULL},
    {"taken", T_ULONG, offsetof(struct member, taken), READONLY, NULL},
    {"endings", T_ULONG, offsetof(struct member, endings), READONLY, NULL},
    {"stream", T_LONG, offsetof(struct member, stream), READONLY, NULL},
    {0},
};

PyType_Spec member_spec = {
    .name = "gpuring._native.Member",
    .basicsize = sizeof(struct member),
    .slots = (PyType_Slot[]){{Py_tp_new, member_new},
                             {Py_tp_dealloc, member_dealloc},
                             {Py_tp_methods, methods},
                             {Py_tp_getset, properties},
                             {Py_tp_members, members},
                             {0}},
};
