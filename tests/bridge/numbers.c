/* The two ends of a stream in which every frame can be checked by itself.
 *
 *   numbers write NAME FRAMES BYTES PAUSE_US READERS [GROW_AT [SLOTS]]
 *       publishes frames numbered from 0, until FRAMES or the end of standard input. At GROW_AT it
 *       replaces the ring with one of SLOTS, and the frames double. A pause of -1 leaves the
 *       slots unwritten.
 *   numbers read NAME [PAUSE_US]
 *       prints "NUMBER MISSED BYTES" for each frame, and then "ended" or "failed"
 */
#include <errno.h>
#include <gpuring.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct gpuring *ring;
static uint64_t *words;

static void must(int result)
{
    if (result < 0) {
        fprintf(stderr, "numbers: %s\n", gpuring_error());
        exit(1);
    }
}

static uint64_t word(uint64_t number, uint64_t index)
{
    return number << 32 | index;
}

static void make_room(uint64_t size)
{
    free(words);
    words = malloc(size);
    if (!words)
        abort();
}

static struct gpuring_producer *produce(const char *name, uint64_t size, const char *slots)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .flags = GPURING_AUTO_MEMORY | GPURING_REPLACE,
                                      .slot_size = size,
                                      .slots = slots ? (uint32_t)strtoul(slots, NULL, 10) : 12};
    struct gpuring_producer *producer;

    gpuring_close(ring);
    must(gpuring_create(name, &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    make_room(size);
    return producer;
}

static bool input_has_ended(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static void write_frames(char **arguments)
{
    uint64_t frames = strtoull(arguments[1], NULL, 10), size = strtoull(arguments[2], NULL, 10);
    uint64_t grow_at = arguments[5] ? strtoull(arguments[5], NULL, 10) : UINT64_MAX, n = 0;
    long pause_us = strtol(arguments[3], NULL, 10);
    struct gpuring_producer *producer = produce(arguments[0], size, NULL);
    struct gpuring_frame *frame;

    must(gpuring_producer_wait_consumers(producer, (uint32_t)strtoul(arguments[4], NULL, 10),
                                         GPURING_FOREVER));
    for (; n < frames && !input_has_ended(); n++) {
        if (n == grow_at) {
            struct gpuring_producer *old = producer;

            size *= 2;
            producer = produce(arguments[0], size, arguments[6]);
            gpuring_producer_free(old);
        }
        must(gpuring_reserve(producer, GPURING_FOREVER, &frame));
        frame->source_number = n;
        frame->used = size;
        if (pause_us >= 0) {
            for (uint64_t i = 0; i < size / sizeof *words; i++)
                words[i] = word(n, i);
            must(gpuring_copy_in(frame, words, size, NULL, GPURING_NO_STREAM));
        }
        must(gpuring_publish(frame, GPURING_NO_STREAM));
        if (pause_us > 0)
            usleep((useconds_t)pause_us);
    }
    gpuring_producer_free(producer);
    printf("%" PRIu64 "\n", n);
}

static void check_frame(const struct gpuring_frame *frame)
{
    make_room(frame->used);
    must(gpuring_copy_out(frame, words, frame->used, NULL, GPURING_NO_STREAM));
    for (uint64_t i = 0; i < frame->used / sizeof *words; i++) {
        if (words[i] != word(frame->source_number, i)) {
            fprintf(stderr, "numbers: frame %" PRIu64 " is torn\n", frame->source_number);
            exit(1);
        }
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", frame->source_number,
           frame->skipped + frame->dropped, frame->used);
}

static void read_frames(const char *name, const char *pause_us)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .flags = GPURING_FOLLOW};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    int result;

    must(gpuring_open(name, NULL, GPURING_FOREVER, &ring));
    must(gpuring_consumer_new(ring, &options, &consumer));
    while ((result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &frame)) != -EPIPE &&
           result != -EOWNERDEAD) {
        if (result == -ESTALE)
            continue;
        must(result);
        check_frame(frame);
        if (pause_us)
            usleep((useconds_t)strtoul(pause_us, NULL, 10));
        must(gpuring_release(frame, GPURING_NO_STREAM));
    }
    puts(result == -EPIPE ? "ended" : "failed");
    gpuring_consumer_free(consumer);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc >= 7 && strcmp(argv[1], "write") == 0)
        write_frames(argv + 2);
    else if (argc >= 3 && strcmp(argv[1], "read") == 0)
        read_frames(argv[2], argv[3]);
    else
        return 2;
    gpuring_close(ring);
    free(words);
    return 0;
}
