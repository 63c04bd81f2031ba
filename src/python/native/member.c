#include "member.h"

struct member_list all_members;
const struct choice member_roles[] = {{"lossless", GPURING_LOSSLESS},
                                      {"lossy", GPURING_LOSSY},
                                      {"latest", GPURING_LATEST},
                                      {"worker", GPURING_WORKER},
                                      {"stage", GPURING_STAGE},
                                      {"producer", GPURING_PRODUCER},
                                      {0}};

struct member *member_new(PyTypeObject *type, struct ring *ring, gpuring_stream stream,
                          PyObject *stream_owner)
{
    struct member *self = (struct member *)PyType_GenericAlloc(type, 0);

    if (!self)
        return NULL;
    self->ring = (struct ring *)Py_XNewRef((PyObject *)ring);
    self->stream = stream;
    self->stream_gpu = ring ? ring->memory.gpu_ordinal : -1;
    self->stream_owner = Py_NewRef(stream_owner);
    self->pid = this_process;
    self->fd = -1;
    sem_init(&self->turns.turn, 0, 1);
    sem_init(&self->turns.front, 0, 1);
    LIST_INSERT_HEAD(&all_members, self, link);
    return self;
}

bool member_is_inherited(const struct member *member)
{
    return member->pid != this_process;
}

void member_update_interrupt(struct member *member)
{
    bool on = member->closed || member->turns.urgent > 0;

    if (member->freed)
        return;
    gpuring_producer_interrupt(member->producer, on);
    gpuring_consumer_interrupt(member->consumer, on);
    gpuring_set_interrupt(member->set, on);
    gpuring_client_interrupt(member->client, on);
    gpuring_server_interrupt(member->server, on);
}

void member_await_calls(struct member *member)
{
    /* Partner: WITHOUT_GIL_ON(). */
    while (atomic_load(&member->calls) > 0 && !member_is_inherited(member))
        WITHOUT_GIL(usleep(1000));
}

void member_free_handle(struct member *member)
{
    gpuring_producer_free(member->producer);
    gpuring_consumer_free(member->consumer);
    gpuring_set_free(member->set);
    gpuring_client_free(member->client);
    gpuring_server_free(member->server);
}

gpuring_stream member_stream_in(const struct member *member, const struct ring *ring)
{
    if (ring->memory.gpu_ordinal < 0)
        return GPURING_NO_STREAM;
    return ring->memory.gpu_ordinal == member->stream_gpu ? member->stream : GPURING_ALL_STREAMS;
}

void member_abandon(struct member *member, struct gpuring_frame *frame, gpuring_stream stream,
                    bool cancels)
{
    int result;

    WITHOUT_GIL_ON(member, result = (cancels ? gpuring_cancel : gpuring_release)(frame, stream));
    if (park_if_refused(&member->parked, result, frame, stream))
        member->parked->cancels = cancels;
    else
        member->holds--;
}

void member_retry_parked(struct member *member)
{
    struct parked *parked = member->parked, *next;

    for (member->parked = NULL; parked; parked = next) {
        next = parked->next;
        member_abandon(member, parked->handle, parked->stream, parked->cancels);
        free(parked);
    }
}

PyObject *member_close(struct member *self, PyObject *Py_UNUSED(args))
{
    HOLD_MODULE_LOCK();
    member_retry_parked(self);
    if (self->closed)
        return Py_NewRef(Py_None);
    self->closed = true;
    member_update_interrupt(self);
    member_await_calls(self);
    if (!self->freed) { /* the exit may have come meanwhile */
        self->freed = true;
        WITHOUT_GIL_ON(self, member_free_handle(self));
    }
    Py_CLEAR(self->ring);
    return Py_NewRef(Py_None);
}

void member_dealloc(struct member *self)
{
    HOLD_MODULE_LOCK();
    Py_DECREF(member_close(self, NULL));
    LIST_REMOVE(self, link);
    Py_DECREF(self->stream_owner);
    free_object(self);
}
