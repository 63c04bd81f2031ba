/* What the GPU examples share: error checks, and the data that they expect of each other. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <errno.h>
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_NS INT64_C(60000000000)
#define EXIT_NO_GPU 77

#define IMAGE_FRAMES 30
#define CLOUD_POINTS (1 << 22)

static inline void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", gpuring_error());
        exit(result == -ENODEV ? EXIT_NO_GPU : EXIT_FAILURE);
    }
}

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__

static inline void check_cuda(cudaError_t error)
{
    if (error != cudaSuccess) {
        bool no_gpu = error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver;
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        exit(no_gpu ? EXIT_NO_GPU : EXIT_FAILURE);
    }
}

static inline cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

/* Point i of a cloud on a grid. Small whole numbers keep every transform exact. */
static inline HOST_DEVICE float3 cloud_point(int i)
{
    int x = i % 256, y = i / 256 % 256, z = i / 65536;

    return make_float3(x, y, z);
}
#else
#define HOST_DEVICE
#endif

/* A sample of image n. It is the same across each 2x2 block, so halving the image is exact. */
static inline HOST_DEVICE uint8_t image_sample(int x, int y, int channel, uint64_t n)
{
    return (uint8_t)(x / 2 + 2 * (y / 2) + 64 * channel + n);
}

#endif
