/* A producer that does as a test tells it, and a reader that accounts for every frame.
 *
 * The producer reads one order from each line of standard input, and answers with a line:
 *
 *   create SLOTS [METADATA]
 *                     makes the ring with no size, or replaces it, and joins it as a producer
 *   put COUNT BYTES   publishes frames, which are numbered on from the last
 *   drop COUNT        drops frames, which also use up numbers
 *   wait READERS      waits for that many
 *   end, fail         ends the stream; a later order starts another
 *   close             gives the ring up
 *
 * The reader checks each frame's bytes, and prints "NUMBER MISSED BYTES" for it, "ended MISSED" or
 * "failed MISSED" for an ending, and "replaced" when it moves to another ring. An ending's count
 * comes again with the next frame.
 */
#include "streams.h"

#include <errno.h>
#include <gpuring.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct gpuring *ring;
static struct gpuring_producer *producer;
static uint64_t next_number;

static uint8_t *allocate(uint64_t size)
{
    uint8_t *bytes = malloc(size + 1);

    if (!bytes)
        abort();
    return bytes;
}

static uint8_t *content_of(uint64_t number, uint64_t size)
{
    uint8_t *bytes = allocate(size);

    for (uint64_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((i + number) % 251);
    return bytes;
}

static struct gpuring_producer *produce(void)
{
    if (!producer)
        must(gpuring_producer_new(ring, NULL, &producer));
    return producer;
}

static void create(const char *name, const char *memory, uint32_t slots, uint32_t metadata_size)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .flags = GPURING_REPLACE,
        .slots = slots,
        .metadata_size = metadata_size,
        .memory = strcmp(memory, "host") == 0 ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE};
    struct gpuring_producer *old = producer;

    gpuring_close(ring);
    must(gpuring_create(name, &options, &ring));
    producer = NULL;
    produce();
    gpuring_producer_free(old);
}

static void put(uint64_t count, uint64_t size)
{
    while (count--) {
        uint8_t *bytes = content_of(next_number, size);
        struct gpuring_frame *frame;

        must(gpuring_reserve_size(produce(), size, GPURING_FOREVER, &frame));
        frame->source_number = next_number++;
        frame->metadata_used = frame->metadata_capacity;
        must(gpuring_copy_in(frame, bytes, size, NULL, GPURING_NO_STREAM));
        must(gpuring_publish(frame, GPURING_NO_STREAM));
        free(bytes);
    }
}

static void obey(const char *name, const char *memory, char *line)
{
    char *rest;
    const char *order = strtok_r(line, " \n", &rest);
    uint64_t first = strtoull(rest, &rest, 10), second = strtoull(rest, NULL, 10);

    if (strcmp(order, "create") == 0) {
        create(name, memory, (uint32_t)first, (uint32_t)second);
    } else if (strcmp(order, "put") == 0) {
        put(first, second);
    } else if (strcmp(order, "drop") == 0) {
        must(gpuring_producer_drop_many(produce(), first));
        next_number += first;
    } else if (strcmp(order, "wait") == 0) {
        must(gpuring_producer_wait_consumers(produce(), (uint32_t)first, GPURING_FOREVER));
    } else if (strcmp(order, "close") == 0) {
        gpuring_close(ring);
        ring = NULL;
    } else {
        if (strcmp(order, "end") != 0)
            gpuring_producer_fail(producer);
        gpuring_producer_free(producer);
        producer = NULL;
    }
}

void obey_script(const char *name, const char *memory)
{
    char line[80];

    while (fgets(line, sizeof line, stdin)) {
        obey(name, memory, line);
        puts("done");
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

/* Gives the frames that were missed before it. */
static uint64_t check_frame(struct gpuring_frame *frame)
{
    uint8_t *expected = content_of(frame->source_number, frame->used);
    uint8_t *bytes = allocate(frame->used);
    uint64_t missed = frame->skipped + frame->lost + frame->dropped;

    must(gpuring_copy_out(frame, bytes, frame->used, NULL, GPURING_NO_STREAM));
    if (memcmp(bytes, expected, frame->used) != 0)
        puts("torn");
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", frame->source_number, missed, frame->used);
    must(gpuring_release(frame, GPURING_NO_STREAM));
    free(expected);
    free(bytes);
    return missed;
}

void count_stream(const char *name, uint32_t endings)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .flags = GPURING_FOLLOW};
    struct gpuring_member_info info = {.struct_size = sizeof info};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    uint64_t told = 0;

    must(gpuring_open(name, NULL, GPURING_FOREVER, &ring));
    must(gpuring_consumer_new(ring, &options, &consumer));
    gpuring_close(ring);
    while (endings) {
        int result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &frame);

        if (result == -ESTALE) {
            puts("replaced");
        } else if (result == -EPIPE || result == -EOWNERDEAD) {
            must(gpuring_consumer_info(consumer, &info));
            printf("%s %" PRIu64 "\n", result == -EPIPE ? "ended" : "failed",
                   info.skipped + info.lost + info.source_dropped - told);
            endings--;
        } else {
            must(result);
            told += check_frame(frame);
        }
    }
    gpuring_consumer_free(consumer);
}
