/* Reads the ring "demo" to its end, and checks every pixel. Start it before or after producer. */
#include <errno.h>
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "consumer: %s\n", gpuring_error());
        exit(1);
    }
}

int main(void)
{
    static uint8_t pixels[480 * 640];
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    int result, frames = 0, wrong = 0;

    check(gpuring_open("demo", NULL, GPURING_FOREVER, &ring));
    check(gpuring_consumer_new(ring, NULL, &consumer));

    while ((result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &frame)) != -EPIPE) {
        check(result);
        /* With CUDA, launch a kernel on frame->data instead, and release on its stream. */
        check(gpuring_copy_out(frame, pixels, sizeof pixels, NULL, GPURING_NO_STREAM));
        check(gpuring_release(frame, GPURING_NO_STREAM));
        for (size_t i = 0; i < sizeof pixels; i++)
            wrong += pixels[i] != frames;
        frames++;
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    printf("%d frames, %d wrong pixels\n", frames, wrong);
    return frames != 100 || wrong != 0;
}
