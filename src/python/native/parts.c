/* The named parts of a held frame. */
#include "native.h"

/* A tensor's layout, as gpuring._view.Layout has it, or None. Shapes may change with every frame,
 * which would defeat Python's caches. */
static PyObject *layout_of(const struct gpuring_desc *desc)
{
    const struct gpuring_tensor *tensor = &desc->tensor;
    int64_t strides[GPURING_MAX_DIMS];

    if (desc->content != GPURING_TENSOR)
        return Py_NewRef(Py_None);
    for (uint32_t axis = 0; axis < tensor->ndim; axis++)
        if (__builtin_mul_overflow(tensor->strides[axis], tensor->bits / 8, &strides[axis]))
            strides[axis] = 0; /* only an axis that is never stepped along can have it */
    return Py_BuildValue("(ii)NN", tensor->dtype, tensor->bits,
                         make_integers(tensor->shape, tensor->ndim),
                         make_integers(strides, tensor->ndim));
}

static PyObject *part_fields(const struct gpuring_part *part)
{
    return Py_BuildValue("NIKKy#N", make_text(part->name), part->index, part->offset, part->used,
                         &part->desc, (Py_ssize_t)sizeof part->desc, layout_of(&part->desc));
}

/* key is a name or an index. Gives None if there is no such part. */
PyObject *hold_part(struct hold *hold, PyObject *key)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    const char *name = NULL;
    uint32_t index = 0;

    if (!(PyLong_Check(key) ? to_u32(key, &index) : PyArg_Parse(key, "s", &name)) ||
        !hold_is_held(hold))
        return NULL;

    int result = name ? gpuring_find_part(hold->frame, name, &part)
                      : gpuring_get_part(hold->frame, index, &part);
    return result < 0 ? none_or_error(result == -ENOENT ? 0 : result) : part_fields(&part);
}

static bool add_part(struct hold *hold, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part)
{
    if (!hold_is_held(hold))
        return false;

    int result = gpuring_add_part(hold->frame, name, desc, part);
    /* A ValueError, as for a whole frame that does not fit. */
    if (result < 0)
        raise_error(result == -ENOSPC ? -EINVAL : result, gpuring_error());
    return result == 0;
}

PyObject *hold_add_part(struct hold *hold, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc;
    const char *name;

    if (!PyArg_ParseTuple(args, "sO&", &name, to_desc, &desc) ||
        !add_part(hold, name, &desc, &part))
        return NULL;
    return part_fields(&part);
}

/* Adds a part, and fills it. */
PyObject *hold_copy_part(struct hold *hold, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc;
    gpuring_stream stream;
    const char *name;
    void *source;
    int result;

    if (!PyArg_ParseTuple(args, "sO&O&O&", &name, to_desc, &desc, to_pointer, &source, to_stream,
                          &stream) ||
        !add_part(hold, name, &desc, &part))
        return NULL;
    hold->users++;
    UNLOCKED_ON(hold->member, result,
                gpuring_buffer_copy(hold->ring->handle, part.data, source, part.used, stream));
    hold->users--;
    return none_or_error(result);
}
