/* Publishes 100 gray images on the ring "demo". Run `producer host` where there is no GPU. */
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "producer: %s\n", gpuring_error());
        exit(1);
    }
}

int main(int argc, char **argv)
{
    static uint8_t pixels[480][640];
    struct gpuring_options options = {.struct_size = sizeof options};
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;

    if (argc > 1 && strcmp(argv[1], "host") == 0)
        options.memory = GPURING_MEMORY_HOST;
    check(gpuring_create("demo", &options, &ring));
    check(gpuring_producer_new(ring, NULL, &producer));
    check(gpuring_producer_wait_consumers(producer, 1, GPURING_FOREVER));

    for (int n = 0; n < 100; n++) {
        memset(pixels, n, sizeof pixels);
        check(gpuring_reserve_size(producer, sizeof pixels, GPURING_FOREVER, &frame));
        check(gpuring_desc_image(&frame->desc, GPURING_GRAY8, 640, 480, 0));
        /* With CUDA, launch a kernel on frame->data instead, and publish on its stream. */
        check(gpuring_copy_in(frame, pixels, sizeof pixels, NULL, GPURING_NO_STREAM));
        check(gpuring_publish(frame, GPURING_NO_STREAM));
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}
