#include "facts.h"

#include "origin.h"

enum fact_type { METADATA, TIME, U32, U64 };

struct fact {
    const char *name;
    size_t offset;
    enum fact_type type;
    PyObject *key; /* the name, interned */
};

#define FACT(type, name)                                                                           \
    {#name, offsetof(struct gpuring_frame, name),                                                  \
     _Generic((type)0, void *: METADATA, int64_t: TIME, uint32_t: U32, uint64_t: U64), NULL},
#define WRITTEN_FACTS FACT(void *, metadata) GPURING_WRITTEN_FACTS(FACT)

static struct fact facts[] = {WRITTEN_FACTS FACT(uint32_t, slot) GPURING_ACQUIRED_FACTS(FACT)};

enum {
    ALL = sizeof facts / sizeof facts[0],
    WRITTEN = sizeof(struct fact[]){WRITTEN_FACTS} / sizeof facts[0],
};

static PyObject *ring_id_key, *ring_name_key, *origin_key, *source_id_key;

bool facts_start(PyObject *module)
{
    PyObject *written = PyFrozenSet_New(NULL);
    ring_id_key = PyUnicode_InternFromString("_ring_id");
    ring_name_key = PyUnicode_InternFromString("_ring_name");
    origin_key = PyUnicode_InternFromString("_origin");
    source_id_key = PyUnicode_InternFromString("_source_id");
    bool ok = written && ring_id_key && ring_name_key && origin_key && source_id_key;

    for (int i = 0; ok && i < ALL; i++) {
        facts[i].key = PyUnicode_InternFromString(facts[i].name);
        ok = facts[i].key && (i >= WRITTEN || PySet_Add(written, facts[i].key) == 0);
    }
    ok = ok && PyModule_AddObjectRef(module, "WRITTEN_FACTS", written) == 0;
    Py_XDECREF(written);
    return ok;
}

static PyObject *read_fact(const struct gpuring_frame *frame, const struct fact *fact)
{
    const void *field = (const char *)frame + fact->offset;

    if (field == &frame->damaged)
        return PyBool_FromLong(frame->damaged);
    if (field == &frame->capture_clock)
        return Py_BuildValue("z", name_of(frame->capture_clock, capture_clocks));
    if (field == &frame->capture_time_ns && !name_of(frame->capture_clock, capture_clocks))
        return Py_NewRef(Py_None);
    if (fact->type == METADATA)
        return PyBytes_FromStringAndSize(frame->metadata, frame->metadata_used);
    if (fact->type == TIME)
        return make_time(*(int64_t *)field);
    return PyLong_FromUnsignedLong(fact->type == U32 ? *(uint32_t *)field : *(uint64_t *)field);
}

/* Takes over value, which is NULL if making it failed. */
static bool set_new(PyObject *object, PyObject *key, PyObject *value)
{
    bool ok = value && PyObject_SetAttr(object, key, value) == 0;

    Py_XDECREF(value);
    return ok;
}

bool facts_read(const struct gpuring_frame *frame, const char *ring_name, PyObject *object)
{
    bool ok = true;

    for (int i = 0; ok && i < ALL; i++) {
        const char *field = (const char *)frame + facts[i].offset;

        if (facts[i].type != U64 || *(const uint64_t *)field)
            ok = set_new(object, facts[i].key, read_fact(frame, &facts[i]));
    }
    if (ok && frame->id.ring)
        ok = set_new(object, ring_id_key, PyLong_FromUnsignedLong(frame->id.ring)) &&
             set_new(object, ring_name_key, PyUnicode_DecodeFSDefault(ring_name));
    if (ok && frame->source_id.ring)
        ok = set_new(object, source_id_key, make_frame_id(frame->source_id));
    return ok &&
           (!frame->origin.id.ring || set_new(object, origin_key, make_origin(&frame->origin)));
}

static bool write_metadata(struct gpuring_frame *frame, PyObject *value)
{
    PyObject *bytes = value ? PyBytes_FromObject(value) : PyBytes_FromString("");
    Py_ssize_t size = bytes ? PyBytes_Size(bytes) : -1;

    if (size > frame->metadata_capacity) {
        PyErr_Format(PyExc_ValueError,
                     "%zd bytes of metadata do not fit the ring's metadata_size of %u", size,
                     frame->metadata_capacity);
    } else if (bytes) {
        memcpy(frame->metadata, PyBytes_AsString(bytes), size);
        frame->metadata_used = size;
    }
    Py_XDECREF(bytes);
    return !PyErr_Occurred();
}

/* value is NULL for the default. */
static bool write_fact(struct gpuring_frame *frame, const struct fact *fact, PyObject *value)
{
    void *field = (char *)frame + fact->offset;

    if (fact->type == METADATA)
        return write_metadata(frame, value);
    if (fact->type == TIME)
        *(int64_t *)field = value ? PyLong_AsLongLong(value) : GPURING_NO_TIME;
    else if (!value)
        memset(field, 0, fact->type == U32 ? sizeof(uint32_t) : sizeof(uint64_t));
    else if (field == &frame->damaged)
        frame->damaged = PyObject_IsTrue(value) > 0;
    else if (field == &frame->capture_clock)
        frame->capture_clock = choose(fact->name, value, capture_clocks);
    else
        (fact->type == U32 ? to_u32 : to_u64)(value, field);
    return !PyErr_Occurred();
}

bool facts_write(struct gpuring_frame *frame, PyObject *values)
{
    PyObject *origin = PyDict_GetItem(values, origin_key);

    if (!origin || origin == Py_None)
        frame->origin.id.ring = 0;
    else if (!to_origin(origin, &frame->origin))
        return false;
    for (int i = 0; i < WRITTEN; i++) {
        PyObject *value = PyDict_GetItem(values, facts[i].key);

        if (!write_fact(frame, &facts[i], value == Py_None ? NULL : value))
            return false;
    }
    if (frame->capture_time_ns == GPURING_NO_TIME)
        frame->capture_time_ns = frame->capture_clock = GPURING_CLOCK_NONE;
    else if (frame->capture_clock == GPURING_CLOCK_NONE)
        choose("capture_clock", Py_None, capture_clocks); /* which raises the error */
    return !PyErr_Occurred();
}
