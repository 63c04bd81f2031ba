/* The list of scenarios, and the workloads of those that compare methods. */
#include "scenarios/scenarios.h"
#include "runner/cpu.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "scenarios/batch.h"
#include "scenarios/compare.h"
#include "scenarios/endurance.h"
#include "scenarios/growth.h"
#include "scenarios/many_rings.h"
#include "scenarios/overhead.h"
#include "scenarios/scale.h"
#include "scenarios/switches.h"

#include <string.h>

#define METHODS(...) ((const struct method *const[]){__VA_ARGS__, NULL})
#define SMALL_FRAME_SIZE 4096
#define HOST_BYTES_A_NS 1 /* that a CPU should fill or check */

static const struct method *const device_methods[] = {
    &gpuring_default, &gpuring_early, &gpuring_spin, &value_floor, &write_value, &write_wake,
    &same_calls,      &ipc_event,     &stream_sync,  &host_copy,   &one_process, NULL,
};

static const struct method *const host_methods[] = {
    &host_gpuring, &host_gpuring_sleep, &host_floor, &host_iceoryx, &host_socket, NULL,
};

static const struct method *const cadence_methods[] = {
    &gpuring_default, &gpuring_early, &gpuring_spin, &gpuring_driven,
    &gpuring_stage,   &value_floor,   &ipc_event,    NULL,
};

static bool listed(const struct method *const *methods, const char *name)
{
    while (*methods && strcmp((*methods)->name, name) != 0)
        methods++;
    return *methods != NULL;
}

bool method_exists(const char *name)
{
    return listed(device_methods, name) || listed(host_methods, name) ||
           listed(cadence_methods, name) || strcmp(name, SEND_METHOD) == 0 ||
           strcmp(name, KERNEL_METHOD) == 0;
}

/* The headline workload, which the others vary. */
static struct workload headline(void)
{
    struct workload load = {.slots = MAX_SLOTS, .consumers = 1};

    load.size = on_device() ? CAMERA_FRAME_SIZE : SMALL_FRAME_SIZE;
    load.period_ns = on_device() ? MILLISECOND : 200 * MICROSECOND;
    load.kernel_ns = 300 * MICROSECOND;
    return load;
}

static void run_latency(void)
{
    compare(on_device() ? device_methods : host_methods, headline(), 340 * MILLISECOND);
}

static void run_jitter(void)
{
    struct workload load = headline();

    load.kernel_ns = 100 * MICROSECOND;
    load.jitter_ns = 1900 * MICROSECOND;
    load.period_ns = 3 * MILLISECOND;
    compare(METHODS(&gpuring_default, &gpuring_early, &value_floor), load, 300 * MILLISECOND);
}

static void run_upload(void)
{
    struct workload load = headline();

    load.upload = true;
    compare(METHODS(&gpuring_default, &gpuring_early, &gpuring_spin, &value_floor, &same_calls,
                    &stream_sync, &one_process),
            load, 200 * MILLISECOND);
}

static void run_throughput(void)
{
    struct workload load = {.size = SMALL_FRAME_SIZE, .slots = MAX_SLOTS, .consumers = 1};

    load.frames = on_device() ? 1500 : 20000;
    compare(on_device() ? METHODS(&gpuring_default, &gpuring_early, &value_floor, &write_value,
                                  &ipc_event, &stream_sync, &host_copy)
                        : host_methods,
            load, 0);
}

static void run_fanout(void)
{
    for (unsigned consumers = 1; consumers <= (settings.quick ? 2 : MAX_CONSUMERS);
         consumers *= 2) {
        struct workload load = headline();

        load.consumers = consumers;
        if (on_device()) {
            load.period_ns += (consumers - 1) * 250 * MICROSECOND; /* a context switch each */
            compare(METHODS(&gpuring_default, &gpuring_early, &value_floor, &stream_sync), load,
                    50 * load.period_ns);
        } else if (consumers < cpu_count()) {
            compare(host_methods, load, 100 * MILLISECOND);
        } else {
            report_skipped(
                "all", text_format("%u spinning processes need as many CPUs", consumers + 1).chars);
        }
    }
}

static void run_size(void)
{
    static const size_t sizes[] = {64 << 10, CAMERA_FRAME_SIZE, 32 << 20, MAX_FRAME_SIZE};

    for (size_t i = 0; i < (settings.quick ? 2 : sizeof(sizes) / sizeof(*sizes)); i++) {
        struct workload load = headline();

        load.size = sizes[i];
        load.slots = STAGING_SIZE / MAX_FRAME_SIZE;
        if (on_device()) {
            load.period_ns = 3 * MILLISECOND; /* one period that suits every size */
            compare(METHODS(&gpuring_default, &gpuring_early, &value_floor, &host_copy), load,
                    90 * MILLISECOND);
        } else if (load.size < MAX_FRAME_SIZE) { /* CPUs would take a minute over those */
            load.period_ns += load.size / HOST_BYTES_A_NS;
            compare(METHODS(&host_gpuring, &host_floor, &host_iceoryx, &host_socket), load,
                    100 * MILLISECOND);
        }
    }
}

static void run_busy(void)
{
    struct workload load = headline();

    load.busy = true;
    load.period_ns = 10 * MILLISECOND;
    compare(METHODS(&gpuring_default, &gpuring_early, &gpuring_driven, &value_floor, &stream_sync),
            load, 200 * MILLISECOND);
}

