/* Runs interleaved trials, and turns their stamps into results. */
#include "scenarios/compare.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "scenarios/trial.h"

#include <inttypes.h>
#include <sched.h>

enum { MAX_METHODS = 12, MIN_FRAMES = 5 };

/* Rates in bytes a nanosecond that any machine should reach, to space large frames out. */
enum { DEVICE_COPY_RATE = 8, HOST_COPY_RATE = 1 };

/* One method's measurements, over all rounds. */
struct entrant {
    const struct method *method;
    struct workload load;
    bool out;
    struct samples gaps, results, publishes, launches, releases;
    uint64_t frames, drops, span_ns;
    uint64_t cpu_ns[2], wall_ns[2]; /* the producer's, and all the consumers' */
};

/* When the CPU could first see that every consumer had checked each frame. */
static uint64_t result_ns[MAX_FRAMES];

static struct workload fit(struct workload load, const struct method *method, uint64_t round_ns)
{
    load.stages = method->stages;
    if (load.period_ns) {
        if (method->copies)
            load.period_ns +=
                load.size * load.consumers / (on_device() ? DEVICE_COPY_RATE : HOST_COPY_RATE);
        load.frames = round_ns / load.period_ns;
    }
    load.frames = scaled(load.frames) > MIN_FRAMES ? scaled(load.frames) : MIN_FRAMES;
    /* Every slot is touched once before the measuring starts. */
    load.warm_up = load.frames / 10 > load.slots ? load.frames / 10 : load.slots;
    return load;
}

/* The coordinator watches for results, so that waiting for them costs no consumer any CPU. */
static bool watch_results(const struct workload *load, uint64_t deadline_ns)
{
    unsigned turns = 0;

    for (uint64_t frame = 0; frame < load->warm_up + load->frames; frame++) {
        for (unsigned i = 0; i < load->consumers; i++) {
            while (shared->trial.counters.checked[i].value <= frame) {
                if (++turns % 4096 == 0 && !pool_healthy(deadline_ns))
                    return false;
                sched_yield();
            }
        }
        result_ns[frame] = kit_now_ns();
    }
    return true;
}

static bool run_trial(const struct entrant *entrant)
{
    const struct workload *load = &entrant->load;
    unsigned workers = trial_workers(entrant->method, load);
    uint64_t frame_ns = load->period_ns ? load->period_ns : MILLISECOND;
    uint64_t deadline = pool_deadline((load->warm_up + load->frames) * frame_ns);

    trial_prepare(entrant->method, load);
    if (load->busy && !occupy_begin(deadline))
        return false;
    pool_post(PRODUCER, workers, trial_job);
    if (on_device() && load->period_ns && !watch_results(load, deadline))
        return false;
    return pool_wait(PRODUCER, workers, deadline) && (!load->busy || occupy_end(deadline));
}

static uint64_t count_wrong_frames(const struct workload *load)
{
    uint64_t wrong = 0;

    for (unsigned i = 0; i < load->consumers; i++) {
        const struct stamp *stamps = shared->measured[FIRST_CONSUMER + i].stamps;

        for (uint64_t frame = 0; frame < load->warm_up + load->frames; frame++)
            wrong += stamps[frame].wrong_words > 0 || stamps[frame].end_ns == 0;
    }
    return wrong;
}

/* With several consumers, a frame's gap and result are those of the last one. */
static struct stamp latest_stamp(const struct workload *load, uint64_t frame)
{
    struct stamp latest = {0};

    for (unsigned i = 0; i < load->consumers; i++) {
        const struct stamp *stamp = &shared->measured[FIRST_CONSUMER + i].stamps[frame];

        if (stamp->start_ns > latest.start_ns)
            latest.start_ns = stamp->start_ns;
        if (stamp->end_ns > latest.end_ns)
            latest.end_ns = stamp->end_ns;
    }
    return latest;
}

static double elapsed(uint64_t from_ns, uint64_t to_ns)
{
    return (double)(int64_t)(to_ns - from_ns);
}

