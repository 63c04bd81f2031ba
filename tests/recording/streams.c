/* The two ends of a round trip.
 *
 *   streams write host|device FRAMES READERS WIDTH HEIGHT
 *       publishes the rings "cam" and "cloud", with every field in use and an uneven pace
 *   streams jobs FIRST COUNT PARTS
 *       makes numbered rings such as "job0" in turn, each with one frame of PARTS images
 *   streams read NAME...
 *       prints a line for each frame and ending of the rings, with all that a reader sees
 *   streams script NAME host|device
 *   streams count NAME ENDINGS
 *       see counting.c
 *   streams detect|match
 *       see results.c
 */
#include "streams.h"

#include <errno.h>
#include <gpuring.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_RINGS 8
#define METADATA_SIZE 1024

void must(int64_t result)
{
    if (result < 0) {
        fprintf(stderr, "streams: %s\n", gpuring_error());
        exit(1);
    }
}

struct stream {
    struct gpuring *ring;
    struct gpuring_producer *producer;
    uint8_t *bytes;
};

static uint32_t width, height;

static struct stream create(const char *name, const char *memory, uint32_t slots)
{
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .slot_size = 8 * (width + 64) * height + 4096,
        .slots = slots,
        .metadata_size = METADATA_SIZE,
        .memory = strcmp(memory, "host") == 0 ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE,
    };
    struct stream stream;

    must(gpuring_create(name, &options, &stream.ring));
    must(gpuring_producer_new(stream.ring, NULL, &stream.producer));
    must(gpuring_buffer_new(stream.ring, GPURING_MEMORY_HOST, options.slot_size,
                            (void **)&stream.bytes));
    return stream;
}

static void finish(struct stream *stream)
{
    gpuring_producer_free(stream->producer);
    gpuring_buffer_free(stream->ring, stream->bytes);
    gpuring_close(stream->ring);
}

/* Byte i of frame n's slot is (i + 7 n) mod 251. */
static struct gpuring_frame *begin_frame(struct stream *stream, uint32_t n)
{
    struct gpuring_frame *frame;

    must(gpuring_reserve(stream->producer, GPURING_FOREVER, &frame));
    for (uint64_t i = 0; i < frame->capacity; i++)
        stream->bytes[i] = (uint8_t)((i + 7 * n) % 251);
    must(gpuring_buffer_copy(stream->ring, frame->data, stream->bytes, frame->capacity,
                             GPURING_NO_STREAM));
    frame->metadata_used = n % 4 * 111;
    memcpy(frame->metadata, stream->bytes, frame->metadata_used);
    frame->source_number = 1000 + 3 * n;
    frame->source_time_ns = n % 5 ? INT64_C(33366667) * n - 50000000 : GPURING_NO_TIME;
    frame->capture_clock = n % 4;
    frame->capture_time_ns = INT64_C(1700000000000000000) + n;
    frame->damaged = n % 7 == 3;
    for (uint32_t i = 0; n % 3 == 2 && i < n; i++)
        must(gpuring_producer_drop(stream->producer));
    return frame;
}

static struct gpuring_desc image(uint32_t n)
{
    static const uint32_t formats[] = {GPURING_RGB24, GPURING_NV12, GPURING_YUV420P10};
    struct gpuring_desc desc;

    must(gpuring_desc_image(&desc, formats[n % 3], width, height, 16));
    if (desc.image.format == GPURING_NV12) {
        desc.image.offset[0] += 16;
        desc.image.offset[1] += 48;
    }
    desc.image.rate_num = 30000;
    desc.image.rate_den = 1001;
    desc.image.aspect_num = 4;
    desc.image.aspect_den = 3;
    desc.image.interlace = n % 4;
    desc.image.range = n % 3;
    desc.image.siting = (n + 1) % 4;
    desc.image.matrix = 9;
    desc.image.primaries = 12;
    desc.image.transfer = 16;
    desc.image.orientation = n % 9;
    return desc;
}

