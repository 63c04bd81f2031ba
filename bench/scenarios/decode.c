#include "scenarios/decode.h"

#include "runner/children.h"
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/worker.h"
#include "scenarios/cameras.h"
#include "toolkit/console.h"
#include "toolkit/program.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define START_NS (30 * SECOND)
#define NEIGHBOUR_BUFFER_SIZE ((size_t)1 << 30)

static const struct decode_case {
    const char *name;
    unsigned cameras;
    bool flat_out, no_ring, ticks; /* as in struct cameras */
    bool cpu, cuda;                /* in place of the first choice */
    bool peer;                     /* another program decodes */
    bool neighbour;                /* another process keeps the GPU full */
} cases[] = {
    /* The flat-out cases come first, and take turns. */
    {"no-ring", 16, .flat_out = true, .no_ring = true},
    {"flat-out", 16, .flat_out = true},
    {"flat-out-cuda", 16, .flat_out = true, .cuda = true},
    {"peer", 16, .flat_out = true, .peer = true},
    {"many", .cameras = 128},
    {"many-cuda", 128, .cuda = true},
    {"gpu", .cameras = 16},
    {"gpu-cuda", 16, .cuda = true},
    {"cpu", 16, .cpu = true},
    {"neighbour", 16, .neighbour = true},
    {"neighbour-cuda", 16, .neighbour = true, .cuda = true},
    {"neighbour-tick", 16, .neighbour = true, .cuda = true, .ticks = true},
    {"neighbour-many", 128, .neighbour = true},
    {"neighbour-many-cuda", 128, .neighbour = true, .cuda = true},
};
enum { CASES = sizeof cases / sizeof *cases, ROUNDS = 3 };

static struct {
    const char *clip, *peer;
    bool host;
    uint64_t tick_ms;
    unsigned named; /* a bit for each case */
} request = {.tick_ms = 10};

/* In memory that the coordinator shares with a worker and its children. */
static struct decode_trial {
    const struct decode_case *what;
    struct cameras cameras;
    _Atomic uint64_t kernels; /* that the neighbour has finished */
    uint64_t gpu_bytes;       /* in use on the whole GPU, beside the context of the one who asked */
    struct result result;
} * trial;

const struct flag decode_flags[] = {
    {"peer", "PROGRAM", "another decoder to compare, such as bench/scripts/nvidia_decoder.py",
     parse_string, .target = &request.peer},
    {"tick", "MS", "the tick of the case 'neighbour-tick', 1 to 100 (default 10)", parse_number,
     &request.tick_ms, .min = 1, .max = 100},
    {"host", NULL, "use no GPU, which leaves only the case 'cpu'", parse_switch,
     .target = &request.host},
    {0},
};

enum status decode_choose(char **operands)
{
    for (request.clip = *operands++; *operands; operands++) {
        unsigned i = 0;

        while (i < CASES && strcmp(cases[i].name, *operands) != 0)
            i++;
        if (i == CASES)
            return fail_usage("no case is called '%s'", *operands);
        request.named |= 1u << i;
    }
    return STATUS_OK;
}

/* == In a worker == */

/* Keeps the GPU full with kernels of a fixed amount of work, and counts them. */
static void run_neighbour(void)
{
    enum { STREAMS = 4 }; /* while one is waited for, the others have work queued */
    gpuring_stream streams[STREAMS];

    worker_open();
    void *buffer = worker_alloc(NEIGHBOUR_BUFFER_SIZE);
    for (unsigned i = 0; i < STREAMS; i++)
        must_kit(kit_stream_new(self.kit, &streams[i]));
    child_ready();
    for (unsigned i = 0;; i = (i + 1) % STREAMS) {
        must_kit(kit_stream_sync(self.kit, streams[i]));
        must_kit(kit_fill(self.kit, streams[i], buffer, NEIGHBOUR_BUFFER_SIZE, i));
        trial->kernels++;
    }
}

static void run_cameras(void)
{
    cameras_play(&trial->cameras);
}

