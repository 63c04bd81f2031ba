/* The part of cuda.h that the kit, the benchmark and the test driver share, so that none of them
 * needs the toolkit. With WITH_CUDA_H, this compiles only if it agrees with the real header. */
#ifndef KIT_CUDA_API_H
#define KIT_CUDA_API_H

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

typedef struct {
    char reserved[64];
} CUipcMemHandle, CUipcEventHandle;

#endif

#define CUDA_RESULTS(X)                                                                            \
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

#define CUDA_CONSTANTS(X)                                                                          \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)                                      \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_STREAM_WAIT_VALUE_GEQ, 0)                                                                 \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                 \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                                                              \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                                             \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_EVENT_INTERPROCESS, 4)                                                                    \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

CUDA_DECLARE_CONSTANTS(CUDA_RESULTS);
CUDA_DECLARE_CONSTANTS(CUDA_CONSTANTS);

/* X(symbol, parameters). The kit needs all of these. */
#define CUDA_KIT_FUNCTIONS(X)                                                                      \
    X(cuInit, (unsigned))                                                                          \
    X(cuGetErrorName, (CUresult, const char **))                                                   \
    X(cuDeviceGet, (CUdevice *, int))                                                              \
    X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                                           \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice))                                                    \
    X(cuCtxPushCurrent_v2, (CUcontext))                                                            \
    X(cuCtxPopCurrent_v2, (CUcontext *))                                                           \
    X(cuCtxSetCurrent, (CUcontext))                                                                \
    X(cuStreamCreate, (CUstream *, unsigned))                                                      \
    X(cuStreamDestroy_v2, (CUstream))                                                              \
    X(cuStreamQuery, (CUstream))                                                                   \
    X(cuStreamSynchronize, (CUstream))                                                             \
    X(cuMemHostAlloc, (void **, size_t, unsigned))                                                 \
    X(cuMemFreeHost, (void *))                                                                     \
    X(cuMemHostRegister_v2, (void *, size_t, unsigned))                                            \
    X(cuMemHostUnregister, (void *))                                                               \
    X(cuMemHostGetDevicePointer_v2, (CUdeviceptr *, void *, unsigned))                             \
    X(cuModuleLoadData, (CUmodule *, const void *))                                                \
    X(cuModuleUnload, (CUmodule))                                                                  \
    X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                                 \
    X(cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,     \
                       unsigned, CUstream, void **, void **))

/* The benchmark looks each of these up when a method first calls it. */
#define CUDA_BENCH_FUNCTIONS(X)                                                                    \
    X(cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice))                                 \
    X(cuCtxGetCurrent, (CUcontext *))                                                              \
    X(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *))                                    \
    X(cuMemAlloc_v2, (CUdeviceptr *, size_t))                                                      \
    X(cuMemFree_v2, (CUdeviceptr))                                                                 \
    X(cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream))                             \
    X(cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                                 \
    X(cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream))                         \
    X(cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))                               \
    X(cuStreamWriteValue64_v2, (CUstream, CUdeviceptr, cuuint64_t, unsigned))                      \
    X(cuStreamWaitValue64_v2, (CUstream, CUdeviceptr, cuuint64_t, unsigned))                       \
    X(cuEventCreate, (CUevent *, unsigned))                                                        \
    X(cuEventRecord, (CUevent, CUstream))                                                          \
    X(cuEventDestroy_v2, (CUevent))                                                                \
    X(cuStreamWaitEvent, (CUstream, CUevent, unsigned))                                            \
    X(cuIpcGetMemHandle, (CUipcMemHandle *, CUdeviceptr))                                          \
    X(cuIpcOpenMemHandle_v2, (CUdeviceptr *, CUipcMemHandle, unsigned))                            \
    X(cuIpcCloseMemHandle, (CUdeviceptr))                                                          \
    X(cuIpcGetEventHandle, (CUipcEventHandle *, CUevent))                                          \
    X(cuIpcOpenEventHandle, (CUevent *, CUipcEventHandle))

/* Makes either list into the members of a struct. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list.
#define CUDA_POINTER(name, parameters) CUresult(*name) parameters;

#ifdef WITH_CUDA_H
#define CUDA_SAME_FUNCTION(name, parameters)                                                       \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult parameters), #name);
CUDA_KIT_FUNCTIONS(CUDA_SAME_FUNCTION)
CUDA_BENCH_FUNCTIONS(CUDA_SAME_FUNCTION)
_Static_assert(sizeof(CUipcMemHandle) == 64 && sizeof(CUipcEventHandle) == 64, "IPC handles");
#endif

/* Device addresses are kept as pointers, as gpuring.h keeps them. */
static inline CUdeviceptr cuda_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline void *cuda_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

#endif
