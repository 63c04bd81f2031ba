#include "stress/recovery.h"

#include "stress/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS 2
#define SLOT_SIZE 4096

/* Time for a survivor that is about to wait to fall asleep, and for a kernel to start. */
#define SETTLE_NS (50 * MS)

enum { BLOCKED_PRODUCER, WAITING_READER, PARKED_READER, SURVIVORS };

/* Each count is a number of trials. */
static struct {
    _Atomic uint64_t victim_ready, killed_ns;
    struct {
        _Atomic uint64_t joined, waiting, recovered;
        uint64_t times_ns[MAX_TRIALS];
    } survivors[SURVIVORS];
} * shared;

struct actor {
    struct kit *kit;
    gpuring_stream stream;
    struct gpuring *ring;
};

static struct actor enter(void)
{
    struct gpuring_options options = {
        .struct_size = sizeof(options),
        .slot_size = SLOT_SIZE,
        .slots = SLOTS,
        .memory = settings.memory,
    };
    struct actor actor;

    must_work(kit_open(settings.memory, 0, &actor.kit));
    must_work(kit_stream_new(actor.kit, &actor.stream));
    MUST(gpuring_create(RING_NAME, &options, &actor.ring));
    return actor;
}

static void leave(const struct actor *actor)
{
    gpuring_close(actor->ring);
    kit_stream_free(actor->kit, actor->stream);
    kit_close(actor->kit);
}

static void note_recovery(int survivor, uint64_t trial)
{
    uint64_t now = kit_now_ns(), killed = shared->killed_ns;

    if (!killed)
        fault("a survivor went on before the kill");
    shared->survivors[survivor].times_ns[trial] = now - killed;
    shared->survivors[survivor].recovered++;
}

static noreturn void await_death(void)
{
    shared->victim_ready++;
    for (;;)
        pause();
}

static void doomed_reader(void *unused)
{
    struct actor actor = enter();
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    (void)unused;
    MUST(gpuring_consumer_new(actor.ring, NULL, &consumer));
    for (int slot = 0; slot < SLOTS; slot++)
        MUST(gpuring_acquire(consumer, actor.stream, GPURING_FOREVER, &frame));
    if (settings.memory == GPURING_MEMORY_DEVICE)
        must_work(kit_delay(actor.kit, actor.stream, settings.timeout_ns));
    await_death();
}

static void blocked_producer(void *unused)
{
    struct actor actor = enter();
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;

    (void)unused;
    MUST(gpuring_producer_new(actor.ring, NULL, &producer));
    shared->survivors[BLOCKED_PRODUCER].joined++;
    for (uint64_t trial = 0; trial < settings.trials; trial++) {
        MUST(gpuring_producer_wait_consumers(producer, 1, GPURING_FOREVER));
        for (int slot = 0; slot < SLOTS; slot++) {
            MUST(gpuring_reserve(producer, GPURING_FOREVER, &frame));
            MUST(gpuring_publish(frame, actor.stream));
        }
        shared->survivors[BLOCKED_PRODUCER].waiting++;
        MUST(gpuring_reserve(producer, GPURING_FOREVER, &frame));
        note_recovery(BLOCKED_PRODUCER, trial);
        MUST(gpuring_cancel(frame, actor.stream));
    }
    gpuring_producer_free(producer);
    leave(&actor);
}

/* On a GPU it publishes a frame that will never be finished. */
static void doomed_producer(void *unused)
{
    struct actor actor = enter();
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;

    (void)unused;
    MUST(gpuring_producer_new(actor.ring, NULL, &producer));
    MUST(gpuring_reserve(producer, GPURING_FOREVER, &frame));
    if (settings.memory == GPURING_MEMORY_DEVICE) {
        must_work(kit_keep_filling(actor.kit, actor.stream, frame->data, SLOT_SIZE, 1,
                                   settings.timeout_ns, NULL));
        MUST(gpuring_publish(frame, actor.stream));
    }
    await_death();
}

