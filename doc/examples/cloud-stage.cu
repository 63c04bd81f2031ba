/* Transforms the point cloud in place: `cloud-stage rotate` is stage 0, `cloud-stage shift` is
 * stage 1. The ring keeps them in that order, whichever starts first. */
#include "example.h"

#include <string.h>

static __global__ void transform(float3 *points, int count, bool rotate)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float3 p = points[i];
        points[i] = rotate ? make_float3(-p.y, p.x, p.z) : make_float3(p.x + 10, p.y, p.z + 5);
    }
}

int main(int argc, char **argv)
{
    bool rotate = argc == 2 && strcmp(argv[1], "rotate") == 0;
    if (!rotate && (argc != 2 || strcmp(argv[1], "shift") != 0)) {
        fprintf(stderr, "usage: cloud-stage rotate|shift\n");
        return 2;
    }
    cudaStream_t stream = new_stream();

    gpuring_consumer_options options = {};
    options.struct_size = sizeof options;
    options.role = GPURING_STAGE;
    options.stage = rotate ? 0 : 1;
    gpuring *ring;
    gpuring_consumer *stage;
    check(gpuring_open("cloud", NULL, TIMEOUT_NS, &ring));
    check(gpuring_consumer_new(ring, &options, &stage));

    gpuring_frame *frame;
    for (int result; (result = gpuring_acquire(stage, stream, TIMEOUT_NS, &frame)) != -EPIPE;) {
        check(result);
        int count = frame->desc.tensor.shape[0];
        transform<<<(count + 255) / 256, 256, 0, stream>>>((float3 *)frame->data, count, rotate);
        check_cuda(cudaGetLastError());
        check(gpuring_release(frame, stream)); /* passes the cloud on, after the kernel */
    }
    gpuring_consumer_free(stage);
    gpuring_close(ring);
    return 0;
}
