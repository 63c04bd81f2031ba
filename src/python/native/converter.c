/* Converter: turns held frames, or a set's next ones, into a Batch. */
#include "batch.h"
#include "dlpack.h"
#include "hold.h"
#include "set.h"

struct converter {
    struct batch_pool pool;
    PyObject *stream_owner; /* keeps the stream alive until the last batch has gone */
    pid_t pid;
    bool keeps_frames;
};

static const struct choice elements[] = {{"float32", GPURING_FLOAT32},
                                         {"float16", GPURING_FLOAT16},
                                         {"bfloat16", GPURING_BFLOAT16},
                                         {"uint8", GPURING_UINT8},
                                         {0}};
static const struct choice fits[] = {{"letterbox", GPURING_FIT_LETTERBOX},
                                     {"stretch", GPURING_FIT_STRETCH},
                                     {"cover", GPURING_FIT_COVER},
                                     {0}};
static const struct choice orders[] = {{"rgb", 0}, {"bgr", GPURING_CONVERT_BGR}, {0}};
static const struct choice layouts[] = {{"nchw", 0}, {"nhwc", GPURING_CONVERT_NHWC}, {0}};

static void converter_dealloc(struct converter *self)
{
    HOLD_MODULE_LOCK();
    batch_retry_parked(&self->pool);
    WITHOUT_GIL(gpuring_converter_free(self->pool.handle));
    Py_XDECREF(self->stream_owner);
    free_object(self);
}

/* Needs no GIL. An empty batch says which GPU the library chose. */
static int start(struct converter *self, const struct gpuring_converter_options *options)
{
    struct gpuring_batch *empty;
    int result = gpuring_converter_new(options, &self->pool.handle);

    if (result == 0)
        result = gpuring_convert(self->pool.handle, NULL, 0, NULL, GPURING_NO_STREAM, &empty);
    if (result != 0)
        return result;
    self->pool.gpu = empty->gpu_ordinal;
    if (self->pool.gpu < 0)
        self->pool.stream = GPURING_NO_STREAM;
    self->pool.work_stream =
        self->pool.stream == GPURING_ALL_STREAMS ? LEGACY_STREAM : self->pool.stream;
    return gpuring_batch_release(empty, GPURING_NO_STREAM);
}

static PyObject *converter_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    struct gpuring_converter_options options = {.struct_size = sizeof options};
    float *mean = options.mean, *std = options.deviation;
    PyObject *stream_owner, *memory, *dtype, *fit = NULL, *channels = NULL, *layout = NULL;
    gpuring_stream stream;
    Py_ssize_t three;
    int antialias = 0, raw_levels = 0, both_fields = 0, keeps_frames, result;

    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "OO&Op(O&O&)O|$zOOOpppf(fff)(fff)y#:Converter",
            KEYWORDS("memory", "stream", "stream_owner", "keeps_frames", "size", "dtype", "gpu",
                     "fit", "channels", "layout", "antialias", "raw_levels", "both_fields", "scale",
                     "mean", "std", "fill"),
            &memory, to_pointer, &stream, &stream_owner, &keeps_frames, to_u32, &options.height,
            to_u32, &options.width, &dtype, &options.gpu, &fit, &channels, &layout, &antialias,
            &raw_levels, &both_fields, &options.scale, &mean[0], &mean[1], &mean[2], &std[0],
            &std[1], &std[2], &options.fill, &three))
        return NULL;
    options.memory = choose("memory", memory, memory_kinds);
    options.element = choose("dtype", dtype, elements);
    options.fit = choose("fit", fit, fits);
    options.flags = choose("channels", channels, orders) | choose("layout", layout, layouts) |
                    (antialias ? GPURING_CONVERT_ANTIALIAS : 0) |
                    (raw_levels ? GPURING_CONVERT_RAW_LEVELS : 0) |
                    (both_fields ? GPURING_CONVERT_BOTH_FIELDS : 0) |
                    (keeps_frames ? GPURING_CONVERT_KEEP_FRAMES : 0);
    if (PyErr_Occurred())
        return NULL;

    struct converter *self = (struct converter *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->pid = this_process;
    self->keeps_frames = keeps_frames;
    self->pool.stream = stream;
    self->stream_owner = Py_NewRef(stream_owner);
    WITHOUT_GIL(result = start(self, &options));
    return object_or_error(self, result);
}

/* Reads a gpuring._target.Target, or None. Gives false with an exception. */
static bool begin(struct converter *self, PyObject *target, struct gpuring_convert_request *request)
{
    PyObject *views;

    *request = (struct gpuring_convert_request){.struct_size = sizeof *request};
    if (self->pid != this_process) {
        raise_error(-ECHILD, "a converter does not survive fork: make it again in the child");
        return false;
    }
    batch_retry_parked(&self->pool);
    return target == Py_None ||
           PyArg_ParseTuple(target, "O&O&O&O", to_pointer, &request->tensor, to_u32,
                            &request->tensor_rows, to_pointer, &request->fresh, &views);
}

