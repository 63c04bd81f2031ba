/* What the test driver needs of cuda.h, beyond the kit's declarations. declarations.sh also
 * compiles the driver against the real header, which checks every function's parameters. */
#ifndef TEST_DRIVER_API_H
#define TEST_DRIVER_API_H

#include "cuda_api.h"

#ifndef WITH_CUDA_H

typedef int CUmemAllocationGranularity_flags, CUmemAllocationHandleType, CUmemorytype;
typedef int CUlimit, CUstreamCaptureMode;
typedef unsigned long long CUmemGenericAllocationHandle;
typedef struct CUgraph_st *CUgraph;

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
#define TEST_DRIVER_RESULTS CUDA_RESULTS

#define TEST_DRIVER_CONSTANTS(X)                                                                   \
    X(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102)                                \
    X(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103)                        \
    X(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 122)                                      \
    X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 110)                            \
    X(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                                                        \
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

CUDA_DECLARE_CONSTANTS(TEST_DRIVER_CONSTANTS);

#endif
