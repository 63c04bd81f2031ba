/* Halves image-writer's images with a kernel that reads the slots in place: image-resizer [RING] */
#include "example.h"

#include <vector>

static __global__ void halve(const uint8_t *source, size_t pitch, uint8_t *target, int width)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= width)
        return;
    for (int c = 0; c < 3; c++) {
        const uint8_t *top = source + 2 * y * pitch + 6 * x + c, *bottom = top + pitch;
        target[(y * width + x) * 3 + c] = (top[0] + top[3] + bottom[0] + bottom[3] + 2) / 4;
    }
}

static long count_wrong(const uint8_t *result, dim3 size, uint64_t n)
{
    std::vector<uint8_t> samples(size.x * size.y * 3);
    long wrong = 0;

    check_cuda(cudaMemcpy(samples.data(), result, samples.size(), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < samples.size(); i++)
        wrong += samples[i] != image_sample(i / 3 % size.x * 2, i / 3 / size.x * 2, i % 3, n);
    return wrong;
}

int main(int argc, char **argv)
{
    cudaStream_t stream = new_stream();
    gpuring *ring;
    gpuring_consumer *consumer;
    check(gpuring_open(argc > 1 ? argv[1] : "image", NULL, TIMEOUT_NS, &ring));
    check(gpuring_consumer_new(ring, NULL, &consumer));

    uint8_t *small = NULL;
    size_t room = 0;
    gpuring_frame *frame;
    long frames = 0, wrong = 0;
    for (int result; (result = gpuring_acquire(consumer, stream, TIMEOUT_NS, &frame)) != -EPIPE;) {
        check(result);
        const gpuring_image &image = frame->desc.image;
        dim3 size(image.width / 2, image.height / 2);
        if (frame->used / 4 > room) { /* any frame may be larger than those before it */
            room = frame->used / 4;
            check_cuda(cudaFree(small));
            check_cuda(cudaMalloc(&small, room));
        }
        halve<<<dim3((size.x + 127) / 128, size.y), 128, 0, stream>>>(
            (const uint8_t *)frame->data, image.pitch[0], small, size.x);
        check_cuda(cudaGetLastError());
        check(gpuring_release(frame, stream)); /* the slot is reused only after the kernel */

        check_cuda(cudaStreamSynchronize(stream)); /* only to check the result */
        wrong += count_wrong(small, size, frames++);
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    printf("%ld images resized, %ld wrong samples\n", frames, wrong);
    return frames != IMAGE_FRAMES || wrong != 0;
}
