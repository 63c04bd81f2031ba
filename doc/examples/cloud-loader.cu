/* Uploads a point cloud once, into a ring of one slot with two stages. */
#include "example.h"

#include <vector>

int main()
{
    std::vector<float3> points(CLOUD_POINTS);
    for (int i = 0; i < CLOUD_POINTS; i++)
        points[i] = cloud_point(i);

    gpuring_options options = {};
    options.struct_size = sizeof options;
    options.slot_size = points.size() * sizeof(float3);
    options.slots = 1;
    options.stages = 2;
    gpuring *ring;
    gpuring_producer *producer;
    check(gpuring_create("cloud", &options, &ring));
    check(gpuring_producer_new(ring, NULL, &producer));
    /* Both stages and the reader, so that the ring outlives this process. */
    check(gpuring_producer_wait_consumers(producer, 3, TIMEOUT_NS));

    const int64_t shape[] = {CLOUD_POINTS, 3};
    gpuring_frame *frame;
    check(gpuring_reserve(producer, TIMEOUT_NS, &frame));
    check(gpuring_desc_tensor(&frame->desc, GPURING_FLOAT, 32, 2, shape));
    check(gpuring_copy_in(frame, points.data(), options.slot_size, NULL, GPURING_NO_STREAM));
    check(gpuring_publish(frame, GPURING_NO_STREAM));

    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}
