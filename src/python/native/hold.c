#include "hold.h"

#include "desc.h"
#include "facts.h"
#include "room.h"

PyTypeObject *hold_type;

PyObject *hold_new(struct member *member, struct ring *ring, struct gpuring_frame *frame)
{
    struct hold *self = (struct hold *)PyType_GenericAlloc(hold_type, 0);

    member->arriving = NULL;
    member->holds++;
    member->taken++;
    if (!self) {
        member_abandon(member, frame, member_stream_in(member, ring),
                       member->writes || member->is_worker);
        return NULL;
    }
    self->ring = (struct ring *)Py_NewRef((PyObject *)ring);
    self->member = (struct member *)Py_NewRef((PyObject *)member);
    self->frame = frame;
    self->stream = member_stream_in(member, ring);
    self->cancels = member->writes;
    self->is_open_job = member->is_worker;
    self->thread = PyThread_get_thread_ident();
    LIST_INSERT_HEAD(&member->held, self, link);
    return (PyObject *)self;
}

PyObject *hold_in_its_ring(struct member *member, struct gpuring_frame *frame)
{
    struct gpuring *handle;
    int result = gpuring_frame_ring(frame, &handle);
    PyObject *ring = result < 0 ? none_or_error(result) : ring_wrap(handle);

    if (!ring) {
        hold_give_up(member, frame, GPURING_NO_STREAM);
        return NULL;
    }
    PyObject *hold = hold_new(member, (struct ring *)ring, frame);
    Py_DECREF(ring);
    return hold;
}

int hold_take(struct member *member, uint64_t size, struct drive *drive, int64_t timeout_ns,
              PyObject *holds)
{
    /* Another thread may close the member as soon as the call returns. */
    struct ring *ring = (struct ring *)Py_NewRef((PyObject *)member->ring);
    gpuring_stream stream = member_stream_in(member, ring);
    struct gpuring_frame **frame = &member->arriving;
    int result;

    timeout_ns += !timeout_ns; /* after a mere poll, the library would not say whom it waited for */
    WITHOUT_GIL_ON(
        member, result = member->producer ? room_reserve(member->producer, size, timeout_ns, frame)
                         : drive          ? gpuring_drive_next(drive->handle, timeout_ns, frame)
                                 : gpuring_acquire(member->consumer, stream, timeout_ns, frame));
    stop_if_exiting();
    PyObject *hold = result == 0 ? hold_new(member, ring, *frame) : NULL;
    if (hold && drive)
        hold_note_run((struct hold *)hold, drive);
    if (result == 0 && !append_new(holds, hold))
        result = -ENOMEM;
    Py_DECREF(ring);
    return result;
}