static void run_readers(void)
{
    cameras_read(&trial->cameras);
}

static void run_memory_probe(void)
{
    struct gpuring_gpu_info info = {.struct_size = sizeof info};

    gpuring_probe(NULL, &info);
    trial->gpu_bytes = info.memory_total - info.memory_free;
    child_ready();
}

static double gpu_mib_in_use(void)
{
    if (!on_device() || trial->what->neighbour)
        return NAN;
    child_wait(child_start(run_memory_probe));
    return (double)trial->gpu_bytes / (1 << 20);
}

struct reading {
    double seconds, cpu_seconds, frames, drops, kernels;
};

static struct reading read_after(int64_t wait_ns, pid_t process)
{
    struct timespec cpu;
    clockid_t clock;

    kit_sleep(wait_ns);
    children_check();
    if (clock_getcpuclockid(process, &clock) || clock_gettime(clock, &cpu))
        fail_trial("cannot read the CPU time of a process");
    return (struct reading){(double)now_ns() / 1e9, (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9,
                            (double)trial->cameras.frames, (double)trial->cameras.drops,
                            (double)trial->kernels};
}

/* Gives rates, except for the drops. */
static struct reading measure(int64_t duration_ns, pid_t process)
{
    struct reading first = read_after(duration_ns / 3, process);
    struct reading last = read_after(duration_ns, process);
    double seconds = last.seconds - first.seconds;

