#include "drive.h"

#include "batch.h"
#include "desc.h"
#include "wait.h"

PyTypeObject *drive_type;
static unsigned long drives_made;

static PyObject *drive_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    HOLD_MODULE_LOCK();
    struct gpuring_drive_options options = {.struct_size = sizeof options};
    struct gpuring_desc desc;
    struct member *member;
    PyObject *owners, *converter = NULL, *packed = NULL;
    int result = -ECANCELED;

    /* Only gpuring._drive calls this, so the types are trusted. */
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OOO&O&|$O&O&O&OO",
                                     KEYWORDS("member", "owners", "graph", "stream", "buffer",
                                              "size", "cell", "converter", "desc"),
                                     &member, &owners, to_pointer, &options.graph, to_pointer,
                                     &options.stream, to_pointer, &options.buffer, to_u64,
                                     &options.size, to_pointer, &options.cell, &converter,
                                     &packed) ||
        (packed && !to_desc(packed, &desc)))
        return NULL;
    options.converter = converter ? ((struct batch_pool *)converter)->handle : NULL;
    options.desc = packed ? &desc : NULL;

    struct drive *self = (struct drive *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->owners = Py_NewRef(owners);
    self->stream = options.stream;
    self->number = ++drives_made;
    if (!member->closed)
        WITHOUT_GIL_ON(member,
                       result = gpuring_drive_new(member->consumer, &options, &self->handle));
    return object_or_error(self, result);
}

static void drive_dealloc(struct drive *self)
{
    HOLD_MODULE_LOCK();
    WITHOUT_GIL(gpuring_drive_free(self->handle));
    Py_DECREF(self->owners);
    free_object(self);
}

static PyObject *ahead_of(struct drive *self, void *Py_UNUSED(closure))
{
    return PyLong_FromUnsignedLongLong(gpuring_drive_ahead(self->handle));
}

static PyObject *transform_of(struct drive *self, void *Py_UNUSED(closure))
{
    const struct gpuring_batch_row *row = gpuring_drive_row(self->handle);

    if (!row)
        return PyErr_Format(PyExc_ValueError, "the drive has converted no frame");
    const double *map = row->to_source;
    return Py_BuildValue("(ddd)(ddd)", map[0], map[1], map[2], map[3], map[4], map[5]);
}

static PyGetSetDef properties[] = {{.name = "ahead", .get = (getter)ahead_of},
                                   {.name = "transform", .get = (getter)transform_of},
                                   {0}};

PyType_Spec drive_spec = TYPE("Drive", struct drive, 0, {Py_tp_new, drive_new},
                              {Py_tp_dealloc, drive_dealloc}, {Py_tp_getset, properties});
