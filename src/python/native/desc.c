#include "desc.h"

static const struct choice interlaces[] = {{"progressive", GPURING_PROGRESSIVE},
                                           {"top-first", GPURING_TOP_FIELD_FIRST},
                                           {"bottom-first", GPURING_BOTTOM_FIELD_FIRST},
                                           {0}};
static const struct choice ranges[] = {
    {"limited", GPURING_RANGE_LIMITED}, {"full", GPURING_RANGE_FULL}, {0}};
static const struct choice sitings[] = {{"left", GPURING_SITING_LEFT},
                                        {"center", GPURING_SITING_CENTER},
                                        {"top-left", GPURING_SITING_TOP_LEFT},
                                        {0}};
static const struct choice orientations[] = {{"upright", GPURING_UPRIGHT},
                                             {"flip-left-right", GPURING_FLIP_LEFT_RIGHT},
                                             {"rotate-180", GPURING_ROTATE_180},
                                             {"flip-top-bottom", GPURING_FLIP_TOP_BOTTOM},
                                             {"transpose", GPURING_TRANSPOSE},
                                             {"rotate-90", GPURING_ROTATE_90},
                                             {"transverse", GPURING_TRANSVERSE},
                                             {"rotate-270", GPURING_ROTATE_270},
                                             {0}};

int to_desc(PyObject *object, void *target)
{
    return copy_packed(object, target, sizeof(struct gpuring_desc));
}

PyObject *desc_contents(const struct gpuring_frame *frame)
{
    return Py_BuildValue("y#K", &frame->desc, (Py_ssize_t)sizeof frame->desc, frame->used);
}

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

PyObject *desc_part(const struct gpuring_frame *frame, const struct gpuring_part *part)
{
    int64_t offset = (intptr_t)part->data - (intptr_t)frame->data;

    return Py_BuildValue("NLKy#N", make_text(part->name), offset, part->used, &part->desc,
                         (Py_ssize_t)sizeof part->desc, layout_of(&part->desc));
}

/* Gives the packed description, and the bytes that it spans. */
static PyObject *pack(const struct gpuring_desc *desc)
{
    int64_t size = gpuring_desc_size(desc);

    return size < 0 ? none_or_error(size)
                    : Py_BuildValue("y#L", desc, (Py_ssize_t)sizeof *desc, size);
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

static uint32_t choose_or_unknown(const char *what, PyObject *name, const struct choice *choices)
{
    return name == Py_None ? 0 : choose(what, name, choices);
}

/* Takes the fields of a gpuring.Image. */
static PyObject *pack_image(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    struct gpuring_desc desc;
    struct gpuring_image *image = &desc.image;
    const char *name;
    uint32_t width, height, align;
    PyObject *offsets, *pitches, *rate, *aspect, *interlace, *range, *siting, *orientation;
    uint8_t matrix, primaries, transfer;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "sO&O&O&OOOOOOObbbO",
            KEYWORDS("format", "width", "height", "pitch_align", "offsets", "pitches", "rate",
                     "aspect", "interlace", "range", "siting", "matrix", "primaries", "transfer",
                     "orientation"),
            &name, to_u32, &width, to_u32, &height, to_u32, &align, &offsets, &pitches, &rate,
            &aspect, &interlace, &range, &siting, &matrix, &primaries, &transfer, &orientation))
        return NULL;

    int format = gpuring_format_from_name(name);
    int result = format < 0 ? format : gpuring_desc_image(&desc, format, width, height, align);
    if (result < 0)
        return none_or_error(result);
    image->matrix = matrix;
    image->primaries = primaries;
    image->transfer = transfer;
    image->interlace = choose_or_unknown("interlace", interlace, interlaces);
    image->range = choose_or_unknown("range", range, ranges);
    image->siting = choose_or_unknown("siting", siting, sitings);
    image->orientation = choose_or_unknown("orientation", orientation, orientations);
    if (PyErr_Occurred() || !override((int64_t *)image->offset, image->planes, offsets) ||
        !override((int64_t *)image->pitch, image->planes, pitches) ||
        !PyArg_Parse(rate, "(O&O&)", to_u32, &image->rate_num, to_u32, &image->rate_den) ||
        !PyArg_Parse(aspect, "(O&O&)", to_u32, &image->aspect_num, to_u32, &image->aspect_den))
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

/* Gives the kind of content, and its fields by name. */
static PyObject *unpack(PyObject *Py_UNUSED(module), PyObject *packed)
{
    struct gpuring_desc desc;
    const struct gpuring_image *image = &desc.image;
    const struct gpuring_tensor *tensor = &desc.tensor;

    if (!to_desc(packed, &desc))
        return NULL;
    if (desc.content != GPURING_IMAGE && desc.content != GPURING_TENSOR)
        return Py_BuildValue("s{}", "bytes");

    int64_t size = gpuring_desc_size(&desc);
    if (size < 0)
        return none_or_error(size);
    if (desc.content == GPURING_TENSOR)
        return Py_BuildValue("s{s(ii)sNsN}", "tensor", "dtype", tensor->dtype, tensor->bits,
                             "shape", make_integers(tensor->shape, tensor->ndim), "strides",
                             make_integers(tensor->strides, tensor->ndim));
    return Py_BuildValue(
        "s{sssIsIsNsNs(II)s(II)szszszsisisisz}", "image", "format",
        gpuring_format_name(image->format), "width", image->width, "height", image->height,
        "offsets", make_integers((const int64_t *)image->offset, image->planes), "pitches",
        make_integers((const int64_t *)image->pitch, image->planes), "rate", image->rate_num,
        image->rate_den, "aspect", image->aspect_num, image->aspect_den, "interlace",
        name_of(image->interlace, interlaces), "range", name_of(image->range, ranges), "siting",
        name_of(image->siting, sitings), "matrix", image->matrix, "primaries", image->primaries,
        "transfer", image->transfer, "orientation", name_of(image->orientation, orientations));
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
    {"pack_image", WITH_KEYWORDS(pack_image), NULL},
    {"pack_tensor", pack_tensor, METH_VARARGS, NULL},
    {"unpack", unpack, METH_O, NULL},
    {"image_plane", image_plane, METH_VARARGS, NULL},
    {0},
};