static struct gpuring_desc tensor(uint32_t dtype, uint32_t bits, int64_t rows)
{
    struct gpuring_desc desc;

    must(gpuring_desc_tensor(&desc, dtype, bits, 2, (int64_t[]){rows, 3}));
    desc.tensor.strides[0] = 4;
    return desc;
}

/* In turn: named parts, parts behind a plain frame, that frame as the only part, and no parts. */
static void describe_cloud(struct gpuring_frame *frame, uint32_t n)
{
    struct gpuring_desc points = tensor(GPURING_FLOAT, 32, 5 + n % 20), left = image(0),
                        right = image(1), boxes = tensor(GPURING_INT, 16, n % 3);

    if (n % 4)
        frame->used = n % 8 == 3 ? 0 : 300 + n;
    if (n % 4 == 3)
        return;
    must(gpuring_add_part(frame, "points", &points, NULL));
    must(gpuring_add_part(frame, "left eye", &left, NULL));
    must(gpuring_add_part(frame, "boxes", &boxes, NULL));
    must(gpuring_add_part(frame, "right é", &right, NULL));
    if (n % 4 == 2)
        frame->parts = 1;
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static void write_streams(char **words)
{
    width = number(words[3]);
    height = number(words[4]);
    struct stream streams[] = {create("cam", words[0], 6), create("cloud", words[0], 4)};

    for (int i = 0; i < 2; i++)
        must(gpuring_producer_wait_consumers(streams[i].producer, number(words[2]),
                                             GPURING_FOREVER));
    for (uint32_t n = 0; n < number(words[1]); n++) {
        struct gpuring_frame *frames[] = {begin_frame(&streams[0], n), begin_frame(&streams[1], n)};

        frames[0]->desc = image(n);
        describe_cloud(frames[1], n);
        must(gpuring_publish(frames[n % 2], GPURING_NO_STREAM));
        usleep(n % 3 * 4000);
        must(gpuring_publish(frames[!(n % 2)], GPURING_NO_STREAM));
        usleep(n % 5 * 5000);
    }
    gpuring_producer_fail(streams[1].producer);
    for (int i = 0; i < 2; i++)
        finish(&streams[i]);
}

static void write_jobs(uint32_t first, uint32_t count, uint32_t parts)
{
    struct gpuring_desc desc;
    char name[16];

    width = height = 32;
    must(gpuring_desc_image(&desc, GPURING_GRAY8, 1, 1, 0));
    for (uint32_t n = first; n < first + count; n++) {
        snprintf(name, sizeof name, "job%u", n);
        struct stream stream = create(name, "host", 3);
        must(gpuring_producer_wait_consumers(stream.producer, 1, GPURING_FOREVER));

        struct gpuring_frame *frame = begin_frame(&stream, n);
        frame->used = parts ? frame->used : 1;
        for (uint32_t i = 0; i < parts; i++) {
            snprintf(name, sizeof name, "part%u", i);
            must(gpuring_add_part(frame, name, &desc, NULL));
        }
        must(gpuring_publish(frame, GPURING_NO_STREAM));
        finish(&stream);
    }
}

/* FNV-1a. */
static uint64_t hash(const void *bytes, uint64_t size)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);

    for (uint64_t i = 0; i < size; i++)
        sum = (sum ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return sum;
}

static void print_content(struct gpuring *ring, uint8_t *buffer, const struct gpuring_part *part)
{
    const struct gpuring_desc *desc = &part->desc;

    must(gpuring_buffer_copy(ring, buffer, part->data, part->used, GPURING_NO_STREAM));
    printf("\t%s@%" PRIu64 " ", part->name, part->offset);
    if (desc->content == GPURING_IMAGE)
        printf("%s %ux%u", gpuring_format_name(desc->image.format), desc->image.width,
               desc->image.height);
    else if (desc->content == GPURING_TENSOR)
        printf("tensor %u:%u", desc->tensor.dtype, desc->tensor.bits);
    else
        printf("bytes -");
    printf(" %016" PRIx64 " %" PRIu64 " %016" PRIx64, hash(desc, sizeof *desc), part->used,
           hash(buffer, part->used));
}

