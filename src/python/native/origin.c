#include "origin.h"

const struct choice capture_clocks[] = {{"arrival", GPURING_CLOCK_ARRIVAL},
                                        {"driver", GPURING_CLOCK_DRIVER},
                                        {"camera", GPURING_CLOCK_CAMERA},
                                        {0}};

PyObject *make_frame_id(struct gpuring_frame_id id)
{
    return id.ring ? Py_BuildValue("KK", id.ring, id.sequence) : Py_NewRef(Py_None);
}

PyObject *make_origin(const struct gpuring_frame_origin *origin)
{
    const char *clock = name_of(origin->capture_clock, capture_clocks);

    return Py_BuildValue("NNNzNNN", PyUnicode_DecodeFSDefault(origin->ring),
                         make_frame_id(origin->id),
                         make_time(clock ? origin->capture_time_ns : GPURING_NO_TIME), clock,
                         make_time(origin->publish_time_ns), make_frame_id(origin->parent),
                         make_frame_id(origin->source_id));
}

static int to_frame_id(PyObject *object, void *target)
{
    struct gpuring_frame_id *id = target;

    return object == Py_None ||
           PyArg_Parse(object, "(O&O&)", to_u64, &id->ring, to_u64, &id->sequence);
}

static int to_time(PyObject *object, void *target)
{
    *(int64_t *)target = object == Py_None ? GPURING_NO_TIME : PyLong_AsLongLong(object);
    return !PyErr_Occurred();
}

static int to_ring_name(PyObject *object, void *target)
{
    PyObject *name;

    if (!PyUnicode_FSConverter(object, &name))
        return 0;
    if (PyBytes_Size(name) > GPURING_MAX_NAME)
        PyErr_Format(PyExc_ValueError, "an origin's ring has a name of up to %d bytes",
                     GPURING_MAX_NAME);
    else
        memcpy(target, PyBytes_AsString(name), PyBytes_Size(name));
    Py_DECREF(name);
    return !PyErr_Occurred();
}

int to_origin(PyObject *object, void *target)
{
    struct gpuring_frame_origin *origin = target;
    PyObject *clock;

    *origin = (struct gpuring_frame_origin){0};
    if (!PyArg_Parse(object, "(O&O&O&OO&O&O&)", to_ring_name, origin->ring, to_frame_id,
                     &origin->id, to_time, &origin->capture_time_ns, &clock, to_time,
                     &origin->publish_time_ns, to_frame_id, &origin->parent, to_frame_id,
                     &origin->source_id))
        return 0;
    if (clock == Py_None || origin->capture_time_ns == GPURING_NO_TIME)
        origin->capture_time_ns = 0;
    else
        origin->capture_clock = choose("capture_clock", clock, capture_clocks);
    return !PyErr_Occurred();
}
