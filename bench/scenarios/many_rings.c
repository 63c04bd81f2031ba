/* One process has a producer on every ring, and another a reader. All of them are pollable. */
#include "scenarios/many_rings.h"

#include "methods/method.h"
#include "runner/children.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/usage.h"
#include "toolkit/program.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

enum { MOST_RINGS = 256, QUICK_RINGS = 8 };

/* What a trial times, as indexes of call_ns. */
enum { CLOSING, KILLED_AT, NOTICED_AT };

#define SETTLE_NS (200 * MILLISECOND)
#define IDLE_NS (500 * MILLISECOND)
#define TRIAL_NS (60 * SECOND)

/* In the reading process. */
static struct gpuring *rings[MOST_RINGS];
static struct gpuring_consumer *readers[MOST_RINGS];

static void produce_until_killed(void)
{
    for (unsigned i = 0; i < shared->trial.load.count; i++)
        must_ring(gpuring_producer_fd(join_producer(host_ring_create(ring_name(i).chars, 0, 0))));
    child_ready();
    semaphore_wait(&shared->trial.filled[0]); /* which nobody posts */
}

/* Gives an epoll descriptor that watches every reader. */
static int open_all(void)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);

    for (unsigned i = 0; i < shared->trial.load.count; i++) {
        struct epoll_event event = {.events = EPOLLIN, .data.u32 = i};

        must_ring(gpuring_open(ring_name(i).chars, NULL, RING_TIMEOUT_NS, &rings[i]));
        readers[i] = join_consumer(rings[i], GPURING_LOSSLESS, 0);
        int descriptor = gpuring_consumer_fd(readers[i]);

        must_ring(descriptor);
        if (epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event) < 0)
            fail_trial("cannot poll a reader: %s", strerror(errno));
    }
    child_ready();
    return epoll;
}

static void close_all(void)
{
    for (unsigned i = 0; i < shared->trial.load.count; i++) {
        gpuring_consumer_free(readers[i]);
        gpuring_close(rings[i]);
    }
}

static void await_every_crash(int epoll)
{
    for (unsigned noticed = 0; noticed < shared->trial.load.count;) {
        struct epoll_event event;
        struct gpuring_frame *frame;

        fail_if_stopping();
        if (epoll_wait(epoll, &event, 1, -1) != 1)
            continue;
        struct gpuring_consumer *reader = readers[event.data.u32];
        int result = gpuring_acquire(reader, GPURING_NO_STREAM, 0, &frame);

        if (result == -ETIMEDOUT)
            continue;
        if (result != -EOWNERDEAD)
            fail_trial("a killed producer's ring gave %s", result ? gpuring_error() : "a frame");
        epoll_ctl(epoll, EPOLL_CTL_DEL, gpuring_consumer_fd(reader), NULL);
        noticed++;
    }
}

/* It closes as each ring's last member, which costs the most, since that removes the ring. */
static void read_then_close(void)
{
    uint64_t *times = shared->measured[PRODUCER].call_ns;

    await_every_crash(open_all());
    times[NOTICED_AT] = kit_now_ns();
    kit_sleep(SETTLE_NS);
    uint64_t start = kit_now_ns();

    close_all();
    times[CLOSING] = kit_now_ns() - start;
}

static void measure_idle(pid_t producer, pid_t reader, struct measurements *measured)
{
    kit_sleep(SETTLE_NS);
    uint64_t before = usage_wakeups(producer, reader).own, start = kit_now_ns();

    if (before == 0)
        fail_trial("/proc does not count this system's wake-ups");
    kit_sleep(scaled(IDLE_NS));
    measured->wall_ns = kit_now_ns() - start;
    measured->wakeups = usage_wakeups(producer, reader).own - before;
    measured->threads = usage_threads(reader);
    measured->descriptors = usage_descriptors(reader);
}

static void many_rings_job(void)
{
    struct measurements *measured = &shared->measured[PRODUCER];

    raise_descriptor_limit();
    pid_t producer = child_start(produce_until_killed);
    pid_t reader = child_start(read_then_close);

    measure_idle(producer, reader, measured);
    measured->call_ns[KILLED_AT] = kit_now_ns();
    child_kill(producer);
    child_wait(reader);
}

static struct result result_of(const char *case_name, unsigned ring_count)
{
    struct result result = result_new("gpuring");

    result.case_name = case_name;
    result.values[RINGS] = ring_count;
    return result;
}

void run_many_rings(void)
{
    const struct workload load = {.count = settings.quick ? QUICK_RINGS : MOST_RINGS};
    const struct measurements *measured = &shared->measured[PRODUCER];
    struct result idle = result_of("idle", load.count), close = result_of("close", load.count);
    struct result kill = result_of("kill", load.count);
    struct samples closing = {0}, noticing = {0};
    uint64_t wakeups = 0, idle_ns = 0;
    bool healthy = true;

    if (!method_selected(idle.method))
        return;
    pool_retire(0, WORKERS); /* the job forks, so it needs a process that has not started CUDA */
    for (unsigned round = 0; round < settings.rounds && healthy; round++) {
        trial_prepare(NULL, &load);
        pool_post(PRODUCER, 1, many_rings_job);
        healthy = pool_wait(PRODUCER, 1, pool_deadline(TRIAL_NS));
        wakeups += measured->wakeups;
        idle_ns += measured->wall_ns;
        samples_add(&closing, (double)measured->call_ns[CLOSING]);
        samples_add(&noticing,
                    (double)(measured->call_ns[NOTICED_AT] - measured->call_ns[KILLED_AT]));
    }
    if (healthy) {
        idle.values[THREADS] = (double)measured->threads;
        idle.values[DESCRIPTORS] = (double)measured->descriptors;
        idle.values[WAKEUPS_PER_S] = (double)wakeups * SECOND / (double)idle_ns;
        result_set_quantiles(&close, &closing);
        result_set_quantiles(&kill, &noticing);
        report_result(&idle);
        report_result(&kill);
        report_result(&close);
    } else {
        report_failed(idle.method, pool_recover());
    }
    samples_free(&closing);
    samples_free(&noticing);
}