static void park(const struct actor *actor, struct gpuring_consumer *consumer, uint64_t trial)
{
    struct gpuring_frame *frame;
    uint64_t sequence;

    MUST(gpuring_acquire(consumer, actor->stream, GPURING_FOREVER, &frame));
    sequence = frame->sequence;
    must_work(kit_delay(actor->kit, actor->stream, 0));
    MUST(gpuring_release(frame, actor->stream));
    shared->survivors[PARKED_READER].waiting++;
    must_work(kit_stream_sync(actor->kit, actor->stream));
    note_recovery(PARKED_READER, trial);
    if (gpuring_consumer_verify(consumer, sequence) != -EOWNERDEAD)
        fault("an early reader was not told that its frame's writer had crashed");
}

static void surviving_reader(void *argument)
{
    int survivor = *(int *)argument;
    struct gpuring_consumer_options options = {
        .struct_size = sizeof(options),
        .flags = survivor == PARKED_READER ? GPURING_EARLY : 0,
    };
    struct actor actor = enter();
    struct gpuring_consumer *consumer;
    struct gpuring_frame *frame;

    MUST(gpuring_consumer_new(actor.ring, &options, &consumer));
    shared->survivors[survivor].joined++;
    for (uint64_t trial = 0; trial < settings.trials; trial++) {
        int result;

        if (survivor == PARKED_READER)
            park(&actor, consumer, trial);
        else
            shared->survivors[survivor].waiting++;
        result = gpuring_acquire(consumer, actor.stream, GPURING_FOREVER, &frame);
        if (result != -EOWNERDEAD)
            fault("after its producer's kill, acquire gave %d", result);
        if (survivor == WAITING_READER)
            note_recovery(survivor, trial);
    }
    gpuring_consumer_free(consumer);
    leave(&actor);
}

static void run_trials(void (*victim)(void *), int first, int last)
{
    pid_t survivors[SURVIVORS];

    shared->victim_ready = 0;
    for (int i = first; i <= last; i++)
        survivors[i] = spawn(i == BLOCKED_PRODUCER ? blocked_producer : surviving_reader, &i);
    for (int i = first; i <= last; i++)
        await_count(&shared->survivors[i].joined, 1, "a survivor to join");
    for (uint64_t trial = 1; trial <= settings.trials; trial++) {
        pid_t doomed = spawn(victim, NULL);

        shared->killed_ns = 0;
        await_count(&shared->victim_ready, trial, "the victim to get ready");
        for (int i = first; i <= last; i++)
            await_count(&shared->survivors[i].waiting, trial, "a survivor to wait");
        kit_sleep(SETTLE_NS);
        shared->killed_ns = kit_now_ns();
        kill(doomed, SIGKILL);
        for (int i = first; i <= last; i++)
            await_count(&shared->survivors[i].recovered, trial, "a survivor to go on");
        await_exit(doomed, true, "the victim to die");
    }
    for (int i = first; i <= last; i++)
        await_exit(survivors[i], false, "a survivor to leave");
}

static int by_time(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;

    return (a > b) - (a < b);
}

void measure_recovery(void)
{
    static const char *const names[SURVIVORS] = {
        "a blocked producer resumes after a lossless reader's kill",
        "a reader learns of its producer's kill",
        "an early reader's parked stream runs after its producer's kill",
    };
    int last = settings.memory == GPURING_MEMORY_DEVICE ? PARKED_READER : WAITING_READER;

    set_identity("recovery");
    shared = map_shared(sizeof(*shared));
    run_trials(doomed_reader, BLOCKED_PRODUCER, BLOCKED_PRODUCER);
    run_trials(doomed_producer, WAITING_READER, last);
    for (int i = 0; i <= last; i++) {
        uint64_t *times = shared->survivors[i].times_ns;
        uint64_t middle = settings.trials / 2;

        qsort(times, settings.trials, sizeof(*times), by_time);
        printf("recovery   median %6.1f ms, worst %6.1f ms: %s\n", (double)times[middle] / 1e6,
               (double)times[settings.trials - 1] / 1e6, names[i]);
    }
    munmap(shared, sizeof(*shared));
}
