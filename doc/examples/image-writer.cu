/* Draws RGB images with a kernel, straight into the slots of a ring: image-writer [RING] */
#include "example.h"

static __global__ void draw(uint8_t *pixels, size_t pitch, uint64_t n)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    for (int c = 0; c < 3; c++)
        pixels[y * pitch + 3 * x + c] = image_sample(x, y, c, n);
}

int main(int argc, char **argv)
{
    const int width = 1280, height = 720;
    cudaStream_t stream = new_stream();

    gpuring_desc desc;
    check(gpuring_desc_image(&desc, GPURING_RGB24, width, height, 512));

    gpuring_options options = {}; /* with no slot size, the ring grows to fit its frames */
    options.struct_size = sizeof options;
    gpuring *ring;
    gpuring_producer *producer;
    check(gpuring_create(argc > 1 ? argv[1] : "image", &options, &ring));
    check(gpuring_producer_new(ring, NULL, &producer));
    check(gpuring_producer_wait_consumers(producer, 1, TIMEOUT_NS));

    for (uint64_t n = 0; n < IMAGE_FRAMES; n++) {
        gpuring_frame *frame;
        check(gpuring_reserve_size(producer, gpuring_desc_size(&desc), TIMEOUT_NS, &frame));
        frame->desc = desc;
        frame->source_number = n;
        draw<<<dim3(width / 128, height), 128, 0, stream>>>((uint8_t *)frame->data,
                                                            desc.image.pitch[0], n);
        check_cuda(cudaGetLastError());
        check(gpuring_publish(frame, stream)); /* returns while the kernel still runs */
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}