/* As gpuring_convert(), and needs no GIL. With no promised stream, the work goes on the legacy
 * default one. Any other may be writing the frames or using the caller's tensor, and must then come
 * first. They all wait for that tensor too, since nobody asks for it and so names a stream. */
static int convert(struct converter *self, struct gpuring_frame *const *frames, uint32_t count,
                   const struct gpuring_convert_request *request, bool has_writer,
                   struct gpuring_batch **batch)
{
    struct gpuring_converter *handle = self->pool.handle;
    gpuring_stream ours = self->pool.work_stream, all = GPURING_ALL_STREAMS;
    bool is_shared = self->pool.stream == all && (request->tensor || has_writer);
    int result = is_shared ? gpuring_converter_order(handle, all, ours) : 0;
    bool is_refused = result < 0;

    if (!is_refused)
        result = gpuring_convert(handle, frames, count, request, ours, batch);
    if ((is_refused || result == -EINVAL) && !self->keeps_frames)
        gpuring_release_many(frames, count, GPURING_NO_STREAM);
    /* Boxes may be freed as soon as we return, on whichever stream made them. */
    if (result == 0 && self->pool.stream == all && (request->tensor || request->cuts)) {
        result = gpuring_converter_order(handle, ours, all);
        if (result < 0)
            gpuring_batch_release(*batch, GPURING_NO_STREAM);
    }
    return result;
}

/* Needs the turn, but no GIL. Converting releases the frames, and their rings' names go with them,
 * so those are copied first, with slashes between them. */
static int take(struct converter *self, struct member *set, struct taking *taking,
                const struct gpuring_convert_request *request, char **names,
                struct gpuring_batch **batch)
{
    int count = taking->count = set_acquire(set, taking);

    if (count < 0)
        return count;
    char *end = *names = malloc(count * (GPURING_MAX_NAME + 1));
    for (int i = 0; end && i < count; i++)
        end = stpcpy(stpcpy(end, i ? "/" : ""), gpuring_frame_ring_name(taking->frames[i]));
    int result = convert(self, taking->frames, count, request, false, batch);
    for (int i = 0; result < 0 && self->keeps_frames && i < count; i++)
        hold_give_up(set, taking->frames[i], GPURING_NO_STREAM);
    return result;
}

/* Acquires and converts. As Set.take() does, it adds to a list: a batch, its names, and the holds
 * of its frames or None. */
static PyObject *converter_take(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_convert_request request;
    struct gpuring_batch *batch = NULL;
    struct taking taking;
    struct member *set;
    PyObject *target, *results;
    char *names = NULL;

    if (!PyArg_ParseTuple(args, "O!OO&O&O!", set_type, &set, &target, to_set_request,
                          &taking.request, to_timeout, &taking.timeout_ns, &PyList_Type,
                          &results) ||
        !begin(self, target, &request))
        return NULL;
    request.indexes = request.tensor ? taking.indexes : NULL;

    int result = wait_begin(set, TURN_IN_ORDER, &taking.timeout_ns);
    request.set = request.tensor ? set->set : NULL;
    if (result == 0)
        WITHOUT_GIL_ON(set, result = take(self, set, &taking, &request, &names, &batch));
    stop_if_exiting();
    set->taken += result == 0;
    if (result == 0) {
        PyObject *holds = self->keeps_frames
                              ? set_holds(set, taking.frames, taking.count, self->pool.work_stream)
                              : Py_NewRef(Py_None);
        append_new(results,
                   Py_BuildValue("NNN", batch_new(&self->pool, batch, target),
                                 names ? PyUnicode_DecodeFSDefault(names) : PyErr_NoMemory(),
                                 holds));
    }
    free(names);
    return wait_outcome(set, result);
}

static int outdate(struct converter *self, struct member *set,
                   const struct gpuring_convert_request *request)
{
    struct gpuring_batch *batch;
    int result = convert(self, NULL, 0, request, false, &batch);

    wait_end(set);
    return result < 0 ? result : gpuring_batch_release(batch, self->pool.work_stream);
}

/* Converts no frame into the caller's tensor, which fills the rows of a set's dead rings. */
static PyObject *converter_outdate(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct gpuring_convert_request request;
    struct member *set;
    PyObject *target;
    int64_t timeout_ns = 0;

    if (!PyArg_ParseTuple(args, "O!O", set_type, &set, &target) || !begin(self, target, &request))
        return NULL;
    /* Another thread that has the turn will do it. */
    if (!request.tensor || wait_begin(set, TURN_IN_ORDER, &timeout_ns) < 0)
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    request.indexes = &(uint32_t){0};
    request.set = set->set;

    int result;
    WITHOUT_GIL_ON(set, result = outdate(self, set, &request));
    stop_if_exiting();
    return none_or_error(result);
}

