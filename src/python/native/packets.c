/* PacketReader: reads the packets that are kept for a ring. One generator owns each, so no two
 * threads use it at once. */
#include "base.h"

#include <gpuring_packets.h>

struct packet_reader {
    PyObject base;
    struct gpuring_packet_reader *handle;
};

static int open_reader(const char *name, bool newest, struct gpuring_packet_reader **reader)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_OBSERVE | GPURING_NO_CUDA};
    struct gpuring *ring = NULL;
    int result = gpuring_open(name, &options, 0, &ring);

    if (!result)
        result = gpuring_packet_reader_new(ring, newest ? GPURING_START_NEWEST : 0, reader);
    gpuring_close(ring);
    return result;
}

static PyObject *reader_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    HOLD_MODULE_LOCK();
    const char *name;
    int newest, result;

    if (!PyArg_ParseTuple(args, "yp", &name, &newest))
        return NULL;
    struct packet_reader *reader = (struct packet_reader *)PyType_GenericAlloc(type, 0);
    if (!reader)
        return NULL;
    WITHOUT_GIL(result = open_reader(name, newest, &reader->handle));
    return object_or_error(reader, result);
}

static void reader_dealloc(struct packet_reader *reader)
{
    gpuring_packet_reader_free(reader->handle);
    free_object(reader);
}

static PyObject *has_flag(const struct gpuring_packet *packet, uint32_t flag)
{
    return packet->flags & flag ? Py_True : Py_False;
}

/* Gives the fields of a gpuring.Packet. */
static PyObject *reader_read(struct packet_reader *reader, PyObject *timeout)
{
    HOLD_MODULE_LOCK();
    struct gpuring_packet packet = {.struct_size = sizeof packet};
    int64_t timeout_ns;
    int result;

    if (!to_timeout(timeout, &timeout_ns))
        return NULL;
    WITHOUT_GIL(result = gpuring_read_packet(reader->handle, timeout_ns, &packet));
    stop_if_exiting();
    if (result < 0)
        return none_or_error(result);
    return Py_BuildValue("(KK)y#sOOOIILNLK", packet.id.ring, packet.id.sequence,
                         packet.size ? packet.data : "", (Py_ssize_t)packet.size,
                         gpuring_codec_name(packet.codec), has_flag(&packet, GPURING_PACKET_KEY),
                         has_flag(&packet, GPURING_PACKET_FIRST),
                         has_flag(&packet, GPURING_PACKET_BROKEN | GPURING_PACKET_DAMAGED),
                         packet.image.width, packet.image.height, packet.source_time_ns,
                         make_time(packet.capture_clock ? packet.capture_time_ns : GPURING_NO_TIME),
                         packet.wall_time_ns, packet.skipped);
}

static PyMethodDef methods[] = {{"read", (PyCFunction)reader_read, METH_O, NULL}, {0}};

PyType_Spec packet_reader_spec =
    TYPE("PacketReader", struct packet_reader, Py_TPFLAGS_DEFAULT, {Py_tp_new, reader_new},
         {Py_tp_dealloc, reader_dealloc}, {Py_tp_methods, methods});
