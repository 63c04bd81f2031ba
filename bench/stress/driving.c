#include "stress/driving.h"

#include "stress/process.h"
#include "stress/random.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#define SLOTS 6
#define FRAME_SIZE ((size_t)1 << 20)
#define READERS 2
/* Starting CUDA takes longer than a victim's whole life, so several get ready at once. */
#define VICTIMS_READY 5

static struct {
    _Atomic uint64_t turn; /* 1 + the victim that may publish */
    _Atomic uint64_t published, joined, crashes_heard, received, ahead;
} * shared;

static void enter(struct kit **kit, gpuring_stream *stream, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof(options), .slot_size = FRAME_SIZE, .slots = SLOTS};

    must_work(kit_open(GPURING_MEMORY_DEVICE, 0, kit));
    must_work(kit_stream_new(*kit, stream));
    MUST(gpuring_create(RING_NAME, &options, ring));
}

/* Junk comes first and lasts, so that a graph which starts too soon sees it. */
static void produce(void *argument)
{
    uint64_t number = *(uint64_t *)argument;
    struct random random = {scramble(settings.seed, number)};
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;
    struct gpuring *ring;
    gpuring_stream stream;
    struct kit *kit;

    enter(&kit, &stream, &ring);
    while (shared->turn <= number)
        kit_sleep(MS);
    MUST(gpuring_producer_new(ring, NULL, &producer));
    for (;; shared->published++) {
        uint64_t seed = between(&random, 0, UINT32_MAX), work = between(&random, 0, 2 * MS);

        MUST(gpuring_reserve(producer, GPURING_FOREVER, &frame));
        frame->source_number = seed;
        must_work(kit_keep_filling(kit, stream, frame->data, FRAME_SIZE, ~seed,
                                   one_in(&random, 6) ? 20 * work : work, NULL));
        must_work(kit_fill(kit, stream, frame->data, FRAME_SIZE, seed));
        MUST(gpuring_publish(frame, stream));
        if (!one_in(&random, 4))
            must_work(kit_stream_sync(kit, stream));
        kit_sleep(between(&random, 0, MS));
    }
}

struct reader {
    struct kit *kit;
    gpuring_stream stream;
    struct gpuring_drive *drive;
    void *input;
    volatile uint64_t *runs, *wrong_bytes;
    uint64_t received;
};

/* The supervisor notices a stream that is left waiting. */
static void audit(const struct reader *reader)
{
    must_work(kit_stream_sync(reader->kit, reader->stream));
    if (*reader->wrong_bytes)
        fault("torn: a graph was given %" PRIu64 " wrong bytes", *reader->wrong_bytes);
    if (*reader->runs != reader->received)
        fault("miscount: a graph ran %" PRIu64 " times on %" PRIu64 " frames", *reader->runs,
              reader->received);
}

/* Short timeouts race with the frames. */
static void read_to_a_crash(struct reader *reader, struct random *random)
{
    for (;;) {
        struct gpuring_frame *frame;
        int64_t timeout = one_in(random, 3) ? (int64_t)between(random, 1, 2 * MS) : GPURING_FOREVER;
        int result = gpuring_drive_next(reader->drive, timeout, &frame);

        if (result == 0) {
            reader->received++;
            must_work(kit_check(reader->kit, reader->stream, reader->input, FRAME_SIZE,
                                frame->source_number, reader->wrong_bytes));
            MUST(gpuring_release(frame, reader->stream));
        } else if (result != -ETIMEDOUT && result != -EOWNERDEAD) {
            must(result, "driving a graph");
        }
        if (result || one_in(random, 4))
            audit(reader);
        if (result == -EOWNERDEAD)
            return;
    }
}

static void drive(void *argument)
{
    struct gpuring_consumer_options role = {.struct_size = sizeof(role),
                                            .role = *(uint32_t *)argument};
    struct gpuring_drive_options options = {.struct_size = sizeof(options), .size = FRAME_SIZE};
    struct random random = {settings.seed + role.role};
    struct gpuring_consumer *consumer;
    struct reader reader = {0};
    struct gpuring *ring;

    enter(&reader.kit, &reader.stream, &ring);
    must_work(kit_words_new(reader.kit, 2, &reader.runs));
    reader.wrong_bytes = reader.runs + 1;
    MUST(gpuring_buffer_new(ring, GPURING_MEMORY_DEVICE, FRAME_SIZE, &reader.input));
    options.buffer = reader.input;
    options.stream = reader.stream;
    must_work(kit_graph_begin(reader.kit, reader.stream));
    must_work(kit_count(reader.kit, reader.stream, reader.runs));
    must_work(kit_graph_end(reader.kit, reader.stream, &options.graph));
    MUST(gpuring_consumer_new(ring, &role, &consumer));
    MUST(gpuring_drive_new(consumer, &options, &reader.drive));
    shared->joined++;
    for (uint64_t crash = 0; crash < settings.drive_kills; crash++, shared->crashes_heard++)
        read_to_a_crash(&reader, &random);
    shared->received += reader.received;
    shared->ahead += gpuring_drive_ahead(reader.drive);

    gpuring_drive_free(reader.drive);
    gpuring_consumer_free(consumer);
    gpuring_buffer_free(ring, reader.input);
    gpuring_close(ring);
    kit_graph_free(reader.kit, options.graph);
    kit_words_free(reader.kit, reader.runs);
    kit_stream_free(reader.kit, reader.stream);
    kit_close(reader.kit);
}

void stress_driving(void)
{
    uint32_t roles[READERS] = {GPURING_LOSSLESS, GPURING_LATEST};
    pid_t readers[READERS], victims[VICTIMS_READY] = {0};
    struct random random = {settings.seed};
    uint64_t started = 0;

    set_identity("driving");
    shared = map_shared(sizeof(*shared));
    for (int i = 0; i < READERS; i++)
        readers[i] = spawn(drive, &roles[i]);
    await_count(&shared->joined, READERS, "a reader to join");
    for (uint64_t number = 0; number < settings.drive_kills; number++) {
        for (; started < number + VICTIMS_READY && started < settings.drive_kills; started++)
            victims[started % VICTIMS_READY] = spawn(produce, &started);
        uint64_t goal = shared->published + between(&random, 3, 8);
        shared->turn++;
        await_count(&shared->published, goal, "a producer's frames");
        kit_sleep(between(&random, 0, 4 * MS));
        kill(victims[number % VICTIMS_READY], SIGKILL);
        await_count(&shared->crashes_heard, (number + 1) * READERS, "a stream to be freed");
        await_exit(victims[number % VICTIMS_READY], true, "the victim to die");
    }
    for (int i = 0; i < READERS; i++)
        await_exit(readers[i], false, "a reader to leave");
    printf("driving    %" PRIu64 " kills, %" PRIu64 " runs of a graph, %" PRIu64
           " of them started by the producer\n",
           settings.drive_kills, shared->received, shared->ahead);
    munmap(shared, sizeof(*shared));
}
