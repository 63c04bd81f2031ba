/* Reads the ring NAME to its end, and prints what each frame says of itself as a line of JSON. */
#include <gpuring.h>
#include <inttypes.h>
#include <stdio.h>

#define PATIENCE INT64_C(60000000000)

int main(int argc, char **argv)
{
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    if (argc != 2 || gpuring_open(argv[1], NULL, PATIENCE, &ring) < 0 ||
        gpuring_consumer_new(ring, NULL, &consumer) < 0) {
        fprintf(stderr, "frame_log: %s\n", gpuring_error());
        return 1;
    }
    while (gpuring_acquire(consumer, GPURING_NO_STREAM, PATIENCE, &frame) == 0) {
        const struct gpuring_image *image = &frame->desc.image;

        printf("{\"number\": %" PRIu64 ", \"time\": %" PRId64 ", \"dropped\": %" PRIu64
               ", \"damaged\": %u, \"captured\": %" PRId64 ", \"clock\": %u, \"orientation\": %u, "
               "\"format\": \"%s\", \"size\": [%u, %u], \"rate\": [%u, %u]}\n",
               frame->source_number, frame->source_time_ns, frame->dropped, frame->damaged,
               frame->capture_time_ns, frame->capture_clock, image->orientation,
               gpuring_format_name(image->format), image->width, image->height, image->rate_num,
               image->rate_den);
        gpuring_release(frame, GPURING_NO_STREAM);
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    return 0;
}
