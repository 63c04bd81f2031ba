#include "decode/trial.h"

#include <err.h>
#include <gpuring.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (60 * SECOND)

struct reading {
    double seconds, cpu_seconds, frames, drops, kernels;
};

static pid_t start(void (*run)(const struct trial *, struct tally *), const struct trial *trial,
                   struct tally *tally)
{
    pid_t child = fork();

    if (child < 0)
        err(EXIT_FAILURE, "cannot start a process");
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == tally->owner)
            run(trial, tally);
        _exit(EXIT_FAILURE);
    }
    return child;
}

static void stop(pid_t child)
{
    if (child && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
}

static void watch_for(int64_t ns)
{
    sleep_ns(ns);
    if (waitpid(-1, NULL, WNOHANG) > 0)
        errx(EXIT_FAILURE, "a process of the benchmark has failed");
}

static void wait_on(int64_t since_ns)
{
    watch_for(10 * MILLISECOND);
    if (now_ns() - since_ns > PATIENCE)
        errx(EXIT_FAILURE, "the benchmark did not start within a minute");
}

static struct reading take_reading(const struct tally *tally, pid_t process)
{
    struct timespec cpu;
    clockid_t clock;

    if (clock_getcpuclockid(process, &clock) || clock_gettime(clock, &cpu))
        errx(EXIT_FAILURE, "cannot read the CPU time of a process");
    return (struct reading){(double)now_ns() / 1e9, (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9,
                            (double)tally->frames, (double)tally->drops, (double)tally->kernels};
}

/* Gives rates, except for the drops. */
static struct reading measure(int64_t duration_ns, const struct tally *tally, pid_t process)
{
    watch_for(duration_ns / 3);
    struct reading first = take_reading(tally, process);
    watch_for(duration_ns);
    struct reading last = take_reading(tally, process);
    double seconds = last.seconds - first.seconds;

    return (struct reading){seconds, (last.cpu_seconds - first.cpu_seconds) / seconds,
                            (last.frames - first.frames) / seconds, last.drops - first.drops,
                            (last.kernels - first.kernels) / seconds};
}

static int ignore_ring(const char *name, void *context)
{
    (void)name, (void)context;
    return 0;
}

struct figures trial_run(const struct trial *trial)
{
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int64_t start_ns = now_ns();
    double kernels_alone = NAN;
    pid_t neighbour = 0;

    if (tally == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map shared memory");
    tally->owner = getpid();
    if (trial->neighbour) {
        neighbour = start(run_neighbour, trial, tally);
        while (!tally->kernels)
            wait_on(start_ns);
        kernels_alone = measure(trial->duration_ns / 2, tally, neighbour).kernels;
    }

    pid_t cameras = start(run_cameras, trial, tally);
    pid_t readers = trial->no_ring ? 0 : start(run_readers, trial, tally);
    while ((readers ? tally->reading : tally->started) < trial->cameras)
        wait_on(start_ns);
    struct reading rates = measure(trial->duration_ns, tally, cameras);
    double mib = tally->gpu_bytes && !neighbour ? (double)(tally->gpu_bytes >> 20) : NAN;

    stop(readers);
    stop(cameras);
    stop(neighbour);
    gpuring_list(ignore_ring, NULL); /* which clears dead rings away */
    munmap(tally, sizeof *tally);
    return (struct figures){rates.frames, trial->flat_out ? NAN : rates.drops, rates.cpu_seconds,
                            mib / trial->cameras, 100 * (1 - rates.kernels / kernels_alone)};
}
