/* RingMember: a producer, a reader or a stage. The library refuses a call of the wrong kind. */
#include "exit.h"
#include "hold.h"
#include "wait.h"

struct ring_member {
    struct member member;
    unsigned long endings; /* ends and crashes so far */
    int last_ending;
    bool follows;
};

/* Needs no GIL. */
static int join(struct member *self, const struct gpuring_consumer_options *options, bool is_live)
{
    struct gpuring_producer_options own = {sizeof own, options->max_holds, options->spin_ns,
                                           is_live ? GPURING_PRODUCER_LIVE : 0, options->label};

    return options->role == GPURING_PRODUCER
               ? gpuring_producer_new(self->ring->handle, &own, &self->producer)
               : gpuring_consumer_new(self->ring->handle, options, &self->consumer);
}

static PyObject *ring_member_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    struct gpuring_consumer_options options = {.struct_size = sizeof options};
    struct ring *ring;
    gpuring_stream stream;
    PyObject *owner, *role;
    int follow = 0, newest = 0, oldest = 0, early = 0, durable = 0, live = 0, result;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O!O&OO&LO|$zO&O&ppppppz",
            KEYWORDS("ring", "stream", "stream_owner", "max_holds", "spin_ns", "role", "group",
                     "stage", "producers", "follow", "newest", "oldest", "early", "durable", "live",
                     "label"),
            ring_type, &ring, to_pointer, &stream, &owner, to_u32, &options.max_holds,
            &options.spin_ns, &role, &options.group, to_u32, &options.stage, to_u64,
            &options.producers, &follow, &newest, &oldest, &early, &durable, &live, &options.label))
        return NULL;
    options.role = choose("role", role, member_roles);
    options.flags = (newest ? GPURING_START_NEWEST : 0) | (oldest ? GPURING_START_OLDEST : 0) |
                    (early ? GPURING_EARLY : 0) | (follow ? GPURING_FOLLOW : 0) |
                    (durable ? GPURING_DURABLE : 0);

    struct member *self = PyErr_Occurred() ? NULL : member_new(type, ring, stream, owner);
    if (!self)
        return NULL;
    ((struct ring_member *)self)->follows = follow;
    self->writes = options.role == GPURING_PRODUCER || options.role == GPURING_STAGE;
    self->is_worker = options.role == GPURING_WORKER;
    self->spins = options.spin_ns != 0 && options.spin_ns != GPURING_NO_SPIN;
    WITHOUT_GIL_ON(self, result = join(self, &options, live));
    return object_or_error(self, result);
}

static void ring_member_dealloc(struct member *self)
{
    HOLD_MODULE_LOCK();
    exit_adopt(self);
    member_dealloc(self);
}

/* After a follower's -ESTALE. Frames that are still held keep their own ring and stream. */
static int move(struct member *member)
{
    struct gpuring *handle;
    int result = member->closed ? -ECANCELED : gpuring_consumer_ring(member->consumer, &handle);
    struct ring *old = member->ring, *ring = result < 0 ? NULL : (struct ring *)ring_wrap(handle);

    if (ring) {
        member->ring = ring;
        Py_DECREF(old);
    }
    return result < 0 ? result : -EINTR; /* so that the caller waits again */
}

/* Needs the turn, and ends it. */
static int take_in_turn(struct ring_member *self, uint64_t size, struct drive *drive,
                        int64_t timeout_ns, PyObject *holds)
{
    int result = hold_take(&self->member, size, drive, timeout_ns, holds);

    if (result == -EPIPE || result == -EOWNERDEAD) {
        self->endings++;
        self->last_ending = result;
    }
    if (result == -ESTALE && self->follows)
        result = move(&self->member);
    wait_end(&self->member);
    return result;
}

/* A producer's request is a size, and a consumer's is how many endings it knows of.
 *
 * The library tells of each ending once. A caller who knows of fewer is told of the last, without
 * queuing behind one who waits for the next stream. */
static PyObject *take(struct ring_member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct member *member = &self->member;
    unsigned long request;
    int64_t timeout_ns;
    PyObject *holds;
    struct drive *drive = NULL;

    if (!PyArg_ParseTuple(args, "kO&O!|O!", &request, to_timeout, &timeout_ns, &PyList_Type, &holds,
                          drive_type, &drive))
        return NULL;

    unsigned long endings_known = member->producer ? 0 : request;
    if (endings_known == self->endings || member->closed) {
        int result = wait_begin(member, TURN_IN_ORDER, &timeout_ns);

        if (result < 0 || endings_known == self->endings) /* one may have come meanwhile */
            return wait_outcome(member,
                                result < 0 ? result
                                           : take_in_turn(self, request, drive, timeout_ns, holds));
        wait_end(member);
    }
    return raise_error(self->last_ending, self->last_ending == -EPIPE
                                              ? "end of stream"
                                              : "the producer crashed or failed");
}