/* Gives -1 with an exception for too many. */
static int count_sources(PyObject *sources)
{
    Py_ssize_t count = PyTuple_Size(sources);

    if (count <= GPURING_BATCH_MAX_ROWS)
        return (int)count;
    PyErr_Format(PyExc_ValueError, "a batch has at most %d frames, not %zd", GPURING_BATCH_MAX_ROWS,
                 count);
    return -1;
}

/* Reads (hold, box) pairs. Gives their number, or -1 with an exception. */
static int read_sources(PyObject *sources, struct hold **holds, struct gpuring_box *boxes)
{
    int count = count_sources(sources);

    for (int i = 0; i < count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(sources, i), "O!(dddd)", hold_type, &holds[i],
                              &boxes[i].left, &boxes[i].top, &boxes[i].right, &boxes[i].bottom))
            return -1;
    return count;
}

/* For a converter that keeps frames. */
static PyObject *convert_holds(struct converter *self, struct hold **holds, int count,
                               const struct gpuring_convert_request *request, PyObject *target)
{
    struct gpuring_frame *frames[GPURING_BATCH_MAX_ROWS];
    struct gpuring_batch *handle = NULL;
    bool has_writer = false;
    int result;

    for (int i = 0; i < count; i++)
        if (!hold_is_held(holds[i]))
            return NULL;
    for (int i = 0; i < count; i++) {
        frames[i] = holds[i]->frame;
        holds[i]->users++;
        has_writer |= holds[i]->member->writes;
    }
    WITHOUT_GIL(result = convert(self, frames, count, request, has_writer, &handle));
    for (int i = 0; i < count; i++)
        holds[i]->users--;
    return result < 0 ? none_or_error(result) : batch_new(&self->pool, handle, target);
}

static PyObject *converter_convert(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct hold *holds[GPURING_BATCH_MAX_ROWS];
    struct gpuring_box boxes[GPURING_BATCH_MAX_ROWS];
    struct gpuring_convert_request request;
    PyObject *sources, *target;

    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &sources, &target) ||
        !begin(self, target, &request))
        return NULL;

    int count = read_sources(sources, holds, boxes);
    request.boxes = boxes;
    return count < 0 ? NULL : convert_holds(self, holds, count, &request, target);
}

/* Reads a hold, its place among an earlier batch's frames, and a gpuring._cuts.Boxes. */
static bool read_cuts(PyObject *source, const struct gpuring_batch *earlier, struct hold **hold,
                      struct gpuring_cuts *cuts)
{
    PyObject *element, *owner;
    uint32_t position;

    *cuts = (struct gpuring_cuts){0};
    if (!PyArg_ParseTuple(source, "O!O&(O&O&OO&O&O&O)", hold_type, hold, to_u32, &position,
                          to_pointer, &cuts->edges, to_u32, &cuts->count, &element, to_u32,
                          &cuts->box_stride, to_u32, &cuts->edge_stride, to_u32, &cuts->on_gpu,
                          &owner))
        return false;
    cuts->element = choose("dtype", element, elements);
    if (position < earlier->count)
        cuts->row = earlier->rows[position];
    else
        PyErr_Format(PyExc_IndexError, "the batch has no frame %u", position);
    return !PyErr_Occurred();
}

static PyObject *converter_cut(struct converter *self, PyObject *args)
{
    HOLD_MODULE_LOCK();
    struct hold *holds[GPURING_BATCH_MAX_ROWS];
    struct gpuring_cuts cuts[GPURING_BATCH_MAX_ROWS];
    struct gpuring_convert_request request;
    PyObject *earlier, *sources, *target;

    if (!PyArg_ParseTuple(args, "O!O!O", batch_type, &earlier, &PyTuple_Type, &sources, &target) ||
        !begin(self, target, &request))
        return NULL;

    int count = count_sources(sources);
    for (int i = 0; i < count; i++)
        if (!read_cuts(PyTuple_GetItem(sources, i), batch_handle(earlier), &holds[i], &cuts[i]))
            return NULL;
    request.cuts = cuts;
    return count < 0 ? NULL : convert_holds(self, holds, count, &request, target);
}

static PyMethodDef methods[] = {
    {"convert", (PyCFunction)converter_convert, METH_VARARGS, NULL},
    {"cut", (PyCFunction)converter_cut, METH_VARARGS, NULL},
    {"outdate", (PyCFunction)converter_outdate, METH_VARARGS, NULL},
    {"take", (PyCFunction)converter_take, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    FIELD("gpu", T_INT, batch_pool, gpu),
    FIELD("stream", T_LONG, batch_pool, work_stream),
    {0},
};

PyType_Spec converter_spec =
    TYPE("Converter", struct converter, 0, {Py_tp_new, converter_new},
         {Py_tp_dealloc, converter_dealloc}, {Py_tp_methods, methods}, {Py_tp_members, members});
