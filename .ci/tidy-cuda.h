/* Lets clang-tidy read CUDA. Clang's own prelude fails on toolkits newer than itself, so this one
 * takes only the toolkit's host API. A function that only nvcc declares needs a line here. */
#pragma clang system_header
#include <stdlib.h>

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

#include <__clang_cuda_builtin_vars.h>
#include <cuda_runtime.h>

#define __CUDACC__

extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = nullptr);

__device__ long long clock64();
__device__ void __syncthreads();
template <class T, class U> __device__ T atomicAdd(T *, U);
template <class T> cudaError_t cudaMemcpyFromSymbol(void *target, const T &symbol, size_t size)
{
    return cudaMemcpyFromSymbol(target, &symbol, size, 0);
}
