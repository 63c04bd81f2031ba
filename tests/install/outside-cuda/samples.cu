// An outside CUDA program. `samples send` writes frames of two parts with a kernel, and
// `samples receive` checks every byte with another. Neither waits for the GPU between frames.
#include <gpuring.hpp>

#include <iostream>
#include <stdexcept>
#include <string_view>

using namespace std::chrono_literals;

namespace
{

constexpr unsigned frames = 200, blocks = 64, threads = 256;

struct totals {
    unsigned long long bytes, wrong;
};

__device__ totals found;

__device__ uint8_t byte_at(uint64_t i, uint64_t seed)
{
    return ((i + 1) * (2 * seed + 1) * 0x9e3779b97f4a7c15) >> 56;
}

// Each kernel starts late, so that a frame that went back too soon would have wrong bytes.
__device__ void delay()
{
    for (const long long start = clock64(); clock64() - start < 200'000;)
        ;
}

__global__ void fill(void *data, uint64_t size, uint64_t seed)
{
    delay();
    for (uint64_t i = blockIdx.x * threads + threadIdx.x; i < size; i += blocks * threads)
        static_cast<uint8_t *>(data)[i] = byte_at(i, seed);
}

__global__ void compare(const void *data, uint64_t size, uint64_t seed)
{
    totals own{};
    delay();
    for (uint64_t i = blockIdx.x * threads + threadIdx.x; i < size; i += blocks * threads) {
        own.bytes++;
        own.wrong += static_cast<const uint8_t *>(data)[i] != byte_at(i, seed);
    }
    atomicAdd(&found.bytes, own.bytes);
    atomicAdd(&found.wrong, own.wrong);
}

void check_cuda(cudaError_t error)
{
    if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver)
        throw std::system_error(ENODEV, std::generic_category(), cudaGetErrorString(error));
    if (error != cudaSuccess)
        throw std::runtime_error(cudaGetErrorString(error));
}

void send(cudaStream_t stream)
{
    gpuring_options options{};
    options.slot_size = 1 << 20;
    options.slots = 3;
    gpuringxx::producer producer(gpuringxx::ring::create("samples", options), stream);
    producer.wait_consumers(1, 30s);

    for (uint64_t n = 0; n < frames; n++) {
        gpuringxx::frame frame = producer.reserve(30s);
        const int64_t count = n % 10;
        auto image = frame.add_part("image", gpuringxx::image(GPURING_RGB24, 640, 480));
        auto boxes = frame.add_part("boxes", gpuringxx::tensor(GPURING_FLOAT, 32, {count, 4}));
        fill<<<blocks, threads, 0, stream>>>(image.data, image.used, 2 * n);
        fill<<<blocks, threads, 0, stream>>>(boxes.data, boxes.used, 2 * n + 1);
        check_cuda(cudaGetLastError());
    }
}

void receive(cudaStream_t stream)
{
    gpuringxx::consumer consumer(gpuringxx::ring::open("samples", 30s), stream);
    uint64_t n = 0;

    for (const gpuringxx::frame &frame : consumer) {
        auto image = frame.find_part("image").value();
        auto boxes = frame.find_part("boxes").value();
        compare<<<blocks, threads, 0, stream>>>(image.data, image.used, 2 * n);
        compare<<<blocks, threads, 0, stream>>>(boxes.data, boxes.used, 2 * n + 1);
        check_cuda(cudaGetLastError());
        n++;
    }

    totals all{};
    check_cuda(cudaStreamSynchronize(stream));
    check_cuda(cudaMemcpyFromSymbol(&all, found, sizeof all));
    std::cout << n << " frames, " << all.bytes << " bytes, " << all.wrong << " wrong\n";
}

} // namespace

int main(int argc, char **argv)
{
    const std::string_view role = argc == 2 ? argv[1] : "";
    if (role != "send" && role != "receive") {
        std::cerr << "usage: samples send|receive\n";
        return 2;
    }
    try {
        cudaStream_t stream;
        check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        (role == "send" ? send : receive)(stream);
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        const auto *system = dynamic_cast<const std::system_error *>(&error);
        return system && system->code() == std::errc::no_such_device ? 77 : 1;
    }
}
