/* The life of a producer, consumer, set, client or server, made safe for any mix of threads. */
#ifndef GPURING_NATIVE_MEMBER_H
#define GPURING_NATIVE_MEMBER_H

#include "ring.h"

#include <gpuring_call.h>
#include <gpuring_set.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* The library lets one thread at a time wait on a member. The others queue: see wait.c. */
struct turns {
    sem_t turn;
    sem_t front; /* of the queue, so that a thread that has just had its turn cannot overtake */
    int queued;
    int urgent;     /* queued threads that cannot wait for a frame to come */
    bool gives_way; /* the thread whose turn it is */
};

struct member {
    PyObject base;
    struct ring *ring; /* NULL once closed, and for a set or a server */
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct gpuring_set *set;
    struct gpuring_client *client;
    struct gpuring_server *server;
    gpuring_stream stream; /* as promised, on stream_gpu */
    int stream_gpu;
    PyObject *stream_owner; /* keeps stream alive until the last hold has ended */
    LIST_HEAD(, hold) held;
    struct parked *parked;
    struct gpuring_frame *arriving; /* taken by a thread that has yet to get the GIL back */
    LIST_ENTRY(member) link;
    struct turns turns;
    atomic_int calls; /* now running without the GIL */
    pid_t pid;
    int holds;
    int fd;              /* -1 until it is asked for */
    unsigned long taken; /* frames or batches so far */
    bool writes, is_worker, closed;
    bool spins; /* for long, and so misses signals */
    bool freed; /* the handles then only tell which of them it was */
};

extern LIST_HEAD(member_list, member) all_members;
extern const struct choice member_roles[];

/* As WITHOUT_GIL(), counted so that closing the member can wait for it. The count falls before the
 * GIL is taken again, because a daemon thread may never get it back. */
#define WITHOUT_GIL_ON(member, statement)                                                          \
    do {                                                                                           \
        atomic_fetch_add(&(member)->calls, 1);                                                     \
        WITHOUT_GIL(statement; atomic_fetch_sub(&(member)->calls, 1));                             \
    } while (0)

/* Makes a member with no handle yet. ring is NULL for a set. */
struct member *member_new(PyTypeObject *type, struct ring *ring, gpuring_stream stream,
                          PyObject *stream_owner);

/* Ends other threads' calls on the member, and then frees its handle. */
PyObject *member_close(struct member *self, PyObject *args);
void member_dealloc(struct member *self);

/* Whether this is a forked child, which has the counts of the parent's threads but not them. */
bool member_is_inherited(const struct member *member);

/* Ends the member's waits while it is closed, or an urgent thread is queued. Needs no GIL. */
void member_update_interrupt(struct member *member);

/* Waits for other threads' calls on the member, which are short or have been interrupted. */
void member_await_calls(struct member *member);

/* Needs no GIL. */
void member_free_handle(struct member *member);

/* The stream that the member's frames in a ring go back on. */
gpuring_stream member_stream_in(const struct member *member, const struct ring *ring);

/* Releases or cancels a frame, with no caller to tell of a failure. */
void member_abandon(struct member *member, struct gpuring_frame *frame, gpuring_stream stream,
                    bool cancels);

/* Tries again to give back the frames that met a graph capture. */
void member_retry_parked(struct member *member);

#endif
