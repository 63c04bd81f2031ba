#include "scenarios/endurance.h"
#include "methods/method.h"
#include "runner/cpu.h"
#include "runner/report.h"
#include "runner/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The workloads here count batches of this many frames, each timed as a whole. */
enum { BATCH = 1000 };

static int64_t resident_bytes(void)
{
    FILE *statm = fopen("/proc/self/statm", "re");
    char line[128];
    char *resident = statm && fgets(line, sizeof(line), statm) ? strchr(line, ' ') : NULL;

    if (statm)
        fclose(statm);
    if (!resident)
        fail_trial("cannot read /proc/self/statm");
    return strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void run_batch(struct link *link, uint64_t batch)
{
    const struct method *method = &gpuring_default;

    fail_if_stopping();
    for (uint64_t frame = batch * BATCH; frame < (batch + 1) * BATCH; frame++) {
        if (link->producing) {
            method->reserve(link, frame);
            method->publish(link, frame);
        } else {
            method->acquire(link, frame);
            method->release(link, frame);
        }
    }
}

static void endure_job(void)
{
    const struct workload load = shared->trial.load;
    struct link link = {.load = &load, .producing = this_worker == PRODUCER};
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct measurements *measured = &shared->measured[this_worker];

    worker_open();
    memset(measured->call_ns, 0, sizeof(measured->call_ns));
    gpuring_default.open(&link);
    cpu_pin(this_worker);
    resident_bytes(); /* whose own first use takes memory */
    barrier(2);
    for (uint64_t batch = 0; batch < load.warm_up; batch++)
        run_batch(&link, batch);
    int64_t resident = resident_bytes();

    for (uint64_t batch = 0; batch < load.frames; batch++) {
        uint64_t start = kit_now_ns();

        run_batch(&link, load.warm_up + batch);
        measured->call_ns[batch] = kit_now_ns() - start;
    }
    measured->growth = resident_bytes() - resident;
    must_ring(gpuring_get_status(link.ring, &status));
    if (link.producing)
        shared->trial.control_size = status.control_size;
    cpu_unpin();
    barrier(2);
    gpuring_default.close(&link);
}

/* Adds one trial to the times and the result, or reports its failure. */
static bool endure(unsigned slots, unsigned batches, struct samples *times, struct result *result)
{
    const struct measurements *measured = shared->measured;
    struct workload load = {.size = 4096, .slots = slots, .consumers = 1, .frames = batches};

    load.warm_up = 2 + batches / 100;
    trial_prepare(NULL, &load);
    pool_post(PRODUCER, 2, endure_job);
    if (!pool_wait(PRODUCER, 2, pool_deadline(batches * BATCH * 20 * MICROSECOND))) {
        report_failed(gpuring_default.name, pool_recover());
        return false;
    }
    for (unsigned batch = 0; batch < batches; batch++)
        samples_add(times, (double)measured[FIRST_CONSUMER].call_ns[batch] / BATCH);
    *result = result_new(gpuring_default.name);
    result_set_quantiles(result, times);
    result->values[SLOTS] = slots;
    result->values[FRAMES] = (double)times->count * BATCH;
    result->values[CONTROL_BYTES] = (double)shared->trial.control_size;
    result->values[GROWTH_BYTES] =
        (double)(measured[PRODUCER].growth + measured[FIRST_CONSUMER].growth);
    return true;
}

void run_slots(void)
{
    enum { CASES = 3 };
    static const unsigned slots[CASES] = {10, 100, 1000};
    struct samples times[CASES] = {0};
    struct result results[CASES];
    bool healthy = method_selected(gpuring_default.name);

    for (unsigned turn = 0; turn < settings.rounds * CASES && healthy; turn++)
        healthy =
            endure(slots[turn % CASES], scaled(20), &times[turn % CASES], &results[turn % CASES]);
    for (unsigned i = 0; i < CASES; i++) {
        if (healthy)
            report_result(&results[i]);
        samples_free(&times[i]);
    }
}

void run_soak(void)
{
    struct samples times = {0};
    struct result result;

    if (method_selected(gpuring_default.name) &&
        endure(10, scaled(scaled(10000000 / BATCH)), &times, &result))
        report_result(&result);
    samples_free(&times);
}
