/* gpuring._native: the library's handles as Python objects. The package above it sets policy. */
#ifndef GPURING_NATIVE_H
#define GPURING_NATIVE_H

#include <patchlevel.h>
#include <pyconfig.h>

/* The stable ABI has had the buffer protocol since 3.11, and does not serve free threading. */
#if PY_VERSION_HEX >= 0x030b0000 && !defined(Py_GIL_DISABLED)
#define Py_LIMITED_API 0x030b0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <gpuring.h>
#include <gpuring_batch.h>
#include <gpuring_set.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <structmember.h>
#include <sys/queue.h>
#include <unistd.h>

/* Closed when the last member, hold and buffer that refer to it are gone. */
struct ring {
    PyObject base;
    struct gpuring *handle;
    struct gpuring_memory memory;
    pid_t pid;
};

/* The library lets one thread at a time wait on a member. The others queue here. */
struct turns {
    TAILQ_HEAD(, queued_thread) queue;
    int urgent; /* queued threads that cannot wait for a frame to come */
    bool taken, gives_way, interrupting;
};

/* A producer, a consumer, or the first part of a set. */
struct member {
    PyObject base;
    struct ring *ring; /* NULL once closed, and for a set */
    struct gpuring_producer *producer;
    struct gpuring_consumer *consumer;
    struct gpuring_set *set;
    gpuring_stream stream;   /* on the present ring */
    gpuring_stream promised; /* on the GPU that it joined on */
    int promised_gpu;
    PyObject *stream_owner; /* keeps stream alive until the last hold has ended */
    LIST_HEAD(, hold) held;
    struct parked_frame *parked;
    struct gpuring_frame *arriving; /* taken by a thread that has yet to get the GIL back */
    LIST_ENTRY(member) link;
    struct turns turns;
    atomic_int calls; /* now running without the GIL */
    pid_t pid;
    int holds;
    int fd;                /* valid once has_fd is set */
    unsigned long taken;   /* frames so far */
    unsigned long endings; /* ends and crashes so far */
    int last_ending;
    bool writes, follows, has_fd;
    bool interrupted; /* for good */
    bool freed;       /* the three handles then only tell which of them it was */
};

LIST_HEAD(member_list, member);

struct set {
    struct member member;
    PyObject *names;      /* a list, by index, that reaches at least to the last ring taken from */
    pthread_mutex_t lock; /* lets one thread acquire at a time; never held with the GIL */
    bool closed;
};

/* One batch of a set, on the stack of the thread that takes it. */
struct taking {
    struct gpuring_set_request request;
    long long timeout;
    uint32_t max_frames, count;
    struct gpuring_frame *frames[GPURING_SET_MAX_RINGS];
    uint32_t indexes[GPURING_SET_MAX_RINGS];
};

struct hold {
    PyObject base;
    struct ring *ring;           /* keeps the memory mapped for views that outlive frame */
    struct member *member;       /* NULL once finished */
    struct gpuring_frame *frame; /* likewise */
    gpuring_stream stream;       /* the slot goes back after the work queued on it */
    int users;                   /* calls on frame that run without the GIL */
    unsigned long thread;        /* which took it */
    LIST_ENTRY(hold) link;
};

struct parked_frame {
    struct parked_frame *next;
    struct gpuring_frame *frame;
    gpuring_stream stream;
};

struct converter {
    PyObject base;
    struct gpuring_converter *handle;
    gpuring_stream stream;  /* as promised, GPURING_ALL_STREAMS, or on the host GPURING_NO_STREAM */
    PyObject *stream_owner; /* keeps stream alive until the last batch has gone */
    struct parked_batch *parked;
    pthread_mutex_t lock; /* lets one thread convert at a time; never held with the GIL */
    int gpu;              /* -1 on the host */
    pid_t pid;
};

#define LEGACY_STREAM ((gpuring_stream)1) /* the default one, as DLPack names it */

/* The stream that a converter works on. */
static inline gpuring_stream converter_stream(const struct converter *converter)
{
    return converter->stream == GPURING_ALL_STREAMS ? LEGACY_STREAM : converter->stream;
}

extern PyType_Spec ring_spec, buffer_spec, member_spec, hold_spec, exporter_spec, set_spec,
    converter_spec, batch_spec;
extern PyTypeObject *ring_type, *hold_type, *set_type, *batch_type;
extern PyMethodDef desc_functions[], exchange_functions[], exit_functions[], export_functions[],
    inspect_functions[], ring_functions[], source_functions[];

/* getpid(), without a system call for each frame. */
extern pid_t this_process;

/* The GIL guards this module's state. A free-threaded build has none, so each function that Python
 * calls takes one lock for the whole module in its place. Python drops that lock wherever the GIL
 * would be dropped, so threads still wait and copy in parallel. */
#ifdef Py_GIL_DISABLED
extern PyObject *module_lock;
#define HOLD_MODULE_LOCK()                                                                         \
    PyCriticalSection section_ __attribute__((cleanup(PyCriticalSection_End)));                    \
    PyCriticalSection_Begin(&section_, module_lock)