    return (struct reading){seconds, (last.cpu_seconds - first.cpu_seconds) / seconds,
                            (last.frames - first.frames) / seconds, last.drops - first.drops,
                            (last.kernels - first.kernels) / seconds};
}

/* Of the last frames that were read. */
static void note_delays(uint64_t count)
{
    const struct cameras *cameras = &trial->cameras;
    struct samples samples = {0};
    uint64_t end = cameras->frames - cameras->count; /* the rest may not be stored yet */

    for (uint64_t back = 1; back <= count && back <= end && back < CAMERAS_MOST_DELAYS / 2; back++)
        samples_add(&samples, (double)cameras->delays_ns[(end - back) % CAMERAS_MOST_DELAYS]);
    result_set_quantiles(&trial->result, &samples);
    samples_free(&samples);
}

static void cameras_job(void)
{
    const struct cameras *cameras = &trial->cameras;
    double *values = trial->result.values, kernels_alone = NAN;

    raise_descriptor_limit();
    if (trial->what->neighbour)
        kernels_alone = measure(cameras->duration_ns / 2, child_start(run_neighbour)).kernels;
    double mib_before = gpu_mib_in_use();
    int64_t began_ns = now_ns();
    pid_t player = child_start(run_cameras);
    values[START_S] = (double)(now_ns() - began_ns) / 1e9;
    if (!cameras->no_ring)
        child_start(run_readers);
    if (!cameras->flat_out)
        kit_sleep(CAMERAS_SPREADING_NS);
    struct reading rates = measure(cameras->duration_ns, player);

    if (!cameras->flat_out && !trial->what->cpu)
        note_delays((uint64_t)(rates.frames * rates.seconds));
    if (cameras->api)
        trial->result.method = cameras->api == GPURING_DECODER_API_VULKAN ? "vulkan" : "cuda";
    values[FRAMES_PER_S] = rates.frames;
    values[DROPS] = cameras->flat_out ? NAN : rates.drops;
    values[CPUS] = rates.cpu_seconds;
    values[LOSS_PERCENT] = 100 * (1 - rates.kernels / kernels_alone);
    values[GPU_MIB_PER_CAMERA] = (gpu_mib_in_use() - mib_before) / cameras->count;
    children_kill();
    clear_dead_rings();
}

static int peer_output[2];

/* The peer is given the clip, a number of threads and seconds. It prints its rate and its CPUs. */
static void run_peer(void)
{
    struct text threads = text_format("%u", trial->cameras.count);
    struct text seconds = text_format("%g", (double)trial->cameras.duration_ns / 1e9);

    dup2(peer_output[1], STDOUT_FILENO);
    child_ready();
    execlp(request.peer, request.peer, request.clip, threads.chars, seconds.chars, (char *)NULL);
    fail_trial("cannot run the peer: %s", strerror(errno));
}

static void peer_job(void)
{
    char line[128] = "", *rest, *end;

    if (pipe(peer_output) < 0)
        fail_trial("cannot make a pipe: %s", strerror(errno));
    child_wait(child_start(run_peer));
    close(peer_output[1]);
    bool answered = read(peer_output[0], line, sizeof line - 1) > 0;
    close(peer_output[0]);

    trial->result.values[FRAMES_PER_S] = strtod(line, &rest);
    trial->result.values[CPUS] = strtod(rest, &end);
    if (!answered || end == rest)
        fail_trial("the peer gave no figures");
}

/* == In the coordinator == */

static bool run_trial(const struct decode_case *what)
{
    int64_t duration_ns = what->flat_out ? 3 * SECOND / 2 : 3 * SECOND;

    trial_prepare(NULL, &(struct workload){0});
    *trial = (struct decode_trial){
        .what = what,
        .cameras = {.clip = request.clip,
                    .count = settings.quick ? 2 : what->cameras,
                    .decoder = what->cpu    ? DECODE_CPU
                               : what->cuda ? DECODE_CUDA
                                            : DECODE_GPU,
                    .flat_out = what->flat_out,
                    .no_ring = what->no_ring,
                    .tick_ns = what->ticks ? (int64_t)request.tick_ms * MILLISECOND : 0,
                    .duration_ns = settings.quick ? SECOND / 2 : duration_ns},
        .result = result_new(NULL),
    };
    trial->result.case_name = what->name;
    trial->result.values[CAMERAS] = trial->cameras.count;
    pool_post(PRODUCER, 1, what->peer ? peer_job : cameras_job);
    return pool_wait(PRODUCER, 1, pool_deadline(START_NS));
}

static int compare_rates(const void *left, const void *right)
{
    double a = ((const struct result *)left)->values[FRAMES_PER_S];
    double b = ((const struct result *)right)->values[FRAMES_PER_S];

    return (a > b) - (a < b);
}

/* After a case's last round, this reports the one with the median rate. */
static void run_round(unsigned index, unsigned round)
{
    static struct result results[CASES][ROUNDS];
    static bool failed[CASES];
    const struct decode_case *what = &cases[index];
    unsigned rounds = what->flat_out && !settings.quick ? ROUNDS : 1;

    if ((request.named && !(request.named & 1u << index)) || (what->peer && !request.peer) ||
        (request.host && !what->cpu) || round >= rounds || failed[index] || pool_signal())
        return;
    failed[index] = !run_trial(what);
    if (failed[index]) {
        report_failed(what->name, pool_recover());
        return;
    }
    results[index][round] = trial->result;
    if (round + 1 == rounds) {
        qsort(results[index], rounds, sizeof **results, compare_rates);
        report_result(&results[index][rounds / 2]);
    }
}

void run_decode(void)
{
    trial = map_shared(sizeof *trial);
    shared->memory = request.host ? GPURING_MEMORY_HOST : GPURING_MEMORY_DEVICE;
    report_scenario("decode", NULL,
                    SHOW_CASE | SHOW(CAMERAS) | SHOW(FRAMES_PER_S) | SHOW(DROPS) | SHOW(CPUS) |
                        SHOW(GPU_MIB_PER_CAMERA) | SHOW(LOSS_PERCENT) | SHOW(P50_US) |
                        SHOW(P99_US) | SHOW(START_S));
    for (unsigned round = 0; round < ROUNDS; round++)
        for (unsigned i = 0; cases[i].flat_out; i++)
            run_round(i, round);
    for (unsigned i = 0; i < CASES; i++)
        if (!cases[i].flat_out)
            run_round(i, 0);
}
