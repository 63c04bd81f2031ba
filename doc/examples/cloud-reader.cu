/* Checks on the GPU that the point cloud was rotated and then shifted. Only a count comes back. */
#include "example.h"

static __device__ int right_points;

static __global__ void count_right(const float3 *points, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float3 was = cloud_point(i), is = points[i];
        if (is.x == 10 - was.y && is.y == was.x && is.z == was.z + 5)
            atomicAdd(&right_points, 1);
    }
}

int main()
{
    cudaStream_t stream = new_stream();
    gpuring *ring;
    gpuring_consumer *consumer;
    check(gpuring_open("cloud", NULL, TIMEOUT_NS, &ring));
    check(gpuring_consumer_new(ring, NULL, &consumer));

    gpuring_frame *frame;
    check(gpuring_acquire(consumer, stream, TIMEOUT_NS, &frame));
    int count = frame->desc.tensor.shape[0], right;
    count_right<<<(count + 255) / 256, 256, 0, stream>>>((const float3 *)frame->data, count);
    check_cuda(cudaGetLastError());
    check(gpuring_release(frame, stream));

    check_cuda(cudaStreamSynchronize(stream));
    check_cuda(cudaMemcpyFromSymbol(&right, right_points, sizeof right));
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    printf("%d of %d points rotated and then shifted\n", right, count);
    return right != CLOUD_POINTS;
}
