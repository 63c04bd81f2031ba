#include "scenarios/overhead.h"
#include "methods/method.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/usage.h"

#include <errno.h>

static const struct workload default_ring = {.size = CAMERA_FRAME_SIZE};

/* Keeps a ring and its producer until the trial is over, asleep on a semaphore. */
static void hold_job(void)
{
    worker_open();
    struct gpuring *ring = ring_create();
    struct gpuring_producer *producer = join_producer(ring);

    shared->trial.begun = true;
    semaphore_wait(&shared->trial.emptied[0]);
    gpuring_producer_free(producer);
    gpuring_close(ring);
}

static bool hold_begin(uint64_t deadline_ns)
{
    trial_prepare(NULL, &default_ring);
    pool_post(PRODUCER, 1, hold_job);
    return pool_wait_begun(deadline_ns);
}

static bool hold_end(uint64_t deadline_ns)
{
    sem_post(&shared->trial.emptied[0]);
    return pool_wait(0, WORKERS, deadline_ns);
}

/* == attach == */

static void attach_job(void)
{
    worker_open();
    uint64_t start = kit_now_ns();
    struct gpuring *ring = ring_open(0);
    struct gpuring_consumer *consumer = join_consumer(ring, GPURING_LOSSLESS, 0);

    shared->measured[this_worker].wall_ns = kit_now_ns() - start;
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

void run_attach(void)
{
    struct result result = result_new("gpuring");
    struct samples times = {0};

    if (!method_selected(result.method))
        return;
    bool healthy = hold_begin(pool_deadline(0));

    for (unsigned round = 0; round < settings.rounds && healthy; round++) {
        pool_retire(BYSTANDER, 1); /* only a process's first attach pays every cost */
        pool_post(BYSTANDER, 1, attach_job);
        healthy = pool_wait(BYSTANDER, 1, pool_deadline(0));
        samples_add(&times, (double)shared->measured[BYSTANDER].wall_ns);
    }
    result_set_quantiles(&result, &times);
    samples_free(&times);
    if (healthy && hold_end(pool_deadline(0)))
        report_result(&result);
    else
        report_failed(result.method, pool_recover());
}

/* == idle == */

static void wait_job(void)
{
    struct gpuring_frame *frame;

    worker_open();
    struct gpuring *ring = ring_open(0);
    struct gpuring_consumer *consumer = join_consumer(ring, GPURING_LOSSLESS, 0);

    shared->trial.begun = true;
    int result = gpuring_acquire(consumer, self.stream, GPURING_FOREVER, &frame);

    if (result != -EPIPE)
        fail_trial("an idle ring gave %s", result ? gpuring_error() : "a frame");
    gpuring_consumer_free(consumer);
    gpuring_close(ring);
}

void run_idle(void)
{
    struct result result = result_new("gpuring");
    uint64_t window_ns = scaled(settings.rounds * SECOND / 2);
    uint64_t deadline = pool_deadline(window_ns);
    struct wakeups before = {0}, after = {0};

    if (!method_selected(result.method))
        return;
    if (hold_begin(deadline)) {
        shared->trial.begun = false;
        pool_post(FIRST_CONSUMER, 1, wait_job);
    }
    if (pool_wait_begun(deadline)) {
        kit_sleep(100 * MILLISECOND); /* for both to fall asleep */
        before = usage_wakeups(pool_pid(PRODUCER), pool_pid(FIRST_CONSUMER));
        kit_sleep(window_ns);
        after = usage_wakeups(pool_pid(PRODUCER), pool_pid(FIRST_CONSUMER));
    }
    result.values[WAKEUPS_PER_S] = (double)(after.own - before.own) * SECOND / (double)window_ns;
    if (on_device())
        result.values[DRIVER_WAKEUPS_PER_S] =
            (double)(after.driver - before.driver) * SECOND / (double)window_ns;
    if (!hold_end(deadline))
        report_failed(result.method, pool_recover());
    else if (before.own == 0)
        report_skipped(result.method, "/proc does not count this system's wake-ups");
    else
        report_result(&result);
}
