// Sums image-writer's images with a CUDA graph that each frame starts: image-graph [RING]
#include "example.h"

#include <gpuring.hpp>

constexpr int width = 1280, height = 720, samples = width * height * 3;

static __global__ void add_up(const uint8_t *image, unsigned long long *sum)
{
    unsigned own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < samples; i += gridDim.x * blockDim.x)
        own += image[i];
    atomicAdd(sum, own);
}

static unsigned long long right_sum(uint64_t n)
{
    unsigned long long sum = 0;
    for (int i = 0; i < samples; i++)
        sum += image_sample(i / 3 % width, i / 3 / width, i % 3, n);
    return sum;
}

int main(int argc, char **argv)
try {
    cudaStream_t stream = new_stream();
    uint8_t *image;
    unsigned long long *sum, *result;
    check_cuda(cudaMalloc(&image, samples));
    check_cuda(cudaMalloc(&sum, sizeof *sum));
    check_cuda(cudaMallocHost(&result, sizeof *result));

    cudaGraph_t graph; // captured once, reading image
    check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    check_cuda(cudaMemsetAsync(sum, 0, sizeof *sum, stream));
    add_up<<<128, 256, 0, stream>>>(image, sum);
    check_cuda(cudaMemcpyAsync(result, sum, sizeof *sum, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamEndCapture(stream, &graph));

    auto ring = gpuringxx::ring::open(argc > 1 ? argv[1] : "image", std::chrono::minutes(1));
    gpuringxx::consumer consumer(ring, stream);
    long frames = 0, wrong = 0;
    for (gpuringxx::frame &frame : gpuringxx::drive(consumer, graph, image, samples)) {
        check_cuda(cudaStreamSynchronize(stream)); // the graph has run on this frame
        wrong += *result != right_sum(frame->source_number);
        frames++;
    }
    printf("%ld images summed, %ld wrongly\n", frames, wrong);
    return frames != IMAGE_FRAMES || wrong != 0;
} catch (const std::system_error &error) {
    fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
