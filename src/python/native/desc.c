/* Descriptions. Python keeps a struct gpuring_desc as bytes, and only this file looks inside. */
#include "native.h"

int to_desc(PyObject *object, void *target)
{
    if (!PyBytes_Check(object) || PyBytes_Size(object) != sizeof(struct gpuring_desc)) {
        PyErr_SetString(PyExc_TypeError, "not a packed description");
        return 0;
    }
    memcpy(target, PyBytes_AsString(object), sizeof(struct gpuring_desc));
    return 1;
}

/* Gives the packed description, and the bytes that it spans. */
static PyObject *pack(const struct gpuring_desc *desc)
{
    int64_t size = desc->content == GPURING_BYTES ? 0 : gpuring_desc_size(desc);

    if (size < 0)
        return none_or_error(size);
    return Py_BuildValue("y#L", desc, (Py_ssize_t)sizeof *desc, size);
}

static PyObject *pack_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args))
{
    static const struct gpuring_desc desc = {.content = GPURING_BYTES};

    return pack(&desc);
}

/* None keeps the library's values. */
static bool override(int64_t *values, uint32_t count, PyObject *tuple)
{
    if (tuple == Py_None)
        return true;
    if (PyTuple_Size(tuple) == count)
        return read_integers(tuple, values, count) >= 0;
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "%R should have %u entries", tuple, count);
    return false;
}

/* Puts each plane after the one before, at the pitches that the image now has. */
static void stack_planes(struct gpuring_image *image)
{
    struct gpuring_plane plane = {.struct_size = sizeof plane};

    for (uint32_t i = 1; i < image->planes && gpuring_image_plane(image, i - 1, &plane) == 0; i++)
        image->offset[i] = image->offset[i - 1] + image->pitch[i - 1] * plane.rows;
}

static PyObject *pack_image(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct gpuring_desc desc;
    struct gpuring_image *image = &desc.image;
    const char *name;
    uint32_t width, height, align;
    PyObject *offsets, *pitches, *details;

    if (!PyArg_ParseTuple(args, "sO&O&O&OOO!", &name, to_u32, &width, to_u32, &height, to_u32,
                          &align, &offsets, &pitches, &PyTuple_Type, &details))
        return NULL;

    int format = gpuring_format_from_name(name);
    int result = format < 0 ? format : gpuring_desc_image(&desc, format, width, height, align);
    if (result < 0)
        return none_or_error(result);
    if (!override((int64_t *)image->offset, image->planes, offsets) ||
        !override((int64_t *)image->pitch, image->planes, pitches) ||
        !PyArg_ParseTuple(details, "(O&O&)(O&O&)bbbbbbb", to_u32, &image->rate_num, to_u32,
                          &image->rate_den, to_u32, &image->aspect_num, to_u32, &image->aspect_den,
                          &image->interlace, &image->range, &image->siting, &image->matrix,
                          &image->primaries, &image->transfer, &image->orientation))
        return NULL;
    if (offsets == Py_None && pitches != Py_None)
        stack_planes(image);
    return pack(&desc);
}

static PyObject *pack_tensor(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct gpuring_desc desc;
    int64_t shape[GPURING_MAX_DIMS];
    uint32_t code, bits;
    PyObject *extents, *strides;

    if (!PyArg_ParseTuple(args, "(O&O&)OO", to_u32, &code, to_u32, &bits, &extents, &strides))
        return NULL;

    int ndim = read_integers(extents, shape, GPURING_MAX_DIMS);
    if (ndim < 0)
        return NULL;
    int result = gpuring_desc_tensor(&desc, code, bits, ndim, shape);
    if (result < 0)
        return none_or_error(result);
    return override(desc.tensor.strides, ndim, strides) ? pack(&desc) : NULL;
}

static PyObject *unpack(PyObject *Py_UNUSED(module), PyObject *packed)
{
    struct gpuring_desc desc;
    const struct gpuring_image *image = &desc.image;
    const struct gpuring_tensor *tensor = &desc.tensor;

    if (!to_desc(packed, &desc))
        return NULL;
    if (desc.content != GPURING_IMAGE && desc.content != GPURING_TENSOR)
        return Py_BuildValue("s()", "bytes");

    int64_t size = gpuring_desc_size(&desc);
    if (size < 0)
        return none_or_error(size);
    if (desc.content == GPURING_TENSOR)
        return Py_BuildValue("s((ii)NN)", "tensor", tensor->dtype, tensor->bits,
                             make_integers(tensor->shape, tensor->ndim),
                             make_integers(tensor->strides, tensor->ndim));
    return Py_BuildValue(
        "s(sIINN(II)(II)iiiiiii)", "image", gpuring_format_name(image->format), image->width,
        image->height, make_integers((const int64_t *)image->offset, image->planes),
        make_integers((const int64_t *)image->pitch, image->planes), image->rate_num,
        image->rate_den, image->aspect_num, image->aspect_den, image->interlace, image->range,
        image->siting, image->matrix, image->primaries, image->transfer, image->orientation);
}

static PyObject *image_plane(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct gpuring_plane plane = {.struct_size = sizeof plane};
    struct gpuring_desc desc;
    uint32_t index;

    if (!PyArg_ParseTuple(args, "O&O&", to_desc, &desc, to_u32, &index))
        return NULL;

    int result = gpuring_image_plane(&desc.image, index, &plane);
    if (result < 0)
        return none_or_error(result);
    return Py_BuildValue("IIII", plane.rows, plane.columns, plane.channels, plane.sample_size);
}

PyMethodDef desc_functions[] = {
    {"pack_bytes", pack_bytes, METH_NOARGS, NULL},
    {"pack_image", pack_image, METH_VARARGS, NULL},
    {"pack_tensor", pack_tensor, METH_VARARGS, NULL},
    {"unpack", unpack, METH_O, NULL},
    {"image_plane", image_plane, METH_VARARGS, NULL},
    {0},
};
