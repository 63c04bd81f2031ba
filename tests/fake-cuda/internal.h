/* What the test driver's files share. One lock guards it all, except where a field is atomic. */
#ifndef TEST_DRIVER_INTERNAL_H
#define TEST_DRIVER_INTERNAL_H

#include "api.h"
#include "cpu.h"
#include "test-driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define MAX_GPUS 8
#define MAX_STREAMS 256

struct driver {
    pthread_mutex_t lock;
    pthread_cond_t progress; /* a stream has finished a task */
    bool configured, started, forked;
    int visible[MAX_GPUS], visible_count;
    int64_t memory, linger_ms;
    CUresult init_result;
    bool stream_ops, can_export, rdma, tells_mps, mps, strict_capture, pins_read_only;
    int64_t counts[TEST_DRIVER_RESOURCES][MAX_GPUS];
};

extern struct driver driver;

/* == calls.c == */

enum need {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1 << 0,
    NEEDS_CONTEXT = 1 << 1 | NEEDS_INIT,
    NEEDS_HEALTH = 1 << 2 | NEEDS_CONTEXT, /* a context in which no kernel has faulted */
    GIVES_BACK = 1 << 3,
};

/* Takes the lock, and says whether the call may go on. */
CUresult call_begin(const char *name, unsigned needs);
CUresult call_end(CUresult result);

/* The whole of a driver function: work runs under the lock, if the call's needs are met. */
#define CALL(needs, work)                                                                          \
    __extension__({                                                                                \
        CUresult refusal = call_begin(__func__, needs);                                            \
        call_end(refusal ? refusal : (work));                                                      \
    })

/* Stores a call's answer, and gives success. */
#define ANSWER(target, value) (*(target) = (value), CUDA_SUCCESS)

/* Starts a detached thread with every signal blocked. */
bool start_thread(void *(*run)(void *), void *argument);

/* == context.c == */

/* How many tasks of each stream must have completed. */
struct milestone {
    uint64_t counts[MAX_STREAMS];
};

struct CUctx_st {
    bool live;
    int gpu, device, retains;
    _Atomic CUresult fault;
    CUstream legacy, per_thread;
    struct milestone barrier; /* all later work waits for it */
};

CUcontext context_current(void);

/* The GPU behind a device ordinal, or -1. */
int gpu_of(CUdevice device);

/* == ranges.c == */

struct allocation {
    struct allocation *next;
    char *bytes; /* where the CPU reaches it */
    size_t size;
    int fd; /* -1 unless it may be exported */
    int gpu, users;
    bool has_handle;
};

enum range_kind { RESERVED, MAPPED, DEVICE_ALLOCATED, HOST_ALLOCATED, HOST_REGISTERED };

struct range {
    struct range *next;
    enum range_kind kind;
    CUdeviceptr base;
    size_t size;
    int access;
    struct allocation *allocation; /* NULL for host memory */
    CUcontext owner;
    int users; /* the list of ranges, and each task that is running on it */
    bool removed;
};

struct range *range_add(enum range_kind kind, CUdeviceptr base, size_t size);
struct range *range_at(enum range_kind kind, CUdeviceptr base);

/* The reservation, or else the memory, that overlaps some bytes. */
struct range *range_overlapping(bool reservation, CUdeviceptr base, size_t size);
bool range_covers(const struct range *range, CUdeviceptr base, size_t size);

/* The memory through which a context may read or write all of some bytes, or NULL. */
struct range *range_usable(CUcontext context, CUdeviceptr base, size_t size, bool write);
void *range_reach(const struct range *range, CUdeviceptr address);
void range_remove(struct range *range);
void range_put(struct range *range);
void ranges_remove_owned(CUcontext owner);

static inline void *as_pointer(CUdeviceptr address)
{
    return (union kit_value){.number = address}.pointer;
}

/* == memory.c == */

void allocation_put(struct allocation *allocation);
void allocations_close_in_child(void);

/* == stream.c == */

/* Memory that a task uses. It is looked up when the task starts, as on a GPU. */
struct operand {
    CUdeviceptr address;
    size_t size;
    bool write;
    struct range *range;
    void *bytes; /* set from the start for pageable memory */
};

#define MAX_OPERANDS 2

struct task {
    struct task *_Atomic next;
    bool (*step)(struct task *task); /* does some work, and says whether that was the last */
    struct operand operands[MAX_OPERANDS];
    union {
        union kit_value values[KIT_MAX_PARAMETERS];
        char parameter[TEST_DRIVER_PARAMETER_SIZE];
    };
    CUfunction function;
    CUstream stream, awaited;
    void (*callback)(void *argument);
    void *staging;
    size_t staging_size;
    atomic_bool *condition; /* it does nothing while this is false */
    uint64_t start_ns;      /* 0 until it starts */
    bool once;              /* repeating a half-done step would change the result */
};

struct CUstream_st {
    CUcontext context;
    bool open, running, blocking;
    CUgraph capturing;
    struct task *_Atomic head, *tail;
    pthread_cond_t queued;
    /* These run on when the entry is reused, so that an old event stays complete. */
    uint64_t submitted;
    _Atomic uint64_t completed;
};

extern struct CUstream_st streams[MAX_STREAMS];

CUresult stream_find(CUstream handle, CUstream *stream);

/* Queues a copy of a task, which owns its staging memory from then on. */
CUresult stream_submit(CUstream handle, const struct task *task);
CUresult stream_submit_wait(CUstream handle, CUstream awaited, uint64_t count);
CUresult stream_synchronize(CUstream handle);

/* Looks a task's operands up, and says whether all are mapped. */
bool task_start(struct task *task);

/* Does some of its work, and says whether that was the last. */
bool task_step(struct task *task);

/* These release the lock while they wait. */
CUresult stream_await(CUstream stream, uint64_t count);
CUresult streams_drain(CUcontext context);
bool streams_are_capturing(CUcontext context);
void streams_close(CUcontext context);

/* == kernel.c == */

CUresult kernel_launch(CUfunction function, const unsigned grid[3], const unsigned block[3],
                       CUstream stream, void **arguments);

/* == graph.c == */

/* While this is set, it takes every task, as a capturing stream's graph does. */
extern CUgraph graph_recording;

CUgraph graph_new(void);
void graph_add(CUgraph graph, const struct task *task);
atomic_bool *graph_condition(uint64_t handle);

/* == delivery.c == */

extern const char delivery_name[];
extern const size_t delivery_size; /* of its parameter */

/* Gives false if it must be run again. */
bool delivery_run(const void *parameter, void *(*reach)(uint64_t address));

/* == converter.c == */

enum converter_kernel { PLAIN_KERNEL, LIGHT_KERNEL, BOXES_KERNEL, CONVERTER_KERNELS };
extern const char *const converter_names[CONVERTER_KERNELS];

extern const size_t converter_size; /* of what the next gives */

/* Copies a launch into memory that free() takes. */
void *converter_prepare(enum converter_kernel kernel, const unsigned grid[3],
                        const unsigned block[3], const void *parameter);
void converter_run(void *argument, void *(*reach)(uint64_t address));

/* == linger.c == */

CUresult linger_start(void);

#endif
