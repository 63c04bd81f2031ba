/* The other end of a ring, for what the tool cannot send or show itself. As a producer, it waits
 * for one reader and publishes one frame whose samples are the bytes of standard input:
 *
 *   peer NAME host|device padded FORMAT WIDTH HEIGHT   rows padded to 256 bytes, with 0xee
 *   peer NAME host|device tensor ROWS COLUMNS          of float32
 *   peer NAME host|device bytes
 *
 * As a camera with 4,096 bytes of metadata, it waits for one reader, drops a frame, publishes a
 * damaged one that lies on its side, and then says that it is retrying until standard input ends:
 *
 *   peer NAME camera
 *
 * Until standard input ends, it keeps a host ring of three fixed slots of 4,096 bytes, or is the
 * first stage of a ring and takes no frame. That stage then passes on the frames that wait for it:
 *
 *   peer NAME fixed
 *   peer NAME stage
 *
 * It prints a ring's metadata size:
 *
 *   peer NAME metadata
 *
 * As a consumer, it prints the source number and time of each frame:
 *
 *   peer NAME
 */
#include <gpuring.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SLOT_SIZE (4 << 20)
#define PATIENCE INT64_C(60000000000)

static void must(int result)
{
    if (result < 0) {
        fprintf(stderr, "peer: %s\n", gpuring_error());
        exit(1);
    }
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static void describe(struct gpuring_desc *desc, char **words)
{
    if (strcmp(words[0], "padded") == 0) {
        uint32_t format = (uint32_t)gpuring_format_from_name(words[1]);
        must(gpuring_desc_image(desc, format, number(words[2]), number(words[3]), 256));
    } else if (strcmp(words[0], "tensor") == 0) {
        const int64_t shape[] = {number(words[1]), number(words[2])};
        must(gpuring_desc_tensor(desc, GPURING_FLOAT, 32, 2, shape));
    }
}

static int print_times(const char *name)
{
    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    must(gpuring_open(name, NULL, PATIENCE, &ring));
    must(gpuring_consumer_new(ring, NULL, &consumer));
    while (gpuring_acquire(consumer, GPURING_NO_STREAM, PATIENCE, &frame) == 0) {
        printf("%" PRIu64 " %" PRId64 "\n", frame->source_number, frame->source_time_ns);
        must(gpuring_release(frame, GPURING_NO_STREAM));
    }
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    return 0;
}

static int print_metadata_size(const char *name)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring *ring;

    must(gpuring_open(name, NULL, PATIENCE, &ring));
    must(gpuring_describe_memory(ring, &memory));
    printf("%u\n", memory.metadata_size);
    gpuring_close(ring);
    return 0;
}

static void wait_for_end_of_input(void)
{
    while (getchar() != EOF)
        continue;
}

static int keep_fixed_ring(const char *name)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .slot_size = 4096,
                                      .slots = 3,
                                      .memory = GPURING_MEMORY_HOST};
    struct gpuring *ring;

    must(gpuring_create(name, &options, &ring));
    wait_for_end_of_input();
    gpuring_close(ring);
    return 0;
}

static int act_as_late_stage(const char *name)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = GPURING_STAGE};
    struct gpuring *ring;
    struct gpuring_consumer *stage;
    struct gpuring_frame *frame;

    must(gpuring_open(name, NULL, PATIENCE, &ring));
    must(gpuring_consumer_new(ring, &options, &stage));
    wait_for_end_of_input();
    while (gpuring_acquire(stage, GPURING_NO_STREAM, 0, &frame) == 0)
        must(gpuring_release(frame, GPURING_NO_STREAM));
    gpuring_consumer_free(stage);
    gpuring_close(ring);
    return 0;
}

static int act_as_camera(const char *name)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .slot_size = 4096,
                                      .metadata_size = 4096,
                                      .memory = GPURING_MEMORY_HOST};
    struct gpuring_source_info source = {.struct_size = sizeof source,
                                         .state = GPURING_SOURCE_RETRYING,
                                         .decoder = GPURING_DECODER_CPU,
                                         .width = 64,
                                         .height = 48,
                                         .reconnections = 3,
                                         .rate = 12.5};
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;

    must(gpuring_create(name, &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    must(gpuring_producer_wait_consumers(producer, 1, PATIENCE));
    must(gpuring_producer_drop(producer));
    must(gpuring_reserve(producer, PATIENCE, &frame));
    must(gpuring_desc_image(&frame->desc, GPURING_GRAY8, source.width, source.height, 0));
    frame->desc.image.orientation = GPURING_ROTATE_90;
    frame->damaged = 1;
    must(gpuring_publish(frame, GPURING_NO_STREAM));
    must(gpuring_producer_set_source(producer, &source));
    wait_for_end_of_input();
    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}

int main(int argc, char **argv)
{
    static uint8_t bytes[SLOT_SIZE];
    struct gpuring_options options = {
        .struct_size = sizeof options, .slot_size = SLOT_SIZE, .slots = 4};
    struct gpuring *ring;
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;

    if (argc == 3 && strcmp(argv[2], "fixed") == 0)
        return keep_fixed_ring(argv[1]);
    if (argc == 3 && strcmp(argv[2], "stage") == 0)
        return act_as_late_stage(argv[1]);
    if (argc == 3)
        return strcmp(argv[2], "camera") == 0 ? act_as_camera(argv[1])
                                              : print_metadata_size(argv[1]);
    if (argc < 4)
        return argc == 2 ? print_times(argv[1]) : 2;
    options.memory = strcmp(argv[2], "host") == 0 ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;
    must(gpuring_create(argv[1], &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    must(gpuring_producer_wait_consumers(producer, 1, PATIENCE));
    must(gpuring_reserve(producer, PATIENCE, &frame));

    memset(bytes, 0xee, sizeof bytes);
    must(gpuring_copy_in(frame, bytes, sizeof bytes, NULL, GPURING_NO_STREAM));
    describe(&frame->desc, argv + 3);
    size_t size = fread(bytes, 1, sizeof bytes, stdin);
    must(gpuring_copy_in(frame, bytes, size, NULL, GPURING_NO_STREAM));
    must(gpuring_publish(frame, GPURING_NO_STREAM));

    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}
