/* The members that the tool cannot be. As a camera, it publishes one NV12 picture that was captured
 * 40 ms earlier, with red, green, blue and white quarters in reading order. For each line of
 * standard input it then says that it is retrying, and it leaves at the input's end:
 *
 *   member NAME host|device WIDTH HEIGHT ORIENTATION PIXEL_ASPECT
 *
 * As a recorder, it joins for a second as a lossy reader with the default holds, again and again,
 * and fails if it is ever refused. It prints the most other readers that it has met:
 *
 *   member NAME
 */
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SECOND INT64_C(1000000000)
#define PATIENCE (60 * SECOND)

static void must(int result)
{
    if (result < 0) {
        fprintf(stderr, "member: %s\n", gpuring_error());
        exit(1);
    }
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static int64_t time_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void draw_quarters(uint8_t *bytes, size_t width, size_t height)
{
    static const uint8_t bt601[4][3] = {
        {81, 90, 240}, {145, 54, 34}, {41, 240, 110}, {235, 128, 128}};

    for (size_t y = 0; y < height; y++) {
        for (size_t x = 0; x < width; x++) {
            const uint8_t *yuv = bt601[2 * (y >= height / 2) + (x >= width / 2)];

            bytes[y * width + x] = yuv[0];
            bytes[(height + y / 2) * width + x] = yuv[1 + x % 2];
        }
    }
}

static void publish(struct gpuring_producer *producer, char **words, size_t size)
{
    uint8_t *bytes = malloc(size);
    struct gpuring_frame *frame;

    must(bytes ? gpuring_reserve(producer, PATIENCE, &frame) : -1);
    must(gpuring_desc_image(&frame->desc, GPURING_NV12, number(words[0]), number(words[1]), 256));
    frame->desc.image.orientation = (uint8_t)number(words[2]);
    frame->desc.image.aspect_num = number(words[3]);
    frame->desc.image.aspect_den = 1;
    frame->desc.image.matrix = 6;
    draw_quarters(bytes, frame->desc.image.width, frame->desc.image.height);
    must(gpuring_copy_in(frame, bytes, size, NULL, GPURING_NO_STREAM));
    frame->capture_clock = GPURING_CLOCK_ARRIVAL;
    frame->capture_time_ns = time_ns(CLOCK_REALTIME) - 40 * SECOND / 1000;
    must(gpuring_publish(frame, GPURING_NO_STREAM));
    free(bytes);
}

static void act_as_camera(const char *name, const char *memory, char **words)
{
    size_t width = number(words[0]), height = number(words[1]);
    struct gpuring_options options = {
        .struct_size = sizeof options,
        .slot_size = (width + 256) * height * 2,
        .memory = strcmp(memory, "host") == 0 ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE};
    struct gpuring_source_info source = {.struct_size = sizeof source,
                                         .state = GPURING_SOURCE_RUNNING};
    struct gpuring_producer *producer;
    struct gpuring *ring;

    must(gpuring_create(name, &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    must(gpuring_producer_set_source(producer, &source));
    publish(producer, words, width * height * 3 / 2);
    for (char line[80]; fgets(line, sizeof line, stdin);) {
        source.state = GPURING_SOURCE_RETRYING;
        source.reconnections++;
        must(gpuring_producer_set_source(producer, &source));
    }
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

static void act_as_recorder(const char *name)
{
    struct gpuring_options options = {.struct_size = sizeof options, .flags = GPURING_NO_CUDA};
    struct gpuring_consumer_options lossy = {.struct_size = sizeof lossy, .role = GPURING_LOSSY};
    struct gpuring_status status = {.struct_size = sizeof status};
    struct gpuring_consumer *consumer;
    struct gpuring *ring;
    uint32_t most = 0;

    must(gpuring_open(name, &options, PATIENCE, &ring));
    for (int64_t end = time_ns(CLOCK_MONOTONIC) + SECOND; time_ns(CLOCK_MONOTONIC) < end;) {
        must(gpuring_consumer_new(ring, &lossy, &consumer));
        must(gpuring_get_status(ring, &status));
        most = status.consumers - 1 > most ? status.consumers - 1 : most;
        gpuring_consumer_free(consumer);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    printf("%u\n", most);
    gpuring_close(ring);
}

int main(int argc, char **argv)
{
    if (argc == 7)
        act_as_camera(argv[1], argv[2], argv + 3);
    else if (argc == 2)
        act_as_recorder(argv[1]);
    else
        return 2;
    return 0;
}
