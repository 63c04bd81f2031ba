/* The part of the CUDA driver API that gpuring's library and programs use, and its loader, so that
 * building needs no toolkit. It is not installed. tests/fake-cuda compares it with cuda.h. */
#ifndef PRIVATE_CUDA_API_H
#define PRIVATE_CUDA_API_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef unsigned int cu_result;
typedef unsigned long long cu_pointer;
typedef unsigned long long cu_handle;
typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct CUgraph_st *cu_graph;
typedef struct CUgraphNode_st *cu_node;
typedef struct CUgraphExec_st *cu_executable;

/* X(our name, cuda.h's name, value) */
#define CU_CONSTANTS(X)                                                                            \
    X(CU_OK, CUDA_SUCCESS, 0)                                                                      \
    X(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                                               \
    X(CU_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED, 3)                                           \
    X(CU_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY, 34)                                                \
    X(CU_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED, 801)                                             \
    X(CU_NOT_READY, CUDA_ERROR_NOT_READY, 600)                                                     \
    X(CU_FIRST_CAPTURE_ERROR, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                          \
    X(CU_LAST_CAPTURE_ERROR, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)                          \
    X(CU_HAS_POSIX_FD, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103)       \
    X(CU_HAS_RDMA, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 110)               \
    X(CU_HAS_MPS, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                                            \
    X(CU_PINNED, CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                 \
    X(CU_POSIX_FD, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)                                    \
    X(CU_ON_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                \
    X(CU_MINIMUM_GRANULARITY, CU_MEM_ALLOC_GRANULARITY_MINIMUM, 0)                                 \
    X(CU_READ, CU_MEM_ACCESS_FLAGS_PROT_READ, 1)                                                   \
    X(CU_READ_WRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                                        \
    X(CU_REGISTER_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE, 1)                                        \
    X(CU_REGISTER_DEVICE_MAP, CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                     \
    X(CU_REGISTER_READ_ONLY, CU_MEMHOSTREGISTER_READ_ONLY, 8)                                      \
    X(CU_WRITE_64, CU_STREAM_MEM_OP_WRITE_VALUE_64, 5)                                             \
    X(CU_ALLOC_PORTABLE, CU_MEMHOSTALLOC_PORTABLE, 1)                                              \
    X(CU_UNIFIED, CU_MEMORYTYPE_UNIFIED, 4)                                                        \
    X(CU_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                                                  \
    X(CU_NO_TIMING, CU_EVENT_DISABLE_TIMING, 2)                                                    \
    X(CU_WAIT_AT_LEAST, CU_STREAM_WAIT_VALUE_GEQ, 0)                                               \
    X(CU_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE, 0)                                          \
    X(CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                       \
    X(CU_KERNEL_NODE, CU_GRAPH_NODE_TYPE_KERNEL, 0)                                                \
    X(CU_CHILD_NODE, CU_GRAPH_NODE_TYPE_GRAPH, 4)                                                  \
    X(CU_CONDITIONAL_NODE, CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                                     \
    X(CU_IF, CU_GRAPH_COND_TYPE_IF, 0)                                                             \
    X(CU_CAPTURE_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                    \
    X(CU_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                            \
    X(CU_MULTIPROCESSOR_THREADS, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)           \
    X(CU_STACK_SIZE, CU_LIMIT_STACK_SIZE, 0)                                                       \
    X(CU_PRINTF_SIZE, CU_LIMIT_PRINTF_FIFO_SIZE, 1)                                                \
    X(CU_HEAP_SIZE, CU_LIMIT_MALLOC_HEAP_SIZE, 2)                                                  \
    X(CU_CONTEXT_SLEEPS, CU_CTX_SCHED_BLOCKING_SYNC, 4)                                            \
    X(CU_EVENT_SLEEPS, CU_EVENT_BLOCKING_SYNC, 1)                                                  \
    X(CU_INTERPROCESS, CU_EVENT_INTERPROCESS, 4)                                                   \
    X(CU_ALLOC_DEVICE_MAP, CU_MEMHOSTALLOC_DEVICEMAP, 2)                                           \
    X(CU_LAZY_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

#define CU_CONSTANT(ours, theirs, value) ours = (value),
enum { CU_CONSTANTS(CU_CONSTANT) };

struct cu_uuid { /* CUuuid */
    uint8_t bytes[16];
};

struct cu_location { /* CUmemLocation */
    unsigned type;
    int id;
};

struct cu_allocation { /* CUmemAllocationProp */
    unsigned type, handle_types;
    struct cu_location location;
    void *win32_metadata;
    unsigned char flags[8];
};

struct cu_access { /* CUmemAccessDesc */
    struct cu_location location;
    unsigned flags;
};

struct cu_copy_side { /* the source or the target of a CUDA_MEMCPY2D */
    size_t x, y;
    unsigned memory_type;
    void *host;
    cu_pointer device;
    void *array;
    size_t pitch;
};

struct cu_copy { /* CUDA_MEMCPY2D */
    struct cu_copy_side source, target;
    size_t width, height;
};

union cu_memory_operation { /* CUstreamBatchMemOpParams */
    struct {
        unsigned operation;
        cu_pointer address;
        uint64_t value;
    } write;
    uint64_t whole[6];
};

struct cu_node_parameters { /* CUgraphNodeParams */
    unsigned type, reserved[3];
    union {
        long long whole[30];
        struct {
            cu_function function;
            unsigned grid[3], block[3], shared_bytes;
            void **arguments;
        } kernel;
        cu_graph child;
        struct {
            uint64_t handle;
            unsigned type, size;
            cu_graph *bodies;
            cu_context context;
        } conditional;
    };
};

struct CUgraphEdgeData_st;

struct cu_ipc_memory { /* CUipcMemHandle */
    char bytes[64];
};

struct cu_ipc_event { /* CUipcEventHandle */
    char bytes[64];
};

/* X(name, suffix of the symbol, parameters). The library refuses a driver that lacks any. */
#define CU_LIBRARY_FUNCTIONS(X)                                                                    \
    X(cuInit, "", (unsigned))                                                                      \
    X(cuDriverGetVersion, "", (int *))                                                             \
    X(cuGetErrorName, "", (cu_result, const char **))                                              \
    X(cuDeviceGetCount, "", (int *))                                                               \
    X(cuDeviceGet, "", (int *, int))                                                               \
    X(cuDeviceGetName, "", (char *, int, int))                                                     \
    X(cuDeviceGetUuid, "_v2", (struct cu_uuid *, int))                                             \
    X(cuDeviceGetAttribute, "", (int *, unsigned, int))                                            \
    X(cuDevicePrimaryCtxRetain, "", (cu_context *, int))                                           \
    X(cuDevicePrimaryCtxRelease, "_v2", (int))                                                     \
    X(cuCtxGetCurrent, "", (cu_context *))                                                         \
    X(cuCtxGetDevice, "", (int *))                                                                 \
    X(cuCtxSynchronize, "", (void))                                                                \
    X(cuCtxPushCurrent, "_v2", (cu_context))                                                       \
    X(cuCtxPopCurrent, "_v2", (cu_context *))                                                      \
    X(cuThreadExchangeStreamCaptureMode, "", (unsigned *))                                         \
    X(cuMemGetInfo, "_v2", (size_t *, size_t *))                                                   \
    X(cuMemGetAllocationGranularity, "", (size_t *, const struct cu_allocation *, unsigned))       \
    X(cuMemCreate, "", (cu_handle *, size_t, const struct cu_allocation *, unsigned long long))    \
    X(cuMemRelease, "", (cu_handle))                                                               \
    X(cuMemExportToShareableHandle, "", (void *, cu_handle, unsigned, unsigned long long))         \
    X(cuMemImportFromShareableHandle, "", (cu_handle *, void *, unsigned))                         \
    X(cuMemAddressReserve, "", (cu_pointer *, size_t, size_t, cu_pointer, unsigned long long))     \
    X(cuMemAddressFree, "", (cu_pointer, size_t))                                                  \
    X(cuMemMap, "", (cu_pointer, size_t, size_t, cu_handle, unsigned long long))                   \
    X(cuMemUnmap, "", (cu_pointer, size_t))                                                        \
    X(cuMemSetAccess, "", (cu_pointer, size_t, const struct cu_access *, size_t))                  \
    X(cuMemHostRegister, "_v2", (void *, size_t, unsigned))                                        \
    X(cuMemHostUnregister, "", (void *))                                                           \
    X(cuMemHostGetDevicePointer, "_v2", (cu_pointer *, void *, unsigned))                          \
    X(cuMemHostAlloc, "", (void **, size_t, unsigned))                                             \
    X(cuMemFreeHost, "", (void *))                                                                 \
    X(cuMemAlloc, "_v2", (cu_pointer *, size_t))                                                   \
    X(cuMemFree, "_v2", (cu_pointer))                                                              \
    X(cuMemcpyAsync, "", (cu_pointer, cu_pointer, size_t, cu_stream))                              \
    X(cuMemcpy2DAsync, "_v2", (const struct cu_copy *, cu_stream))                                 \
    X(cuStreamCreate, "", (cu_stream *, unsigned))                                                 \
    X(cuStreamDestroy, "_v2", (cu_stream))                                                         \
    X(cuStreamQuery, "", (cu_stream))                                                              \
    X(cuStreamSynchronize, "", (cu_stream))                                                        \
    X(cuStreamIsCapturing, "", (cu_stream, unsigned *))                                            \
    X(cuStreamWriteValue64, "_v2", (cu_stream, cu_pointer, uint64_t, unsigned))                    \
    X(cuStreamWaitValue64, "_v2", (cu_stream, cu_pointer, uint64_t, unsigned))                     \
    X(cuStreamWaitEvent, "", (cu_stream, cu_event, unsigned))                                      \
    X(cuEventCreate, "", (cu_event *, unsigned))                                                   \
    X(cuEventRecord, "", (cu_event, cu_stream))                                                    \
    X(cuEventSynchronize, "", (cu_event))                                                          \
    X(cuEventDestroy, "_v2", (cu_event))                                                           \
    X(cuModuleLoadData, "", (cu_module *, const void *))                                           \
    X(cuModuleGetFunction, "", (cu_function *, cu_module, const char *))                           \
    X(cuModuleUnload, "", (cu_module))                                                             \
    X(cuLaunchKernel, "",                                                                          \
      (cu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
       cu_stream, void **, void **))

/* The programs need these too. */
#define CU_PROGRAM_FUNCTIONS(X)                                                                    \
    X(cuDevicePrimaryCtxSetFlags, "_v2", (int, unsigned))                                          \
    X(cuCtxSetCurrent, "", (cu_context))                                                           \
    X(cuCtxSetLimit, "", (unsigned, size_t))

/* A drive needs these, which are all there from CUDA 12.4. */
#define CU_GRAPH_FUNCTIONS(X)                                                                      \
    X(cuGraphCreate, "", (cu_graph *, unsigned))                                                   \
    X(cuGraphClone, "", (cu_graph *, cu_graph))                                                    \
    X(cuGraphDestroy, "", (cu_graph))                                                              \
    X(cuGraphConditionalHandleCreate, "", (uint64_t *, cu_graph, cu_context, unsigned, unsigned))  \
    X(cuGraphAddNode, "_v2",                                                                       \
      (cu_node *, cu_graph, const cu_node *, const struct CUgraphEdgeData_st *, size_t,            \
       struct cu_node_parameters *))                                                               \
    X(cuGraphInstantiateWithFlags, "", (cu_executable *, cu_graph, unsigned long long))            \
    X(cuGraphLaunch, "", (cu_executable, cu_stream))                                               \
    X(cuGraphExecDestroy, "", (cu_executable))

/* These may be NULL. The two on contexts came with CUDA 12.5, and those after them are the
 * benchmark's. */
#define CU_OPTIONAL_FUNCTIONS(X)                                                                   \
    CU_GRAPH_FUNCTIONS(X)                                                                          \
    X(cuStreamBatchMemOp, "_v2", (cu_stream, unsigned, union cu_memory_operation *, unsigned))     \
    X(cuCtxRecordEvent, "", (cu_context, cu_event))                                                \
    X(cuCtxWaitEvent, "", (cu_context, cu_event))                                                  \
    X(cuStreamBeginCapture, "_v2", (cu_stream, unsigned))                                          \
    X(cuStreamEndCapture, "", (cu_stream, cu_graph *))                                             \
    X(cuMemsetD8Async, "", (cu_pointer, unsigned char, size_t, cu_stream))                         \
    X(cuMemcpyHtoDAsync, "_v2", (cu_pointer, const void *, size_t, cu_stream))                     \
    X(cuMemcpyDtoHAsync, "_v2", (void *, cu_pointer, size_t, cu_stream))                           \
    X(cuIpcGetMemHandle, "", (struct cu_ipc_memory *, cu_pointer))                                 \
    X(cuIpcOpenMemHandle, "_v2", (cu_pointer *, struct cu_ipc_memory, unsigned))                   \
    X(cuIpcCloseMemHandle, "", (cu_pointer))                                                       \
    X(cuIpcGetEventHandle, "", (struct cu_ipc_event *, cu_event))                                  \
    X(cuIpcOpenEventHandle, "", (cu_event *, struct cu_ipc_event))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define CU_MEMBER(name, suffix, parameters) cu_result(*name) parameters;
struct cu_driver {
    CU_LIBRARY_FUNCTIONS(CU_MEMBER)
    CU_PROGRAM_FUNCTIONS(CU_MEMBER)
    CU_OPTIONAL_FUNCTIONS(CU_MEMBER)
    void *library; /* never unloaded: the driver has threads of its own */
};

/* Each of these needs its own list of functions, and those before it. */
enum cu_user { CU_LIBRARY, CU_PROGRAM, CU_NOBODY };

/* Loads libcuda. A failure gives false, and says why. */
static inline bool cu_load(struct cu_driver *driver, enum cu_user user, char *why, size_t size)
{
#define CU_SYMBOL(name, suffix, user) {#name suffix, offsetof(struct cu_driver, name), user},
#define CU_FOR_LIBRARY(name, suffix, parameters) CU_SYMBOL(name, suffix, CU_LIBRARY)
#define CU_FOR_PROGRAM(name, suffix, parameters) CU_SYMBOL(name, suffix, CU_PROGRAM)
#define CU_FOR_NOBODY(name, suffix, parameters) CU_SYMBOL(name, suffix, CU_NOBODY)
    static const struct {
        const char *name;
        size_t offset;
        enum cu_user needed_by;
    } symbols[] = {CU_LIBRARY_FUNCTIONS(CU_FOR_LIBRARY) CU_PROGRAM_FUNCTIONS(CU_FOR_PROGRAM)
                       CU_OPTIONAL_FUNCTIONS(CU_FOR_NOBODY)};

    driver->library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver->library) {
        (void)snprintf(why, size,
                       "no NVIDIA driver (%s): install it, or give the container the GPU",
                       dlerror());
        return false;
    }
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *function = dlsym(driver->library, symbols[i].name);

        if (!function && symbols[i].needed_by <= user) {
            (void)snprintf(why, size,
                           "the NVIDIA driver lacks %s: upgrade to one for CUDA 11.7 or later",
                           symbols[i].name);
            return false;
        }
        memcpy((char *)driver + symbols[i].offset, &function, sizeof function);
    }
    return true;
}

struct cu_result_name {
    char text[64];
};

/* The toolkit's stub, for one, has no names. */
static inline struct cu_result_name cu_name_of(const struct cu_driver *driver, cu_result result)
{
    struct cu_result_name found;
    const char *name = NULL;

    if (driver->cuGetErrorName(result, &name) == CU_OK && name)
        (void)snprintf(found.text, sizeof found.text, "%s", name);
    else
        (void)snprintf(found.text, sizeof found.text, "CUDA error %u", result);
    return found;
}

#endif
