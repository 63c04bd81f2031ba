/* Copies each frame of ring "in" to ring "out", part by part and in reverse order. */
#include <errno.h>
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int result)
{
    if (result < 0) {
        (void)fprintf(stderr, "relay_parts: %s\n", gpuring_error());
        exit(1);
    }
}

static void relay(struct gpuring *ring, const struct gpuring_frame *from, struct gpuring_frame *to)
{
    for (uint32_t index = from->parts; index-- > 0;) {
        struct gpuring_part source = {.struct_size = sizeof source}, target = source;

        check(gpuring_get_part(from, index, &source));
        check(gpuring_add_part(to, source.name, &source.desc, &target));
        check(gpuring_buffer_copy(ring, target.data, source.data, source.used, NULL));
    }
}

int main(void)
{
    struct gpuring *in, *out;
    struct gpuring_consumer *consumer;
    struct gpuring_producer *producer;
    struct gpuring_frame *from, *to;
    int result;

    check(gpuring_open("in", NULL, 0, &in));
    check(gpuring_open("out", NULL, 0, &out));
    check(gpuring_producer_new(out, NULL, &producer));
    check(gpuring_consumer_new(in, NULL, &consumer));
    while ((result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &from)) == 0) {
        check(gpuring_reserve(producer, GPURING_FOREVER, &to));
        relay(out, from, to);
        check(gpuring_publish(to, NULL));
        check(gpuring_release(from, NULL));
    }
    check(result == -EPIPE ? 0 : result);
    gpuring_producer_free(producer);
    gpuring_consumer_free(consumer);
    gpuring_close(in);
    gpuring_close(out);
    return 0;
}
