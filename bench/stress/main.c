/* gpuring-stress: kills, stops and restarts the members of busy rings, and checks every promise. */
#include "stress/driving.h"
#include "stress/leaks.h"
#include "stress/process.h"
#include "stress/random.h"
#include "stress/recovery.h"
#include "stress/round.h"
#include "stress/settings.h"
#include "toolkit/args.h"
#include "toolkit/console.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_JOBS 64
#define MAX_KILLS UINT64_C(1000000000)
#define MAX_TIMEOUT_S 86400

/* Less than the smallest allocation that a ring can make. */
#define GPU_MEMORY_SLACK (UINT64_C(1) << 20)

static char directory[PATH_MAX];

/* Flags that settings has in another form. */
static enum memory_choice memory = MEMORY_AUTO;
static uint64_t timeout_s = 60;
static int defect = -1; /* counted from TORN */
static bool wants_version;

/* CUDA does not survive fork, so only a child may look at the GPU. */
static void probe_gpu(void *unused)
{
    (void)unused;
    totals->gpu.struct_size = sizeof(totals->gpu);
    if (!gpuring_probe(NULL, &totals->gpu))
        return;
    fprintf(stderr, "gpuring-stress: no usable GPU: %s\n", gpuring_error());
    exit(EXIT_CANNOT_RUN);
}

static bool has_gpu(void)
{
    int status = -1;

    waitpid(spawn(probe_gpu, NULL), &status, 0);
    return !status;
}

static void choose_memory(void)
{
    settings.memory = GPURING_MEMORY_HOST;
    if (memory == MEMORY_HOST)
        return;
    if (!has_gpu()) {
        if (memory == MEMORY_DEVICE)
            exit(EXIT_CANNOT_RUN);
        return;
    }
    settings.memory = GPURING_MEMORY_DEVICE;
    if (totals->gpu.mps) {
        fputs("gpuring-stress: refusing to run under MPS, where killing a client can harm the "
              "others; stop MPS, or use --memory host\n",
              stderr);
        exit(EXIT_CANNOT_RUN);
    }
}

/* How the machine stood before the run. */
struct baseline {
    time_t time;
    uint64_t gpu_memory_free;
};

static void check_machine(void *argument)
{
    const struct baseline *baseline = argument;
    uint64_t before = baseline->gpu_memory_free;

    check_no_control_blocks(baseline->time);
    if (settings.memory == GPURING_MEMORY_HOST)
        return;
    if (!has_gpu())
        fault("the GPU no longer answers");
    if (totals->gpu.memory_free + GPU_MEMORY_SLACK < before)
        fault("leak: the GPU has %" PRIu64 " bytes fewer free, unless another program took them",
              before - totals->gpu.memory_free);
}

/* Each job has a directory of its own, and job number settings.jobs measures recovery. */
static void run_job(void *argument)
{
    uint64_t job = *(uint64_t *)argument;
    char path[sizeof(directory) + 24];

    snprintf(path, sizeof(path), "%s/%" PRIu64, directory, job);
    if (mkdir(path, 0700) || setenv("GPURING_DIR", path, 1))
        fault("%s: %s", path, strerror(errno));
    if (job == settings.jobs)
        measure_recovery();
    else if (job > settings.jobs)
        stress_driving();
    else
        run_rounds(job, (settings.kills + job) / settings.jobs);
}

/* Orphans come here too, so nothing is left running afterwards. They belong to members that were
 * killed, so only the jobs' own statuses count. */
static bool await_jobs(const pid_t *jobs, uint64_t count)
{
    bool passed = true;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        for (uint64_t job = 0; job < count; job++) {
            if (pid != jobs[job] || !status)
                continue;
            passed = false;
            if (!totals->faulted && !totals->interrupted)
                fprintf(stderr, "gpuring-stress: a job ended with wait status %#x\n", status);
        }
    }
    return passed && !totals->faulted && !totals->interrupted;
}

static bool run(void)
{
    struct baseline baseline = {time(NULL), totals->gpu.memory_free};
    pid_t jobs[MAX_JOBS] = {0};

    if (settings.trials) {
        jobs[0] = spawn(run_job, &settings.jobs);
        if (!await_jobs(jobs, 1))
            return false;
    }
    if (settings.drive_kills && settings.memory == GPURING_MEMORY_DEVICE) {
        jobs[0] = spawn(run_job, &(uint64_t){settings.jobs + 1});
        if (!await_jobs(jobs, 1))
            return false;
    }
    for (uint64_t job = 0; job < settings.jobs; job++)
        jobs[job] = spawn(run_job, &job);
    if (!await_jobs(jobs, settings.jobs))
        return false;
    jobs[0] = spawn(check_machine, &baseline);
    return await_jobs(jobs, 1);
}

