/* The part of the CUDA driver API that gpu.c uses, declared here so that building needs no
 * toolkit. */
#ifndef MEDIA_GPU_DRIVER_H
#define MEDIA_GPU_DRIVER_H

#include <stddef.h>

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

enum {
    LIMIT_STACK_SIZE = 0,
    LIMIT_PRINTF_FIFO_SIZE = 1,
    LIMIT_MALLOC_HEAP_SIZE = 2,
    CTX_SCHED_BLOCKING_SYNC = 4,
    STREAM_NON_BLOCKING = 1,
    EVENT_BLOCKING_SYNC = 1,
    EVENT_DISABLE_TIMING = 2,
    MEMORYTYPE_UNIFIED = 4,
};

struct copy_side {
    size_t x, y;
    unsigned memory_type;
    void *host;
    unsigned long long address;
    void *array;
    size_t pitch;
};

struct copy_2d { /* CUDA_MEMCPY2D */
    struct copy_side source, target;
    size_t row_size, rows;
};

/* X(name, suffix of the symbol, parameters) */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuGetErrorName, "", (unsigned, const char **))                                               \
    X(cuDeviceGet, "", (int *, int))                                                               \
    X(cuDevicePrimaryCtxSetFlags, "_v2", (int, unsigned))                                          \
    X(cuDevicePrimaryCtxRetain, "", (struct CUctx_st **, int))                                     \
    X(cuDevicePrimaryCtxRelease, "_v2", (int))                                                     \
    X(cuCtxPushCurrent, "_v2", (struct CUctx_st *))                                                \
    X(cuCtxPopCurrent, "_v2", (struct CUctx_st **))                                                \
    X(cuCtxSetLimit, "", (unsigned, size_t))                                                       \
    X(cuStreamCreate, "", (struct CUstream_st **, unsigned))                                       \
    X(cuStreamDestroy, "_v2", (struct CUstream_st *))                                              \
    X(cuEventCreate, "", (struct CUevent_st **, unsigned))                                         \
    X(cuEventRecord, "", (struct CUevent_st *, struct CUstream_st *))                              \
    X(cuEventSynchronize, "", (struct CUevent_st *))                                               \
    X(cuEventDestroy, "_v2", (struct CUevent_st *))                                                \
    X(cuMemcpy2DAsync, "_v2", (const struct copy_2d *, struct CUstream_st *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define DRIVER_POINTER(name, suffix, parameters) unsigned(*name) parameters;
struct driver {
    DRIVER_FUNCTIONS(DRIVER_POINTER)
};

#endif