static void print_frame(struct gpuring *ring, uint8_t *buffer, const struct gpuring_frame *frame)
{
    struct gpuring_part part = {
        .struct_size = sizeof part, .data = frame->data, .used = frame->used, .desc = frame->desc};

    printf("number=%" PRIu64 " time=%" PRId64 " capture=%u:%" PRId64 " damaged=%u dropped=%" PRIu64
           " metadata=%" PRIu64 ":%016" PRIx64 " parts=%u",
           frame->source_number, frame->source_time_ns, frame->capture_clock,
           frame->capture_time_ns, frame->damaged, frame->dropped, frame->metadata_used,
           hash(frame->metadata, frame->metadata_used), frame->parts);
    if (!frame->parts)
        print_content(ring, buffer, &part);
    for (uint32_t i = 0; i < frame->parts; i++) {
        must(gpuring_get_part(frame, i, &part));
        print_content(ring, buffer, &part);
    }
}

/* A line starts with the ring's name and the time of publishing. */
static void *read_stream(void *name)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    struct gpuring *ring;
    void *buffer;
    int result;

    must(gpuring_open(name, NULL, GPURING_FOREVER, &ring));
    must(gpuring_describe_memory(ring, &memory));
    must(gpuring_buffer_new(ring, GPURING_MEMORY_HOST, memory.slot_size, &buffer));
    must(gpuring_consumer_new(ring, NULL, &consumer));
    while ((result = gpuring_acquire(consumer, NULL, GPURING_FOREVER, &frame)) == 0) {
        flockfile(stdout);
        printf("%s\t%" PRId64 "\t", (char *)name, frame->publish_time_ns);
        print_frame(ring, buffer, frame);
        putchar('\n');
        funlockfile(stdout);
        must(gpuring_release(frame, GPURING_NO_STREAM));
    }
    if (result != -EPIPE && result != -EOWNERDEAD)
        must(result);
    printf("%s\t0\t%s, on %u %s slots of %" PRIu64 "+%u\n", (char *)name,
           result == -EPIPE ? "ended" : "failed", memory.slots,
           memory.kind == GPURING_MEMORY_HOST ? "host" : "device", memory.slot_size,
           memory.metadata_size);
    gpuring_consumer_free(consumer);
    gpuring_buffer_free(ring, buffer);
    gpuring_close(ring);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_RINGS];

    if (argc == 7 && strcmp(argv[1], "write") == 0) {
        write_streams(argv + 2);
        return 0;
    }
    if (argc == 5 && strcmp(argv[1], "jobs") == 0) {
        write_jobs(number(argv[2]), number(argv[3]), number(argv[4]));
        return 0;
    }
    if (argc == 4 && strcmp(argv[1], "script") == 0) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        obey_script(argv[2], argv[3]);
        return 0;
    }
    if (argc == 4 && strcmp(argv[1], "count") == 0) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        count_stream(argv[2], number(argv[3]));
        return 0;
    }
    if (argc == 2 && (strcmp(argv[1], "detect") == 0 || strcmp(argv[1], "match") == 0)) {
        (*argv[1] == 'd' ? detect : match_results)();
        return 0;
    }
    if (argc < 3 || argc > 2 + MAX_RINGS || strcmp(argv[1], "read") != 0)
        return 2;
    for (int i = 2; i < argc; i++) {
        if (pthread_create(&threads[i - 2], NULL, read_stream, argv[i]))
            return 1;
    }
    for (int i = 2; i < argc; i++)
        pthread_join(threads[i - 2], NULL);
    return 0;
}