#else
#define HOLD_MODULE_LOCK() (void)0
#endif

/* Sets result to a library call, made without the GIL. */
#define UNLOCKED(result, call)                                                                     \
    do {                                                                                           \
        PyThreadState *state_ = PyEval_SaveThread();                                               \
        (result) = (call);                                                                         \
        PyEval_RestoreThread(state_);                                                              \
    } while (0)

/* The same, counted so that closing the member can wait for it. The count falls before the GIL is
 * taken again, because a daemon thread may never get it back. */
#define UNLOCKED_ON(member, result, call) WITHOUT_GIL_ON(member, (result) = (call))
#define WITHOUT_GIL_ON(member, statements)                                                         \
    do {                                                                                           \
        atomic_fetch_add(&(member)->calls, 1);                                                     \
        PyThreadState *state_ = PyEval_SaveThread();                                               \
        statements;                                                                                \
        atomic_fetch_sub(&(member)->calls, 1);                                                     \
        PyEval_RestoreThread(state_);                                                              \
    } while (0)

/* One of the library's messages as a str. */
PyObject *make_text(const char *message);

/* Raises the exception for a negative errno, and returns NULL. */
PyObject *raise_error(int result, const char *message);

/* Issues a RuntimeWarning, even while an exception is on its way. */
void warn_from_deallocator(const char *message);

/* None, or the exception for the library call that gave result. */
PyObject *none_or_error(int result);

/* "O&" converters. Unlike "I" and "K", the first two refuse what does not fit. */
int to_u32(PyObject *object, void *target);
int to_u64(PyObject *object, void *target);
int to_pointer(PyObject *object, void *target);
int to_stream(PyObject *object, void *target);
int to_desc(PyObject *object, void *target);

/* Reads a tuple of up to limit integers, and gives their number or -1. */
int read_integers(PyObject *tuple, int64_t *values, int limit);
PyObject *make_integers(const int64_t *values, uint32_t count);

enum { SECOND = 1000000000 };
long long now_ns(void);

/* Sleeps without the GIL. */
void nap(int microseconds);

/* The end of every tp_dealloc. */
void free_object(void *object);

/* Takes over a handle, and closes it on failure. */
PyObject *ring_wrap(struct gpuring *handle);

enum turn_kind {
    TURN_IN_ORDER, /* after the earlier threads' waits */
    TURN_URGENT,   /* their waits give -ECANCELED */
    TURN_IF_FREE,  /* never queues, and its wait gives -ECANCELED once another thread does */
};

/* Gives 0 with the turn, or else -ETIMEDOUT, -EINTR or -ENOMEM. */
int turn_begin(struct member *member, enum turn_kind kind, long long timeout_ns);
void turn_end(struct member *member);

/* Ends the member's waits, for good. Needs no GIL. */
void member_interrupt(struct member *member);

/* Frees the member's handle. Needs no GIL. */
void member_free_handle(struct member *member);

/* Ends other threads' calls on the member, and then frees its handle. */
void member_leave(struct member *member);

/* The stream that the member's frames in a ring go back on. */
gpuring_stream member_stream_in(const struct member *member, const struct ring *ring);

/* The three steps of taking a batch from a set. Only the second runs without the GIL. The last
 * raises the exception for result, and gives false if there is one. */
bool set_begin_taking(struct set *set, PyObject *request, struct taking *taking);
int set_acquire(struct set *set, struct taking *taking);
bool set_end_taking(struct set *set, const struct taking *taking, int result);

/* The fields of a frame, as gpuring._frame.Fields reads them. */
PyObject *frame_fields(const struct gpuring_frame *frame);

/* Takes over a frame that member has just reserved or acquired. */
PyObject *hold_new(struct member *member, struct ring *ring, struct gpuring_frame *frame);

/* Tries again to give back the frames that met a graph capture. */
void hold_retry_parked(struct member *member);

/* Raises an exception unless the hold still has its frame. */
bool hold_is_held(const struct hold *hold);

/* The methods of a Hold that concern its parts. */
PyObject *hold_part(struct hold *hold, PyObject *key);
PyObject *hold_add_part(struct hold *hold, PyObject *args);
PyObject *hold_copy_part(struct hold *hold, PyObject *args);

/* Takes over a handle. It fails if names is NULL, leaving the exception as it is. */
PyObject *batch_new(struct converter *converter, struct gpuring_batch *handle, PyObject *names,
                    PyObject *target);

/* As hold_retry_parked(), for batches. */
void batch_retry_parked(struct converter *converter);

/* Lists a new member, so that it leaves at the exit. Its deallocator unlinks it. */
void exit_track(struct member *member);

/* Once the program is ending, returns only on the thread that ends it. Python stops the others a
 * moment later in the same way. */
void exit_stop_other_thread(void);

/* Arranges that members leave their rings once the interpreter has gone. */
void exit_install(void);

#endif
