#include "scenarios/scale.h"

#include "methods/method.h"
#include "runner/children.h"
#include "runner/cpu.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "toolkit/program.h"

#include <errno.h>
#include <inttypes.h>

/* A batch goes round the largest ring, so that a cost which comes once a lap is in every sample. */
enum { BATCH = GPURING_MAX_SLOTS };

/* Long enough for every woken worker to fall asleep again. */
#define PUBLISH_PERIOD_NS (3 * MILLISECOND)

/* Generous: these cases exist to show a library that scales badly. */
#define TRIAL_NS (120 * SECOND)
#define ROUND_NS (10 * SECOND)

/* Each job runs on one worker. It takes load.frames samples, at the size load.count. */
static void record(unsigned sample, uint64_t duration_ns)
{
    shared->measured[PRODUCER].call_ns[sample] = duration_ns;
    fail_if_stopping();
}

/* == slots: one thread is the producer and every reader, so nothing waits == */

static void publish_one(struct gpuring_producer *producer)
{
    struct gpuring_frame *frame;

    must_ring(gpuring_reserve(producer, 0, &frame));
    must_ring(gpuring_publish(frame, GPURING_NO_STREAM));
}

static void read_one(struct gpuring_consumer *consumer)
{
    struct gpuring_frame *frame;

    must_ring(gpuring_acquire(consumer, GPURING_NO_STREAM, 0, &frame));
    must_ring(gpuring_release(frame, GPURING_NO_STREAM));
}

/* second may be NULL. */
static void time_batches(struct gpuring_producer *producer, struct gpuring_consumer *first,
                         struct gpuring_consumer *second)
{
    const struct workload load = shared->trial.load;

    for (unsigned batch = 0; batch < load.warm_up + load.frames; batch++) {
        uint64_t start = cpu_time_ns();

        for (unsigned frame = 0; frame < BATCH; frame++) {
            publish_one(producer);
            read_one(first);
            if (second)
                read_one(second);
        }
        if (batch >= load.warm_up)
            record(batch - load.warm_up, cpu_time_ns() - start);
    }
}

