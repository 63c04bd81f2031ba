/* A detector, and a check of its results after a replay. The ring "cam" has the pictures, and each
 * frame of "boxes" has one as its origin, and that picture's number. */
#include "streams.h"

#include <gpuring.h>
#include <inttypes.h>
#include <stdio.h>

static struct gpuring_consumer *join(const char *name, uint32_t role)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options, .role = role};
    struct gpuring_consumer *consumer;
    struct gpuring *ring;

    must(gpuring_open(name, NULL, GPURING_FOREVER, &ring));
    must(gpuring_consumer_new(ring, &options, &consumer));
    gpuring_close(ring);
    return consumer;
}

void detect(void)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = 8, .memory = GPURING_MEMORY_HOST};
    struct gpuring_frame *picture, *result;
    struct gpuring_producer *producer;
    struct gpuring *ring;

    must(gpuring_create("boxes", &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    must(gpuring_producer_wait_consumers(producer, 1, GPURING_FOREVER));

    struct gpuring_consumer *pictures = join("cam", GPURING_LOSSLESS);
    while (gpuring_acquire(pictures, NULL, GPURING_FOREVER, &picture) == 0) {
        must(gpuring_reserve(producer, GPURING_FOREVER, &result));
        result->source_number = picture->source_number;
        gpuring_origin_of(picture, &result->origin);
        must(gpuring_publish(result, GPURING_NO_STREAM));
        must(gpuring_release(picture, GPURING_NO_STREAM));
    }
    gpuring_consumer_free(pictures);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

/* Prints each result's number, that of its picture, and whether its origin has that picture's id.
 */
void match_results(void)
{
    struct gpuring_consumer *pictures = join("cam", GPURING_LATEST);
    struct gpuring_consumer *results = join("boxes", GPURING_LOSSLESS);
    struct gpuring_frame *picture, *result;

    while (gpuring_acquire(results, NULL, GPURING_FOREVER, &result) == 0) {
        must(gpuring_consumer_find(pictures, &result->origin, 0, &picture, NULL));
        printf("%" PRIu64 " %" PRIu64 " %d\n", result->source_number, picture->source_number,
               picture->id.ring == result->origin.id.ring &&
                   picture->id.sequence == result->origin.id.sequence);
        must(gpuring_release(picture, GPURING_NO_STREAM));
        must(gpuring_release(result, GPURING_NO_STREAM));
    }
    gpuring_consumer_free(results);
    gpuring_consumer_free(pictures);
}
