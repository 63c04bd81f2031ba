/* Hold: one borrowed slot. A Frame and each exported view hold a reference, and the last one to
 * go gives the slot back. */
#include "native.h"

/* Gives back a frame that nobody finished, which for a writer means that it may be half done. A
 * view can die during a graph capture, with no caller to tell: then the frame is parked. */
static void abandon(struct member *member, struct gpuring_frame *frame, gpuring_stream stream)
{
    int result;

    UNLOCKED_ON(member, result, (member->writes ? gpuring_cancel : gpuring_release)(frame, stream));

    struct parked_frame *parked = result == -EINVAL ? malloc(sizeof *parked) : NULL;
    if (parked) {
        *parked = (struct parked_frame){member->parked, frame, stream};
        member->parked = parked;
    } else {
        member->holds--;
    }
    /* The capture's own error will not say who spoilt it. */
    if (result == -EINVAL && stream == GPURING_ALL_STREAMS)
        warn_from_deallocator(gpuring_error());
}

void hold_retry_parked(struct member *member)
{
    struct parked_frame *parked = member->parked, *next;

    for (member->parked = NULL; parked; parked = next) {
        next = parked->next;
        abandon(member, parked->frame, parked->stream);
        free(parked);
    }
}

PyObject *hold_new(struct member *member, struct ring *ring, struct gpuring_frame *frame)
{
    struct hold *self = (struct hold *)PyType_GenericAlloc(hold_type, 0);

    member->holds++;
    member->taken++;
    if (!self) {
        abandon(member, frame, member_stream_in(member, ring));
        return NULL;
    }
    self->ring = (struct ring *)Py_NewRef((PyObject *)ring);
    self->member = (struct member *)Py_NewRef((PyObject *)member);
    self->frame = frame;
    self->stream = member_stream_in(member, ring);
    self->thread = PyThread_get_thread_ident();
    LIST_INSERT_HEAD(&member->held, self, link);
    return (PyObject *)self;
}

static void hold_dealloc(struct hold *self)
{
    HOLD_MODULE_LOCK();
    if (self->member) {
        if (self->frame && self->member->writes && self->member->consumer &&
            self->ring->pid == this_process)
            warn_from_deallocator(
                "a stage never closed a frame, so it was dropped from the stream");
        LIST_REMOVE(self, link);
        if (self->frame)
            abandon(self->member, self->frame, self->stream);
        Py_DECREF(self->member);
    }
    Py_DECREF(self->ring);
    free_object(self);
}

bool hold_is_held(const struct hold *self)
{
    if (self->ring->pid != this_process)
        raise_error(-ECHILD, "a frame does not survive fork: open the ring again in the child");
    else if (!self->frame)
        PyErr_SetString(PyExc_ValueError, "the frame is closed");
    else
        return true;
    return false;
}

PyObject *frame_fields(const struct gpuring_frame *frame)
{
    return Py_BuildValue(
        "y#Ky#KLIKLIKKKLII", &frame->desc, (Py_ssize_t)sizeof frame->desc, frame->used,
        frame->metadata_used ? frame->metadata : "", (Py_ssize_t)frame->metadata_used,
        frame->source_number, frame->source_time_ns, frame->slot, frame->sequence,
        frame->publish_time_ns, frame->producer, frame->skipped, frame->lost, frame->dropped,
        frame->capture_time_ns, frame->capture_clock, frame->damaged);
}

static PyObject *hold_fields(struct hold *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    return hold_is_held(self) ? frame_fields(self->frame) : NULL;
}

static PyObject *hold_describe(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_desc desc;
    uint64_t used;

    if (!PyArg_ParseTuple(args, "O&O&", to_desc, &desc, to_u64, &used) || !hold_is_held(self))
        return NULL;
    self->frame->desc = desc;
    self->frame->used = used;
    return Py_NewRef(Py_None);
}

static PyObject *hold_annotate(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    const char *metadata;
    Py_ssize_t size;
    uint64_t number;
    long long time;
    int damaged;

    if (!PyArg_ParseTuple(args, "y#O&Lp", &metadata, &size, to_u64, &number, &time, &damaged) ||
        !hold_is_held(self))
        return NULL;
    if (size > self->frame->metadata_capacity)
        return PyErr_Format(PyExc_ValueError,
                            "%zd bytes of metadata do not fit the ring's metadata_size of %u", size,
                            self->frame->metadata_capacity);
    memcpy(self->frame->metadata, metadata, size);
    self->frame->metadata_used = size;
    self->frame->source_number = number;
    self->frame->source_time_ns = time;
    self->frame->damaged = damaged;
    return Py_NewRef(Py_None);
}

