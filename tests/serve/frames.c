/* Publishes the frames that standard input describes, and answers each with an empty line:
 *
 *   frames NAME host|device
 *
 *   image NAME FORMAT WIDTH HEIGHT ORIENTATION   adds a part, whose bytes follow the line
 *   tensor NAME DTYPE BITS [EXTENT]...           likewise
 *   origin RING                                  later frames come from that ring's newest
 *   carried SECONDS                              another ring had it, captured at that Unix time
 *   publish
 */
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE (60 * INT64_C(1000000000))

static char *rest_of_line;

static void must(int64_t result)
{
    if (result < 0) {
        fprintf(stderr, "frames: %s\n", gpuring_error());
        exit(1);
    }
}

static const char *word(void)
{
    const char *next = strtok_r(NULL, " \n", &rest_of_line);

    return next ? next : "";
}

static uint32_t number(void)
{
    return (uint32_t)strtoul(word(), NULL, 10);
}

static void describe_image(struct gpuring_desc *desc)
{
    uint32_t format = (uint32_t)gpuring_format_from_name(word());
    uint32_t width = number(), height = number();

    must(gpuring_desc_image(desc, format, width, height, 0));
    desc->image.orientation = (uint8_t)number();
}

static void describe_tensor(struct gpuring_desc *desc)
{
    uint32_t dtype = number(), bits = number(), ndim = 0;
    int64_t shape[GPURING_MAX_DIMS];

    for (const char *extent; ndim < GPURING_MAX_DIMS && *(extent = word());)
        shape[ndim++] = strtol(extent, NULL, 10);
    must(gpuring_desc_tensor(desc, dtype, bits, ndim, shape));
}

static void add_part(struct gpuring *ring, struct gpuring_frame *frame,
                     void (*describe)(struct gpuring_desc *))
{
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc;
    const char *name = word();

    describe(&desc);
    must(gpuring_add_part(frame, name, &desc, &part));
    void *bytes = malloc(part.used + 1);
    must(bytes && fread(bytes, 1, part.used, stdin) == part.used ? 0 : -1);
    must(gpuring_buffer_copy(ring, part.data, bytes, part.used, GPURING_NO_STREAM));
    free(bytes);
}

static void find_origin(struct gpuring_frame_origin *origin)
{
    struct gpuring_consumer_options options = {.struct_size = sizeof options,
                                               .role = GPURING_LATEST,
                                               .flags = GPURING_START_NEWEST,
                                               .max_holds = 1};
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;
    struct gpuring *ring;

    must(gpuring_open(word(), NULL, PATIENCE, &ring));
    must(gpuring_consumer_new(ring, &options, &consumer));
    must(gpuring_acquire(consumer, GPURING_NO_STREAM, PATIENCE, &frame));
    must(gpuring_origin_of(frame, origin));
    must(gpuring_release(frame, GPURING_NO_STREAM));
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

int main(int argc, char **argv)
{
    struct gpuring_options options = {.struct_size = sizeof options, .slot_size = 1 << 20};
    struct gpuring_frame_origin origin = {0};
    struct gpuring_frame *frame = NULL;
    struct gpuring_producer *producer;
    struct gpuring *ring;

    if (argc != 3)
        return 2;
    options.memory = strcmp(argv[2], "host") == 0 ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;
    must(gpuring_create(argv[1], &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    for (char line[400]; fgets(line, sizeof line, stdin);) {
        const char *command = strtok_r(line, " \n", &rest_of_line);

        if (!frame)
            must(gpuring_reserve(producer, PATIENCE, &frame));
        if (strcmp(command, "origin") == 0) {
            find_origin(&origin);
        } else if (strcmp(command, "carried") == 0) {
            frame->source_id.ring = 1;
            frame->capture_clock = GPURING_CLOCK_ARRIVAL;
            frame->capture_time_ns = number() * INT64_C(1000000000);
        } else if (strcmp(command, "publish") == 0) {
            frame->origin = origin;
            must(gpuring_publish(frame, GPURING_NO_STREAM));
            frame = NULL;
            puts("");
            fflush(stdout);
        } else {
            add_part(ring, frame, strcmp(command, "image") == 0 ? describe_image : describe_tensor);
        }
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
    return 0;
}