static void time_while_holding(unsigned holds)
{
    static struct gpuring_frame *held[GPURING_MAX_SLOTS];
    struct gpuring *ring = host_ring_create(shared->trial.ring_name, shared->trial.load.count, 0);
    struct gpuring_producer *producer = join_producer(ring);
    struct gpuring_consumer *reader = join_consumer(ring, GPURING_LOSSLESS, holds + 1);

    for (unsigned i = 0; i < holds; i++) {
        publish_one(producer);
        must_ring(gpuring_acquire(reader, GPURING_NO_STREAM, 0, &held[i]));
    }
    time_batches(producer, reader, NULL);
    for (unsigned i = 0; i < holds; i++)
        must_ring(gpuring_release(held[i], GPURING_NO_STREAM));
    gpuring_consumer_free(reader);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

static void plain_job(void)
{
    time_while_holding(0);
}

static void half_held_job(void)
{
    time_while_holding(shared->trial.load.count / 2);
}

/* All slots but two wait for the stage, and the latest reader's frame lies behind all of those. */
static void backlog_job(void)
{
    unsigned slots = shared->trial.load.count;
    struct gpuring *ring = host_ring_create(shared->trial.ring_name, slots, 1);
    struct gpuring_producer *producer = join_producer(ring);
    struct gpuring_consumer *stage = join_consumer(ring, GPURING_STAGE, 1);
    struct gpuring_consumer *latest = join_consumer(ring, GPURING_LATEST, 1);

    for (unsigned i = 0; i < slots - 2; i++)
        publish_one(producer);
    time_batches(producer, stage, latest);
    gpuring_consumer_free(latest);
    gpuring_consumer_free(stage);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

/* == idle-workers == */

static void work_until_the_end(void)
{
    struct gpuring *ring = ring_open(0);
    struct gpuring_consumer *consumer = join_consumer(ring, GPURING_WORKER, 1);
    struct gpuring_frame *frame;
    int result;

    child_ready();
    while (!(result = gpuring_acquire(consumer, GPURING_NO_STREAM, GPURING_FOREVER, &frame))) {
        must_ring(gpuring_release(frame, GPURING_NO_STREAM));
        shared->trial.counters.checked[0].value++; /* the job reads it once this has exited */
    }
    if (result != -EPIPE)
        must_ring(result);
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

/* CPU time, since a woken worker may take the producer's CPU in the middle of the call. */
static void idle_workers_job(void)
{
    const struct workload load = shared->trial.load;
    struct gpuring *ring = host_ring_create(shared->trial.ring_name, 64, 0);
    struct gpuring_producer *producer = join_producer(ring);
    struct gpuring_frame *frame;

    for (unsigned i = 0; i < load.count; i++)
        child_start(work_until_the_end);
    for (unsigned i = 0; i < load.warm_up + load.frames; i++) {
        kit_sleep(PUBLISH_PERIOD_NS);
        must_ring(gpuring_reserve(producer, RING_TIMEOUT_NS, &frame));
        uint64_t start = cpu_time_ns();

        must_ring(gpuring_publish(frame, GPURING_NO_STREAM));
        if (i >= load.warm_up)
            record(i - load.warm_up, cpu_time_ns() - start);
    }
    gpuring_producer_free(producer);
    children_wait();
    gpuring_close(ring);
    uint64_t received = shared->trial.counters.checked[0].value;

    if (received != load.warm_up + load.frames)
        fail_trial("the workers got %" PRIu64 " of %u frames", received,
                   load.warm_up + load.frames);
}

/* == open-close == */

static void stay_attached(void)
{
    struct gpuring *ring = host_ring_create(shared->trial.ring_name, 0, 0);

    child_ready();
    semaphore_wait(&shared->trial.emptied[0]);
    gpuring_close(ring);
}

static void open_close_job(void)
{
    const struct workload load = shared->trial.load;

    raise_descriptor_limit();
    for (unsigned i = 0; i < load.count; i++)
        child_start(stay_attached);
    for (unsigned i = 0; i < load.warm_up + load.frames; i++) {
        kit_sleep(50 * MILLISECOND); /* for the others to finish with the last attachment */
        uint64_t start = kit_now_ns();

        gpuring_close(ring_open(0));
        if (i >= load.warm_up)
            record(i - load.warm_up, kit_now_ns() - start);
    }
    for (unsigned i = 0; i < load.count; i++)
        sem_post(&shared->trial.emptied[0]);
    children_wait();
}

/* == The cases == */

enum { SIZES = 2 };

static const struct scale_case {
    const char *name;
    pool_job *job;
    enum field varied;
    unsigned sizes[SIZES];
    unsigned samples; /* in one round */
    unsigned calls_a_sample;
    unsigned quick_sizes[SIZES]; /* where they differ */
    bool slow_to_start;          /* so one trial takes the samples of every round */
} cases[] = {
    {"plain", plain_job, SLOTS, {16, GPURING_MAX_SLOTS}, 10, .calls_a_sample = BATCH},
    {"half-held", half_held_job, SLOTS, {16, GPURING_MAX_SLOTS}, 10, .calls_a_sample = BATCH},
    {"stage-backlog", backlog_job, SLOTS, {16, GPURING_MAX_SLOTS}, 10, .calls_a_sample = BATCH},
    {"idle-workers", idle_workers_job, CONSUMERS, {1, 60}, 100, 1, {1, 6}, false},
    {"open-close", open_close_job, ATTACHMENTS, {30, MAX_CHILDREN}, 5, 1, {3, 10}, true},
};

/* Adds one trial to the times, or reports its failure. */
static bool run_trial(const struct scale_case *of, unsigned size, unsigned rounds,
                      struct samples *times)
{
    struct workload load = {
        .count = size, .warm_up = 1, .frames = rounds * (settings.quick ? 2 : of->samples)};

    trial_prepare(NULL, &load);
    pool_post(PRODUCER, 1, of->job);
    if (!pool_wait(PRODUCER, 1, pool_deadline(TRIAL_NS + rounds * ROUND_NS))) {
        report_failed("gpuring", pool_recover());
        return false;
    }
    for (unsigned i = 0; i < load.frames; i++)
        samples_add(times, (double)shared->measured[PRODUCER].call_ns[i] / of->calls_a_sample);
    return true;
}

static void run_case(const struct scale_case *of)
{
    const unsigned *sizes = settings.quick && of->quick_sizes[0] ? of->quick_sizes : of->sizes;
    struct samples times[SIZES] = {0};
    unsigned rounds_a_trial = of->slow_to_start ? settings.rounds : 1;
    bool healthy = true;

    for (unsigned turn = 0; turn < settings.rounds / rounds_a_trial * SIZES && healthy; turn++)
        healthy = run_trial(of, sizes[turn % SIZES], rounds_a_trial, &times[turn % SIZES]);
    for (unsigned i = 0; i < SIZES; i++) {
        struct result result = result_new("gpuring");

        result.case_name = of->name;
        result.values[of->varied] = sizes[i];
        result_set_quantiles(&result, &times[i]);
        if (healthy)
            report_result(&result);
        samples_free(&times[i]);
    }
}

void run_scale(void)
{
    if (!method_selected("gpuring"))
        return;
    pool_retire(0, WORKERS); /* the jobs fork, so they need a process that has not started CUDA */
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases) && !pool_signal(); i++)
        run_case(&cases[i]);
}
