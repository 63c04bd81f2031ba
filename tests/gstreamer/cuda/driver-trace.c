/* A libcuda.so.1 over another, which counts copies and waits, and prints the totals at exit. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static atomic_ullong host_bytes, device_bytes, waits;

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, __func__))

static bool cpu_can_read(CUdeviceptr address)
{
    char byte;
    struct iovec ours = {&byte, 1};
    struct iovec theirs = {(void *)address, 1}; /* NOLINT(performance-no-int-to-ptr) */

    return process_vm_readv(getpid(), &ours, 1, &theirs, 1, 0) == 1;
}

static void count(CUdeviceptr target, CUdeviceptr source, size_t size)
{
    *(cpu_can_read(target) || cpu_can_read(source) ? &host_bytes : &device_bytes) += size;
}

static void count_2d(const CUDA_MEMCPY2D *copy)
{
    count(copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->dstHost : copy->dstDevice,
          copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->srcHost : copy->srcDevice,
          copy->WidthInBytes * copy->Height);
}

#define TRACE_COPY(name, Target, Source)                                                           \
    CUresult name(Target target, Source source, size_t size)                                       \
    {                                                                                              \
        count((uintptr_t)target, (uintptr_t)source, size);                                         \
        return NEXT(name)(target, source, size);                                                   \
    }                                                                                              \
    CUresult name##Async(Target target, Source source, size_t size, CUstream stream)               \
    {                                                                                              \
        count((uintptr_t)target, (uintptr_t)source, size);                                         \
        return NEXT(name##Async)(target, source, size, stream);                                    \
    }

TRACE_COPY(cuMemcpy, CUdeviceptr, CUdeviceptr)
TRACE_COPY(cuMemcpyDtoD, CUdeviceptr, CUdeviceptr)
TRACE_COPY(cuMemcpyDtoH, void *, CUdeviceptr)
TRACE_COPY(cuMemcpyHtoD, CUdeviceptr, const void *)

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy)
{
    count_2d(copy);
    return NEXT(cuMemcpy2D)(copy);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    count_2d(copy);
    return NEXT(cuMemcpy2DAsync)(copy, stream);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    waits++;
    return NEXT(cuStreamSynchronize)(stream);
}

CUresult cuEventSynchronize(CUevent event)
{
    waits++;
    return NEXT(cuEventSynchronize)(event);
}

CUresult cuCtxSynchronize(void)
{
    waits++;
    return NEXT(cuCtxSynchronize)();
}

__attribute__((destructor)) static void report(void)
{
    (void)fprintf(stderr, "driver trace: host_bytes=%llu device_bytes=%llu waits=%llu\n",
                  (unsigned long long)host_bytes, (unsigned long long)device_bytes,
                  (unsigned long long)waits);
}