static void report(bool passed, uint64_t elapsed_ns)
{
    printf("faults     %" PRIu64 " kills (%" PRIu64 " of a creator, %" PRIu64
           " with kernels in flight), %" PRIu64 " stops, %" PRIu64 " departures\n",
           totals->kills, totals->creator_kills, totals->kills_in_flight, totals->stops,
           totals->departures);
    printf("changes    %" PRIu64 " failed endings, %" PRIu64 " kills of a durable worker, %" PRIu64
           " replacements, %" PRIu64 " moves by followers\n",
           totals->failures, totals->durable_kills, totals->replacements, totals->moves);
    printf("growth     %" PRIu64 " growths, %" PRIu64 " kills and %" PRIu64
           " stops of a grower, %" PRIu64 " parts that did not fit\n",
           totals->growths, totals->growth_kills, totals->growth_stops, totals->parts_elsewhere);
    printf("frames     %" PRIu64 " published on %" PRIu64 " rings, %" PRIu64
           " cut short by a kill, %" PRIu64 " early reads told of a crash\n",
           totals->published, totals->rounds + totals->replacements, totals->orphaned,
           totals->verified_lost);
    printf("checked    %" PRIu64 " deliveries, %.1f GB, in %.1f s\n", totals->checked,
           (double)totals->checked_bytes / 1e9, (double)elapsed_ns / 1e9);
    if (passed)
        puts("passed     no torn, duplicated or unaccounted frame, no hang and no leak");
    else
        puts(totals->interrupted ? "interrupted" : "FAILED");
}

static void on_interrupt(int signal)
{
    (void)signal;
    totals->interrupted = true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static enum status stress(char **operands)
{
    struct sigaction interrupt = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    const char *parent = getenv("GPURING_DIR");
    uint64_t start = kit_now_ns();
    bool passed;

    (void)operands;
    if (wants_version) {
        printf("gpuring-stress %s\n", gpuring_version());
        return STATUS_OK;
    }
    settings.timeout_ns = timeout_s * 1000 * MS;
    settings.defect = TORN + defect;
    totals = map_shared(sizeof(*totals));
    choose_memory();
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGTERM, &interrupt, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    snprintf(directory, sizeof(directory), "%s/stress-XXXXXX",
             parent && *parent ? parent : "/dev/shm");
    if (!mkdtemp(directory)) {
        perror("gpuring-stress: cannot make a directory under GPURING_DIR (default /dev/shm)");
        exit(EXIT_CANNOT_RUN);
    }
    printf("stress     seed %" PRIu64 ", on %s\n", settings.seed,
           settings.memory == GPURING_MEMORY_HOST ? "host memory" : totals->gpu.name);
    passed = run();
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    report(passed, kit_now_ns() - start);
    return passed ? STATUS_OK : STATUS_ERROR;
}

static const char *const defects[] = {"torn",   "duplicate", "missed", "hang",  "leak",
                                      "ending", "durable",   "follow", "hoard", NULL};

static const struct flag flags[] = {
    {"memory", "KIND", "auto, device or host (default auto: the GPU if there is one)", parse_memory,
     .target = &memory},
    {"kills", "N", "SIGKILLs in all (default 200)", parse_number, &settings.kills,
     .max = MAX_KILLS},
    {"drive-kills", "N", "SIGKILLs of producers that graphs wait for (default 10)", parse_number,
     &settings.drive_kills, .max = MAX_KILLS},
    {"seed", "N", "picks the rings and the faults (default: a new one, printed)", parse_number,
     &settings.seed, .max = UINT64_MAX},
    {"jobs", "N", "rings to run at once (default 1)", parse_number, &settings.jobs, .min = 1,
     .max = MAX_JOBS},
    {"trials", "N", "measurements of each recovery time (default 5)", parse_number,
     &settings.trials, .max = MAX_TRIALS},
    {"timeout", "SECONDS", "a wait that counts as a hang (default 60)", parse_number, &timeout_s,
     .min = 1, .max = MAX_TIMEOUT_S},
    {"defect", "KIND", "misbehave on purpose, to show that the checks fail", parse_choice, &defect,
     .choices = defects},
    {"version", NULL, "show the version", parse_switch, .target = &wants_version},
    {0},
};

static const struct command command = {
    .name = "gpuring-stress",
    .operands = "",
    .details =
        "Kills, stops and restarts the members of busy, growing rings at random. Checks every\n"
        "byte of every frame, the frame counts, and that nothing hangs or leaks.\n"
        "\n"
        "Defects: torn duplicate missed hang leak ending durable follow hoard\n"
        "Exit status: 0 passed, 1 fault or interrupted, 2 usage, 3 cannot run here.\n",
    .examples = "  gpuring-stress --memory device --kills 200 --jobs 4\n"
                "  gpuring-stress --memory host --kills 10000 --seed 1\n",
    .flags = {flags},
    .run = stress,
};

int main(int argc, char **argv)
{
    settings.seed = scramble(kit_now_ns(), (uint64_t)getpid()) % 1000000;
    console_init_program(command.name);
    return exit_code(command_run(&command, argc, argv));
}