static void run_cpu(void)
{
    struct workload load = headline();

    load.period_ns = SECOND / 60;
    load.kernel_ns = 5 * MILLISECOND;
    compare(on_device() ? METHODS(&gpuring_default, &gpuring_early) : METHODS(&host_gpuring_sleep),
            load, 400 * MILLISECOND);
}

static void run_cadence(void)
{
    static const struct {
        const char *name;
        uint64_t rate, lateness_ns;
    } cases[] = {
        {"60", 60, 0},
        {"30", 30, 0},
        {"60-jitter", 60, MILLISECOND},
        {"30-jitter", 30, MILLISECOND},
    };
    struct workload load = headline();

    load.kernel_ns = 20 * MICROSECOND;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        load.case_name = cases[i].name;
        load.period_ns = SECOND / cases[i].rate;
        load.lateness_ns = cases[i].lateness_ns;
        compare(on_device() ? cadence_methods : METHODS(&host_gpuring_sleep, &host_gpuring), load,
                500 * MILLISECOND);
    }
}

#define SHOW_CPU (SHOW(PRODUCER_CPU) | SHOW(CONSUMER_CPU))
#define SHOW_PACED (SHOW_QUANTILES | SHOW(RESULT_P50_US) | SHOW(DROPS) | SHOW_CPU)

const struct scenario scenarios[] = {
    {"latency", "the gap after a 300 us kernel; 3 MB frames, 1 ms apart",
     "the gap, one way; 4 KB frames, 200 us apart",
     SHOW_PACED | SHOW(PUBLISH_US) | SHOW(RELEASE_US), false, run_latency},
    {"upload", "from when a 3 MB upload is due to the consumer's result", NULL,
     SHOW_QUANTILES | SHOW(DROPS) | SHOW_CPU, false, run_upload},
    {"throughput", "4 KB frames flat out through 10 slots", "4 KB frames flat out through 10 slots",
     SHOW_QUANTILES | SHOW(FRAMES_PER_S) | SHOW(DROPS) | SHOW_CPU, false, run_throughput},
    {"fanout", "the gap to the last of several consumers",
     "the gap to the last of several consumers", SHOW(CONSUMERS) | SHOW_PACED, false, run_fanout},
    {"size", "the gap by frame size", "the gap by frame size", SHOW(BYTES) | SHOW_PACED, false,
     run_size},
    {"busy", "the gap while another process fills the GPU with 1 ms kernels", NULL, SHOW_PACED,
     false, run_busy},
    {"cpu", "the gap and CPU use at 60 frames/s, after a 5 ms kernel",
     "the gap and CPU use at 60 frames/s", SHOW_PACED, false, run_cpu},
    {"cadence", "the gap after a 20 us kernel; 60 and 30 frames/s, steady and up to 1 ms late",
     "the gap at 60 and 30 frames/s, steady and up to 1 ms late",
     SHOW_CASE | SHOW(P50_US) | SHOW(P99_US) | SHOW(RESULT_P50_US) | SHOW(LAUNCH_US) | SHOW_CPU,
     true, run_cadence},
    {"jitter", "the gap after a kernel of 0.1 to 2 ms, at random", NULL, SHOW_PACED, true,
     run_jitter},
    {"switches", "GPU context switches that a producer of 3 MB frames causes", NULL,
     SHOW(FRAMES) | SHOW(SWITCHES_PER_FRAME), true, run_switches},
    {"idle", "wake-ups of a producer and a waiting consumer on an idle ring",
     "wake-ups of a producer and a waiting consumer on an idle ring",
     SHOW(WAKEUPS_PER_S) | SHOW(DRIVER_WAKEUPS_PER_S), false, run_idle},
    {"attach", "a new process opens a ring and joins it, after CUDA has started",
     "a new process opens a ring and joins it", SHOW(P50_US) | SHOW(MAX_US), false, run_attach},
    {"growth", "what doubling the slots, to so many bytes, adds to one call",
     "what doubling the slots, to so many bytes, adds to one call",
     SHOW_CASE | SHOW(BYTES) | SHOW(SLOTS) | SHOW(P50_US) | SHOW(MAX_US), false, run_growth},
    {"slots", "time per frame with no payload, by the number of slots",
     "time per frame with no payload, by the number of slots",
     SHOW(SLOTS) | SHOW_QUANTILES | SHOW(CONTROL_BYTES), false, run_slots},
    {"soak", "time per frame and memory growth over 10 million frames",
     "time per frame and memory growth over 10 million frames",
     SHOW(FRAMES) | SHOW_QUANTILES | SHOW(GROWTH_BYTES), true, run_soak},
    {"scale", "costs by slots, idle workers and attachments; on host memory",
     "costs by slots, idle workers and attachments",
     SHOW_CASE | SHOW(SLOTS) | SHOW(CONSUMERS) | SHOW(ATTACHMENTS) | SHOW(P50_US) | SHOW(MAX_US),
     true, run_scale},
    {"rings", "the cost of many rings in one process; on host memory",
     "the cost of many rings in one process",
     SHOW_CASE | SHOW(RINGS) | SHOW(P50_US) | SHOW(MAX_US) | SHOW(WAKEUPS_PER_S) | SHOW(THREADS) |
         SHOW(DESCRIPTORS),
     true, run_many_rings},
    {"batch", "1080p NV12 frames of many rings into one 640x640 float16 tensor", NULL,
     SHOW_CASE | SHOW(RINGS) | SHOW(P50_US) | SHOW(P99_US), true, run_batch},
    {0},
};