static PyObject *hold_set_capture(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    long long time;
    uint32_t clock;

    if (!PyArg_ParseTuple(args, "LO&", &time, to_u32, &clock) || !hold_is_held(self))
        return NULL;
    self->frame->capture_time_ns = time;
    self->frame->capture_clock = clock;
    return Py_NewRef(Py_None);
}

/* Publishes, passes on or cancels a writer's frame now, whatever views remain. */
static PyObject *hold_finish(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_frame *frame = self->frame;
    int keep, result;

    if (!PyArg_ParseTuple(args, "p", &keep))
        return NULL;
    if (!frame)
        return Py_NewRef(Py_None);
    if (self->users > 0)
        return PyErr_Format(PyExc_RuntimeError, "another thread is copying this frame");

    int (*finish)(struct gpuring_frame *, gpuring_stream) = gpuring_cancel;
    if (keep)
        finish = self->member->producer ? gpuring_publish : gpuring_release;
    self->frame = NULL;
    UNLOCKED_ON(self->member, result, finish(frame, self->stream));

    PyObject *outcome = none_or_error(result);
    if (result == -EINVAL) {
        self->frame = frame;
    } else {
        LIST_REMOVE(self, link);
        self->member->holds--;
        Py_CLEAR(self->member);
    }
    return outcome;
}

static PyObject *hold_copy_in(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_desc layout = {0};
    gpuring_stream stream;
    void *source;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&O&|O&", to_pointer, &source, to_u64, &size, to_stream, &stream,
                          to_desc, &layout) ||
        !hold_is_held(self))
        return NULL;

    const struct gpuring_image *image = layout.content == GPURING_IMAGE ? &layout.image : NULL;
    struct gpuring_frame *frame = self->frame;
    self->users++;
    UNLOCKED_ON(self->member, result, gpuring_copy_in(frame, source, size, image, stream));
    self->users--;
    return none_or_error(result);
}

static PyObject *hold_copy_out(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    void *target;
    uint64_t size;
    int result;

    if (!PyArg_ParseTuple(args, "O&O&", to_pointer, &target, to_u64, &size) || !hold_is_held(self))
        return NULL;

    const struct gpuring_frame *frame = self->frame;
    self->users++;
    UNLOCKED_ON(self->member, result,
                gpuring_copy_out(frame, target, size, NULL, GPURING_NO_STREAM));
    self->users--;
    return none_or_error(result);
}

static PyObject *hold_address(struct hold *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    return hold_is_held(self) ? PyLong_FromVoidPtr(self->frame->data) : NULL;
}

static PyMethodDef methods[] = {
    {"fields", (PyCFunction)hold_fields, METH_NOARGS, NULL},
    {"describe", (PyCFunction)hold_describe, METH_VARARGS, NULL},
    {"part", (PyCFunction)hold_part, METH_O, NULL},
    {"add_part", (PyCFunction)hold_add_part, METH_VARARGS, NULL},
    {"copy_part", (PyCFunction)hold_copy_part, METH_VARARGS, NULL},
    {"annotate", (PyCFunction)hold_annotate, METH_VARARGS, NULL},
    {"set_capture", (PyCFunction)hold_set_capture, METH_VARARGS, NULL},
    {"finish", (PyCFunction)hold_finish, METH_VARARGS, NULL},
    {"copy_in", (PyCFunction)hold_copy_in, METH_VARARGS, NULL},
    {"copy_out", (PyCFunction)hold_copy_out, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {{.name = "address", .get = (getter)hold_address}, {0}};

static PyMemberDef members[] = {
    {"ring", T_OBJECT, offsetof(struct hold, ring), READONLY, NULL},
    {"stream", T_LONG, offsetof(struct hold, stream), 0, NULL},
    {0},
};

PyType_Spec hold_spec = {
    .name = "gpuring._native.Hold",
    .basicsize = sizeof(struct hold),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, hold_dealloc},
                             {Py_tp_methods, methods},
                             {Py_tp_getset, properties},
                             {Py_tp_members, members},
                             {0}},
};
