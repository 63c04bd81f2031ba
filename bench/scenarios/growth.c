#include "scenarios/growth.h"

#include "runner/report.h"
#include "runner/settings.h"
#include "runner/worker.h"

#include <inttypes.h>

enum { GROWTHS_A_ROUND = 4, QUICK_SIZES = 2, HOST_SIZES = 3 };

/* The frames of one ring. Only the last makes it grow. */
enum step { FIRST, USUAL, LARGER, STEPS };

static uint64_t size_at(enum step step)
{
    return shared->trial.load.size / (step == LARGER ? 1 : 2);
}

static void check_frame(const struct gpuring_frame *frame, enum step step)
{
    if (frame->generation != (step == LARGER) || frame->used != size_at(step))
        fail_trial("a frame of %" PRIu64 " bytes is in generation %u", frame->used,
                   frame->generation);
}

static void record(unsigned sample, const uint64_t times_ns[STEPS])
{
    shared->measured[this_worker].call_ns[sample] =
        times_ns[LARGER] > times_ns[USUAL] ? times_ns[LARGER] - times_ns[USUAL] : 0;
}

/* The two sides take turns, so neither call waits for the other process. */
static void produce(unsigned sample)
{
    struct gpuring_options options = {.struct_size = sizeof(options),
                                      .flags = GPURING_GROW,
                                      .slot_size = size_at(FIRST),
                                      .slots = shared->trial.load.slots,
                                      .memory = shared->memory};
    struct gpuring *ring;
    struct gpuring_frame *frame;
    uint64_t times_ns[STEPS];

    must_ring(gpuring_create(shared->trial.ring_name, &options, &ring));
    struct gpuring_producer *producer = join_producer(ring);

    barrier(2);
    for (enum step step = FIRST; step < STEPS; step++) {
        barrier(2);
        uint64_t start = kit_now_ns();

        must_ring(gpuring_reserve_size(producer, size_at(step), 0, &frame));
        times_ns[step] = kit_now_ns() - start;
        check_frame(frame, step);
        must_ring(gpuring_publish(frame, GPURING_NO_STREAM));
        barrier(2);
    }
    record(sample, times_ns);
    barrier(2);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

static void consume(unsigned sample)
{
    struct gpuring_frame *frame;
    uint64_t times_ns[STEPS];

    barrier(2);
    struct gpuring *ring = ring_open(0);
    struct gpuring_consumer *consumer = join_consumer(ring, GPURING_LOSSLESS, 0);

    for (enum step step = FIRST; step < STEPS; step++) {
        barrier(2);
        barrier(2);
        uint64_t start = kit_now_ns();

        must_ring(gpuring_acquire(consumer, GPURING_NO_STREAM, 0, &frame));
        times_ns[step] = kit_now_ns() - start;
        check_frame(frame, step);
        must_ring(gpuring_release(frame, GPURING_NO_STREAM));
    }
    record(sample, times_ns);
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
    barrier(2);
}

static void growth_job(void)
{
    const struct workload load = shared->trial.load;

    worker_open();
    for (unsigned sample = 0; sample < load.warm_up + load.frames; sample++)
        (this_worker == PRODUCER ? produce : consume)(sample);
}

static void report_side(const struct workload *load, unsigned worker, const char *call)
{
    struct result result = result_new("gpuring");
    struct samples times = {0};

    for (unsigned i = 0; i < load->frames; i++)
        samples_add(&times, (double)shared->measured[worker].call_ns[load->warm_up + i]);
    result.case_name = call;
    result.values[BYTES] = (double)load->size;
    result.values[SLOTS] = load->slots;
    result_set_quantiles(&result, &times);
    report_result(&result);
    samples_free(&times);
}

void run_growth(void)
{
    static const size_t sizes[] = {64 << 10, CAMERA_FRAME_SIZE, 32 << 20, MAX_FRAME_SIZE};
    size_t count = settings.quick ? QUICK_SIZES
                   : on_device()  ? sizeof(sizes) / sizeof(*sizes)
                                  : HOST_SIZES;

    for (size_t i = 0; i < count && method_selected("gpuring"); i++) {
        struct workload load = {.size = sizes[i],
                                .slots = MAX_SLOTS,
                                .warm_up = 1,
                                .frames = settings.rounds * GROWTHS_A_ROUND};

        trial_prepare(NULL, &load);
        pool_post(PRODUCER, 2, growth_job);
        if (!pool_wait(PRODUCER, 2, pool_deadline(load.frames * SECOND))) {
            report_failed("gpuring", pool_recover());
            return;
        }
        report_side(&load, PRODUCER, "reserve");
        report_side(&load, FIRST_CONSUMER, "acquire");
    }
}
