/* What the test driver needs of cuda.h, under cuda.h's own names. With WITH_CUDA_H, declarations.sh
 * compiles the driver against the real header, which checks every function's parameters. */
#ifndef TEST_DRIVER_API_H
#define TEST_DRIVER_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef WITH_CUDA_H
#include <cuda.h>

#define CUDA_SAME_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define CUDA_DECLARE_CONSTANTS(LIST) LIST(CUDA_SAME_CONSTANT) _Static_assert(1, "")
#else

#define CUDA_ENUMERATOR(name, value) name = (value),
#define CUDA_DECLARE_CONSTANTS(LIST) enum { LIST(CUDA_ENUMERATOR) }

typedef int CUresult, CUdevice, CUdevice_attribute, CUstreamCaptureStatus;
typedef unsigned long long CUdeviceptr;
typedef uint64_t cuuint64_t;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef int CUmemAllocationGranularity_flags, CUmemAllocationHandleType, CUmemorytype;
typedef int CUlimit, CUstreamCaptureMode;
typedef unsigned long long CUmemGenericAllocationHandle;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUgraphEdgeData_st CUgraphEdgeData;
typedef cuuint64_t CUgraphConditionalHandle;

typedef struct {
    int type, reserved[3];
    union {
        struct {
            CUfunction func;
            unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
            void **kernelParams;
        } kernel;
        struct {
            CUgraph graph;
        } graph;
        struct {
            CUgraphConditionalHandle handle;
            unsigned type, size;
            CUgraph *phGraph_out;
        } conditional;
    };
} CUgraphNodeParams;

typedef struct {
    char bytes[16];
} CUuuid;

typedef struct {
    int type, id;
} CUmemLocation;

typedef struct {
    int type;
    CUmemAllocationHandleType requestedHandleTypes;
    CUmemLocation location;
    void *win32HandleMetaData;
    struct {
        unsigned char compressionType, gpuDirectRDMACapable, rest[6];
    } allocFlags;
} CUmemAllocationProp;

typedef struct {
    CUmemLocation location;
    int flags;
} CUmemAccessDesc;

typedef struct {
    size_t srcXInBytes, srcY;
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

typedef union {
    struct {
        int operation;
        CUdeviceptr address;
        uint64_t value64;
        unsigned flags;
    } writeValue;
    uint64_t pad[6];
} CUstreamBatchMemOpParams;

#endif

/* The results that its cuGetErrorName() knows. */
#define TEST_DRIVER_RESULTS(X)                                                                     \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                               \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_INVALID_DEVICE, 101)                                                              \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                             \
    X(CUDA_ERROR_OPERATING_SYSTEM, 304)                                                            \
    X(CUDA_ERROR_INVALID_HANDLE, 400)                                                              \
    X(CUDA_ERROR_ILLEGAL_STATE, 401)                                                               \
    X(CUDA_ERROR_NOT_FOUND, 500)                                                                   \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                                                        \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712)                                              \
    X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713)                                                  \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                                                               \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                                                  \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                                     \
    X(CUDA_ERROR_UNKNOWN, 999)

#define TEST_DRIVER_CONSTANTS(X)                                                                   \
    X(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102)                                \
    X(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103)                        \
    X(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 122)                                      \
    X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 110)                            \
    X(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                                                        \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                      \
    X(CU_GRAPH_NODE_TYPE_KERNEL, 0)                                                                \
    X(CU_GRAPH_NODE_TYPE_GRAPH, 4)                                                                 \
    X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                                                          \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_WAIT_VALUE_GEQ, 0)                                                                 \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                            \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                              \
    X(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)                                                 \
    X(CU_MEM_ACCESS_FLAGS_PROT_READ, 1)                                                            \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                                                       \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_MEMORYTYPE_UNIFIED, 4)                                                                    \
    X(CU_STREAM_MEM_OP_WRITE_VALUE_64, 5)                                                          \
    X(CU_STREAM_WAIT_VALUE_EQ, 1)                                                                  \
    X(CU_STREAM_WAIT_VALUE_AND, 2)                                                                 \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                            \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                           \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)

CUDA_DECLARE_CONSTANTS(TEST_DRIVER_RESULTS);
CUDA_DECLARE_CONSTANTS(TEST_DRIVER_CONSTANTS);

#endif