static void hold_dealloc(struct hold *self)
{
    HOLD_MODULE_LOCK();
    if (self->member) {
        if (self->frame && self->member->writes && (self->member->consumer || self->member->set) &&
            self->ring->pid == this_process)
            warn_from_deallocator(
                "a stage never closed a frame, so it was dropped from the stream");
        LIST_REMOVE(self, link);
        if (self->frame)
            member_abandon(self->member, self->frame, self->stream, self->cancels);
        Py_DECREF(self->member);
    }
    if (self->keeps_mapping)
        gpuring_release_mapping(self->ring->handle, self->kept_generation);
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

static PyObject *hold_contents(struct hold *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    return hold_is_held(self) ? desc_contents(self->frame) : NULL;
}

static PyObject *hold_read_facts(struct hold *self, PyObject *object)
{
    HOLD_MODULE_LOCK();
    return hold_is_held(self) &&
                   facts_read(self->frame, gpuring_frame_ring_name(self->frame), object)
               ? desc_contents(self->frame)
               : NULL;
}

static PyObject *hold_write_facts(struct hold *self, PyObject *values)
{
    HOLD_MODULE_LOCK();
    self->users++; /* reading a value may run Python code, and so other threads */
    bool ok = hold_is_held(self) && facts_write(self->frame, values);
    self->users--;
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *hold_describe(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_desc desc;
    uint64_t used;

    if (!PyArg_ParseTuple(args, "O&O&", to_desc, &desc, to_u64, &used) || !hold_is_held(self))
        return NULL;

    struct gpuring_frame *frame = self->frame;
    bool may_move = self->member->producer && !self->is_described && !self->is_lent;
    if (used > frame->used && !room_for_first_part(frame, used, may_move))
        return NULL;
    frame->desc = desc;
    frame->used = used;
    self->is_described = true;
    return Py_NewRef(Py_None);
}

static PyObject *hold_drop_parts(struct hold *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    if (!hold_is_held(self))
        return NULL;
    self->frame->parts = self->frame->parts > 0;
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
    WITHOUT_GIL_ON(self->member, result = finish(frame, self->stream));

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

void hold_end_job(struct hold *self, bool failed)
{
    if (self->is_open_job)
        self->cancels = failed;
    self->is_open_job = false;
}

static PyObject *end_job(struct hold *self, PyObject *failed)
{
    HOLD_MODULE_LOCK();
    hold_end_job(self, failed == Py_True);
    return Py_NewRef(Py_None);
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
    WITHOUT_GIL_ON(self->member,
                   result = gpuring_copy_out(frame, target, size, NULL, GPURING_NO_STREAM));
    self->users--;
    return none_or_error(result);
}

/* key is a name or an index. Gives None if there is no such part. */
static PyObject *hold_part(struct hold *self, PyObject *key)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    const char *name = NULL;
    uint32_t index = 0;

    if (!(PyLong_Check(key) ? to_u32(key, &index) : PyArg_Parse(key, "s", &name)) ||
        !hold_is_held(self))
        return NULL;

    int result = name ? gpuring_find_part(self->frame, name, &part)
                      : gpuring_get_part(self->frame, index, &part);
    return result < 0 ? none_or_error(result == -ENOENT ? 0 : result)
                      : desc_part(self->frame, &part);
}

static bool add_part(struct hold *self, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part)
{
    return hold_is_held(self) && room_add_part(self->frame, self->is_described, name, desc, part);
}

static PyObject *hold_add_part(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc;
    const char *name;

    if (!PyArg_ParseTuple(args, "sO&", &name, to_desc, &desc) ||
        !add_part(self, name, &desc, &part))
        return NULL;
    return desc_part(self->frame, &part);
}

/* Copies an array in, as the whole frame or, if it has a name, as a part. */
static PyObject *hold_copy_in(struct hold *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc, layout = {0};
    gpuring_stream stream;
    const char *name;
    void *source;
    uint64_t size;
    int result = 0;

    if (!PyArg_ParseTuple(args, "zO&O&O&O&|O&", &name, to_desc, &desc, to_pointer, &source, to_u64,
                          &size, to_pointer, &stream, to_desc, &layout) ||
        !(name ? add_part(self, name, &desc, &part) : hold_is_held(self)))
        return NULL;

    const struct gpuring_image *image = layout.content == GPURING_IMAGE ? &layout.image : NULL;
    struct gpuring_frame *frame = self->frame;
    if (!name) {
        frame->desc = desc;
        frame->used = size;
        self->is_described = true;
    }
    self->users++;
    if (size > 0)
        WITHOUT_GIL_ON(self->member,
                       result = name ? gpuring_buffer_copy(self->ring->handle, part.data, source,
                                                           part.used, stream)
                                     : gpuring_copy_in(frame, source, size, image, stream));
    self->users--;
    return none_or_error(result);
}

static PyObject *hold_address(struct hold *self, void *Py_UNUSED(closure))
{
    HOLD_MODULE_LOCK();
    if (!hold_is_held(self))
        return NULL;
    if (!self->is_lent && self->ring->memory.grows && self->member->writes) {
        self->keeps_mapping = gpuring_keep_mapping(self->frame) == 0;
        self->kept_generation = self->frame->generation;
    }
    self->is_lent = true;
    return PyLong_FromVoidPtr(self->frame->data);
}

static PyMethodDef methods[] = {
    {"contents", (PyCFunction)hold_contents, METH_NOARGS, NULL},
    {"read_facts", (PyCFunction)hold_read_facts, METH_O, NULL},
    {"write_facts", (PyCFunction)hold_write_facts, METH_O, NULL},
    {"describe", (PyCFunction)hold_describe, METH_VARARGS, NULL},
    {"drop_parts", (PyCFunction)hold_drop_parts, METH_NOARGS, NULL},
    {"part", (PyCFunction)hold_part, METH_O, NULL},
    {"add_part", (PyCFunction)hold_add_part, METH_VARARGS, NULL},
    {"end_job", (PyCFunction)end_job, METH_O, NULL},
    {"finish", (PyCFunction)hold_finish, METH_VARARGS, NULL},
    {"copy_in", (PyCFunction)hold_copy_in, METH_VARARGS, NULL},
    {"copy_out", (PyCFunction)hold_copy_out, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {{.name = "address", .get = (getter)hold_address}, {0}};

static PyMemberDef members[] = {
    FIELD("ring", T_OBJECT, hold, ring),
    FIELD("call_failed", T_BOOL, hold, call_failed),
    {"stream", T_LONG, offsetof(struct hold, stream), 0, NULL},
    {0},
};

PyType_Spec hold_spec =
    TYPE("Hold", struct hold, Py_TPFLAGS_DISALLOW_INSTANTIATION, {Py_tp_dealloc, hold_dealloc},
         {Py_tp_methods, methods}, {Py_tp_getset, properties}, {Py_tp_members, members});
