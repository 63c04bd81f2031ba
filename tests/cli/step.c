/* One step of a pipeline, which stalls on request. It runs until it is killed. Its settings are:
 *
 *   in=NAME      the ring to read, as role=lossless|lossy|latest|worker|stage (default lossless)
 *   out=NAME     the ring to make, with slots=N and stages=N, and memory=host|device
 *   period=US    between frames, if it is a camera and so reads nothing; count=N frames, then none
 *   calls=NAME   a server to call for each frame; serves=NAME makes it that server
 *   keep=1       a reader keeps each frame until it has the next
 *   guess=1      its results have no origin
 *   gpu=US       of GPU work for each frame
 *
 * It prints a line once it has joined. A letter on standard input makes it stall once, after which
 * it prints another:
 *
 *   h while it holds a frame     q before it takes one      g on the GPU
 *   s between capture and reserve     H as h, for ever
 */
#include <fcntl.h>
#include <gpuring_call.h>
#include <kit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STALL_NS UINT64_C(400000000)

static char **settings;
static char order;
static struct kit *kit;
static gpuring_stream stream;

static void must(int result)
{
    if (result < 0) {
        fprintf(stderr, "step: %s; %s\n", gpuring_error(), kit_error());
        exit(1);
    }
}

static const char *setting(const char *name, const char *otherwise)
{
    for (char **word = settings; *word; word++) {
        if (strncmp(*word, name, strlen(name)) == 0 && (*word)[strlen(name)] == '=')
            return *word + strlen(name) + 1;
    }
    return otherwise;
}

static uint32_t number(const char *name)
{
    return (uint32_t)strtoul(setting(name, "0"), NULL, 10);
}

static void answer(void)
{
    if (write(STDOUT_FILENO, "\n", 1) < 0)
        exit(1);
}

static void stall_if(char letter)
{
    if (!order && read(STDIN_FILENO, &order, 1) != 1)
        return;
    while (order == 'H' && letter == 'h')
        pause();
    if (order != letter)
        return;
    if (letter == 'g')
        must(kit_delay(kit, stream, STALL_NS));
    else
        kit_sleep(STALL_NS);
    order = 0;
    answer();
}

static void work(void)
{
    stall_if('h');
    stall_if('g');
    if (number("gpu"))
        must(kit_delay(kit, stream, UINT64_C(1000) * number("gpu")));
}

static struct gpuring_producer *make_output(uint32_t memory)
{
    struct gpuring_options options = {.struct_size = sizeof options,
                                      .slot_size = 4096,
                                      .slots = number("slots"),
                                      .stages = number("stages"),
                                      .memory = memory};
    struct gpuring *ring;
    struct gpuring_producer *producer;

    must(gpuring_create(setting("out", NULL), &options, &ring));
    must(gpuring_producer_new(ring, NULL, &producer));
    gpuring_close(ring);
    return producer;
}

static struct gpuring_consumer *join_input(void)
{
    static const char *const roles[] = {"lossless", "lossy", "latest", "worker", "stage"};
    struct gpuring_consumer_options options = {.struct_size = sizeof options};
    struct gpuring *ring;
    struct gpuring_consumer *consumer;

    while (options.role < GPURING_STAGE &&
           strcmp(roles[options.role], setting("role", "lossless")) != 0)
        options.role++;
    options.group = options.role == GPURING_WORKER ? "group" : NULL;
    must(gpuring_open(setting("in", NULL), NULL, GPURING_FOREVER, &ring));
    must(gpuring_consumer_new(ring, &options, &consumer));
    gpuring_close(ring);
    return consumer;
}

static void be_camera(struct gpuring_producer *producer)
{
    struct gpuring_frame *frame;
    struct timespec captured;

    for (uint32_t sent = 0; !number("count") || sent < number("count"); sent++) {
        kit_sleep(UINT64_C(1000) * number("period"));
        clock_gettime(CLOCK_REALTIME, &captured);
        stall_if('s');
        must(gpuring_reserve(producer, GPURING_FOREVER, &frame));
        frame->capture_time_ns = captured.tv_sec * INT64_C(1000000000) + captured.tv_nsec;
        frame->capture_clock = GPURING_CLOCK_ARRIVAL;
        work();
        must(gpuring_publish(frame, stream));
    }
    pause();
}

static void call(struct gpuring_client *client)
{
    struct gpuring_frame *request, *reply;

    must(gpuring_client_reserve(client, 1, GPURING_FOREVER, &request));
    must(gpuring_client_call(client, request, stream, GPURING_FOREVER, &reply));
    must(gpuring_release(reply, stream));
}

static void be_server(void)
{
    struct gpuring_server *server;

    must(gpuring_server_new(setting("serves", NULL), NULL, &server));
    answer();
    for (struct gpuring_frame *request;;) {
        must(gpuring_server_take(server, 0, GPURING_FOREVER, &request, 1));
        work();
        must(gpuring_release(request, stream));
    }
}

static void be_reader(struct gpuring_consumer *consumer, struct gpuring_producer *producer)
{
    struct gpuring_options ring = {.struct_size = sizeof ring, .memory = GPURING_MEMORY_HOST};
    struct gpuring_client_options options = {.struct_size = sizeof options, .ring = &ring};
    struct gpuring_client *client = NULL;

    if (setting("calls", NULL))
        must(gpuring_client_new(setting("calls", NULL), &options, &client));
    for (struct gpuring_frame *frame, *result, *kept = NULL;;) {
        stall_if('q');
        if (gpuring_acquire(consumer, stream, GPURING_FOREVER, &frame) < 0)
            continue;
        if (kept)
            must(gpuring_release(kept, stream));
        work();
        if (client)
            call(client);
        if (producer) {
            must(gpuring_reserve(producer, GPURING_FOREVER, &result));
            if (!number("guess"))
                must(gpuring_origin_of(frame, &result->origin));
            must(gpuring_publish(result, stream));
        }
        if (number("keep"))
            kept = frame;
        else
            must(gpuring_release(frame, stream));
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    settings = argv;
    uint32_t memory = strcmp(setting("memory", "host"), "host") == 0 ? GPURING_MEMORY_HOST
                                                                     : GPURING_MEMORY_DEVICE;
    must(kit_open(memory, 0, &kit));
    must(kit_stream_new(kit, &stream));
    must(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK));
    if (setting("serves", NULL))
        be_server();

    struct gpuring_producer *producer = setting("out", NULL) ? make_output(memory) : NULL;
    struct gpuring_consumer *consumer = setting("in", NULL) ? join_input() : NULL;
    answer();
    if (consumer)
        be_reader(consumer, producer);
    else
        be_camera(producer);
    return 0;
}