static int run_in_turn(struct member *member, struct drive *drive, struct hold *hold)
{
    int64_t forever = GPURING_FOREVER;
    int result = wait_begin(member, TURN_URGENT, &forever);

    if (result < 0)
        return result;
    WITHOUT_GIL_ON(member, result = gpuring_drive_run(drive->handle, hold->frame));
    wait_end(member);
    if (result == 0)
        hold_note_run(hold, drive);
    return result;
}

/* Does what is left of a drive's work on a frame, which an interrupted call may have taken, of any
 * drive or of none. In C, no signal handler runs between a step and the note that it is done. */
static PyObject *finish_run(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct drive *drive;
    struct hold *hold;
    PyObject *function;

    if (!PyArg_ParseTuple(args, "O!O!O", drive_type, &drive, hold_type, &hold, &function) ||
        !hold_is_held(hold))
        return NULL;
    while (hold->driven_by != drive->number) {
        int result = run_in_turn(self, drive, hold);
        if (result < 0 && result != -EINTR)
            return wait_outcome(self, result);
    }
    if (function == Py_None || hold->was_called_on)
        return Py_NewRef(Py_None);

    PyObject *outcome = PyObject_CallNoArgs(function);
    hold->was_called_on = outcome != NULL;
    hold->call_failed = !outcome && PyErr_ExceptionMatches(PyExc_Exception);
    return outcome;
}

static PyObject *consumer_verify(struct member *self, PyObject *number)
{
    HOLD_MODULE_LOCK();
    uint64_t sequence;

    if (!to_u64(number, &sequence))
        return NULL;

    int result = self->closed ? -ECANCELED : gpuring_consumer_verify(self->consumer, sequence);
    return result < 0 && result != -EINPROGRESS ? none_or_error(result) : PyBool_FromLong(!result);
}

/* Other threads must be able to publish meanwhile. While one waits, this looks now and then. */
static PyObject *producer_wait_consumers(struct member *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_status status = {.struct_size = sizeof status};
    int64_t timeout_ns;
    uint32_t count;

    if (!PyArg_ParseTuple(args, "O&O&", to_u32, &count, to_timeout, &timeout_ns))
        return NULL;

    int result = wait_begin(self, TURN_IF_FREE, &timeout_ns);
    if (result == 0) {
        WITHOUT_GIL_ON(self,
                       result = gpuring_producer_wait_consumers(self->producer, count, timeout_ns));
        wait_end(self);
    } else if (result == -EBUSY && gpuring_get_status(self->ring->handle, &status) == 0 &&
               status.consumers >= count) {
        result = 0;
    } else if (result == -EBUSY && (timeout_ns < 0 || timeout_ns > 1)) {
        WITHOUT_GIL(usleep(5000));
        result = -EINTR;
    }
    return wait_outcome(self, result);
}

static PyObject *producer_drop(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    return none_or_error(self->closed ? -ECANCELED : gpuring_producer_drop(self->producer));
}

static PyObject *producer_fail(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    if (!self->closed)
        gpuring_producer_fail(self->producer);
    return Py_NewRef(Py_None);
}

/* Gives the fields of a gpuring.ProducerCounts or ConsumerCounts. */
static PyObject *counts(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    struct gpuring_member_info info = {.struct_size = sizeof info};
    int result = self->closed     ? -ECANCELED
                 : self->producer ? gpuring_producer_info(self->producer, &info)
                                  : gpuring_consumer_info(self->consumer, &info);

    if (result < 0)
        return none_or_error(result);
    return self->producer
               ? Py_BuildValue("KK", info.published, info.dropped)
               : Py_BuildValue("KKKK", info.received, info.skipped, info.lost, info.source_dropped);
}

static PyObject *ring_of(struct member *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    return self->closed ? none_or_error(-ECANCELED) : Py_NewRef((PyObject *)self->ring);
}

static PyMethodDef methods[] = {
    {"take", (PyCFunction)take, METH_VARARGS, NULL},
    {"finish_run", (PyCFunction)finish_run, METH_VARARGS, NULL},
    {"counts", (PyCFunction)counts, METH_NOARGS, NULL},
    {"verify", (PyCFunction)consumer_verify, METH_O, NULL},
    {"wait_consumers", (PyCFunction)producer_wait_consumers, METH_VARARGS, NULL},
    {"drop", (PyCFunction)producer_drop, METH_NOARGS, NULL},
    {"fail", (PyCFunction)producer_fail, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {FIELD("endings", T_ULONG, ring_member, endings), {0}};
static PyGetSetDef properties[] = {{.name = "ring", .get = (getter)ring_of}, {0}};

PyType_Spec ring_member_spec =
    TYPE("RingMember", struct ring_member, 0, {Py_tp_new, ring_member_new},
         {Py_tp_dealloc, ring_member_dealloc}, {Py_tp_methods, methods}, {Py_tp_members, members},
         {Py_tp_getset, properties});