static void collect(struct entrant *entrant)
{
    const struct workload *load = &entrant->load;
    const struct measurements *measured = shared->measured;
    uint64_t end = load->warm_up + load->frames;
    unsigned workers = trial_workers(entrant->method, load);

    for (uint64_t frame = load->warm_up; frame < end; frame++) {
        struct stamp read = latest_stamp(load, frame);

        if (!load->upload)
            samples_add(&entrant->gaps,
                        elapsed(measured[PRODUCER].stamps[frame].end_ns, read.start_ns));
        if (load->period_ns)
            samples_add(&entrant->results, elapsed(trial_due_ns(load, frame),
                                                   on_device() ? result_ns[frame] : read.end_ns));
        if (on_device())
            samples_add(&entrant->launches, (double)measured[FIRST_CONSUMER].launch_ns[frame]);
        if (workers > 1) {
            samples_add(&entrant->publishes, (double)measured[PRODUCER].call_ns[frame]);
            samples_add(&entrant->releases, (double)measured[FIRST_CONSUMER].call_ns[frame]);
        }
    }
    entrant->frames += load->frames;
    entrant->span_ns +=
        latest_stamp(load, end - 1).end_ns - latest_stamp(load, load->warm_up - 1).end_ns;
    for (unsigned worker = 0; worker < workers; worker++) {
        entrant->cpu_ns[worker != PRODUCER] += measured[worker].cpu_ns;
        entrant->wall_ns[worker != PRODUCER] += measured[worker].wall_ns;
        entrant->drops += measured[worker].drops;
    }
}

static void run_round(struct entrant *entrant)
{
    if (!run_trial(entrant)) {
        report_failed(entrant->method->name, pool_recover());
        entrant->out = true;
        return;
    }
    uint64_t wrong = count_wrong_frames(&entrant->load);

    if (wrong > 0) {
        report_failed(entrant->method->name,
                      text_format("%" PRIu64 " frames arrived with wrong bytes", wrong).chars);
        entrant->out = true;
        return;
    }
    collect(entrant);
}

static void report(struct entrant *entrant)
{
    const struct workload *load = &entrant->load;
    struct result result = result_new(entrant->method->name);
    double *values = result.values;

    result.case_name = load->case_name;
    result_set_quantiles(&result, load->upload ? &entrant->results : &entrant->gaps);
    values[BYTES] = (double)load->size;
    values[CONSUMERS] = load->consumers;
    values[SLOTS] = load->slots;
    values[PERIOD_US] = (double)load->period_ns / MICROSECOND;
    values[FRAMES] = (double)entrant->frames;
    values[RESULT_P50_US] = samples_quantile_us(&entrant->results, 0.5);
    values[RESULT_P99_US] = samples_quantile_us(&entrant->results, 0.99);
    values[FRAMES_PER_S] = (double)entrant->frames * SECOND / (double)entrant->span_ns;
    values[DROPS] = (double)entrant->drops;
    values[PUBLISH_US] = samples_quantile_us(&entrant->publishes, 0.5);
    values[LAUNCH_US] = samples_quantile_us(&entrant->launches, 0.5);
    values[RELEASE_US] = samples_quantile_us(&entrant->releases, 0.5);
    values[PRODUCER_CPU] = 100 * (double)entrant->cpu_ns[0] / (double)entrant->wall_ns[0];
    if (!entrant->method->one_process)
        values[CONSUMER_CPU] = 100 * (double)entrant->cpu_ns[1] / (double)entrant->wall_ns[1];
    report_result(&result);
}

static bool admit(const struct method *method, const struct workload *load)
{
    if (!method_selected(method->name) || pool_signal())
        return false;
    if (!method->start)
        return true;
    pool_retire(0, WORKERS);
    const char *obstacle = method->start(load);

    if (obstacle)
        report_skipped(method->name, obstacle);
    return !obstacle;
}

static void dismiss(struct entrant *entrant)
{
    if (entrant->method->stop) {
        pool_retire(0, WORKERS);
        entrant->method->stop();
    }
    samples_free(&entrant->gaps);
    samples_free(&entrant->results);
    samples_free(&entrant->publishes);
    samples_free(&entrant->launches);
    samples_free(&entrant->releases);
}

void compare(const struct method *const *methods, struct workload load, uint64_t round_ns)
{
    struct entrant entrants[MAX_METHODS];
    unsigned count = 0;

    for (; *methods && count < MAX_METHODS; methods++)
        if (admit(*methods, &load))
            entrants[count++] =
                (struct entrant){.method = *methods, .load = fit(load, *methods, round_ns)};
    /* Each round starts one method later, so that none always runs first. */
    for (unsigned round = 0; round < settings.rounds; round++)
        for (unsigned turn = 0; turn < count && !pool_signal(); turn++)
            if (!entrants[(round + turn) % count].out)
                run_round(&entrants[(round + turn) % count]);
    for (unsigned i = 0; i < count; i++) {
        if (!entrants[i].out && entrants[i].frames > 0)
            report(&entrants[i]);
        dismiss(&entrants[i]);
    }
}
