/* gpuring-bench decode: what it costs to bring many cameras into rings. */
#include "decode/trial.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, ROUNDS = 3 };

static const struct {
    const char *name;
    struct trial trial;
} cases[] = {
    /* The flat-out cases come first, and take turns. */
    {"no-ring", {.cameras = 16, .flat_out = true, .no_ring = true}},
    {"flat-out", {.cameras = 16, .flat_out = true}},
    {"peer", {.cameras = 16, .flat_out = true}},
    {"many", {.cameras = 128}},
    {"gpu", {.cameras = 16}},
    {"cpu", {.cameras = 16, .cpu = true}},
    {"neighbour", {.cameras = 16, .neighbour = true}},
    {"neighbour-tick", {.cameras = 16, .neighbour = true, .tick_ns = 10 * MILLISECOND}},
};
enum { CASES = sizeof cases / sizeof *cases };

static struct {
    const char *clip, *peer;
    bool json, quick, host;
    long tick_ms;   /* 0 for the case's own */
    unsigned named; /* a bit for each case */
} request;

static const char usage[] =
    "Usage: gpuring-bench decode [OPTION]... CLIP [CASE]...\n"
    "Measures many cameras that each play CLIP into a ring.\n"
    "\n"
    "  --peer PROGRAM  another decoder to compare, such as bench/scripts/nvidia_decoder.py\n"
    "  --tick MS       the tick of the case 'neighbour-tick', 1 to 100 (default 10)\n"
    "  --host          use no GPU, which leaves only the case 'cpu'\n"
    "  --json          print a JSON object for each case, not a table\n"
    "  --quick         check that all works: one short round, and two cameras\n"
    "\n"
    "Cases: no-ring flat-out peer many gpu cpu neighbour neighbour-tick\n";

static void refuse(void)
{
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

static long parse_tick(const char *text)
{
    char *end;
    long ms = strtol(text, &end, 10);

    if (*end || ms < 1 || ms > 100)
        refuse();
    return ms;
}

static void parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"peer", required_argument, NULL, 'p'},
        {"host", no_argument, NULL, 'H'},
        {"json", no_argument, NULL, 'j'},
        {"quick", no_argument, NULL, 'q'},
        {"tick", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'h')
            exit(fputs(usage, stdout) < 0);
        if (option == '?')
            refuse();
        request.peer = option == 'p' ? optarg : request.peer;
        request.tick_ms = option == 't' ? parse_tick(optarg) : request.tick_ms;
        request.host |= option == 'H';
        request.json |= option == 'j';
        request.quick |= option == 'q';
    }
    if (optind == argc)
        refuse();
    request.clip = argv[optind];
    while (++optind < argc) {
        unsigned i = 0;

        while (i < CASES && strcmp(cases[i].name, argv[optind]) != 0)
            i++;
        if (i == CASES)
            refuse();
        request.named |= 1u << i;
    }
}

/* The peer is given the clip, a number of threads and seconds. It prints its rate and its CPUs. */
static struct figures run_peer(const struct trial *trial)
{
    char threads[16], seconds[32], line[128] = "", *rest, *end;
    int ends[2], status = -1;

    snprintf(threads, sizeof threads, "%u", trial->cameras);
    snprintf(seconds, sizeof seconds, "%g", (double)trial->duration_ns / 1e9);
    pid_t peer = pipe(ends) == 0 ? fork() : -1;
    if (peer < 0)
        err(EXIT_FAILURE, "cannot start a process");
    if (peer == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execlp(request.peer, request.peer, trial->clip, threads, seconds, (char *)NULL);
        err(EXIT_FAILURE, "cannot run the peer");
    }
    close(ends[1]);
    waitpid(peer, &status, 0);
    bool answered = read(ends[0], line, sizeof line - 1) > 0;
    close(ends[0]);

    double rate = strtod(line, &rest), cpus = strtod(rest, &end);
    if (status || !answered || end == rest)
        errx(EXIT_FAILURE, "the peer has failed");
    return (struct figures){rate, NAN, cpus, NAN, NAN};
}

static void print_figure(const char *name, int decimals, double value)
{
    if (request.json && !isnan(value))
        printf(", \"%s\": %.*f", name, decimals, value);
    else if (!request.json && isnan(value))
        printf("%12s", "-");
    else if (!request.json)
        printf("%12.*f", decimals, value);
}

static int compare_rates(const void *left, const void *right)
{
    double a = ((const struct figures *)left)->frames_per_s;
    double b = ((const struct figures *)right)->frames_per_s;

    return (a > b) - (a < b);
}

/* Prints the round with the median rate. */
static void report(const char *name, unsigned cameras, struct figures *rounds, unsigned count)
{
    qsort(rounds, count, sizeof *rounds, compare_rates);
    struct figures figures = rounds[count / 2];

    printf(request.json ? "{\"case\": \"%s\"" : "%-15s", name);
    print_figure("cameras", 0, cameras);
    print_figure("frames_per_s", 0, figures.frames_per_s);
    print_figure("drops", 0, figures.drops);
    print_figure("cpus", 3, figures.cpus);
    print_figure("gpu_mib_per_camera", 1, figures.mib_per_camera);
    print_figure("loss_percent", 1, figures.loss_percent);
    puts(request.json ? "}" : "");
    if (fflush(stdout))
        err(EXIT_FAILURE, "cannot write the report");
}

static void run_round(unsigned index, unsigned round)
{
    static struct figures figures[CASES][ROUNDS];
    struct trial trial = cases[index].trial;
    bool is_peer = strcmp(cases[index].name, "peer") == 0;
    unsigned rounds = trial.flat_out && !request.quick ? ROUNDS : 1;

    if ((request.named && !(request.named & 1u << index)) || (is_peer && !request.peer) ||
        (request.host && !trial.cpu) || round >= rounds)
        return;
    trial.clip = request.clip;
    trial.host = request.host;
    if (trial.tick_ns && request.tick_ms)
        trial.tick_ns = request.tick_ms * MILLISECOND;
    trial.cameras = request.quick ? 2 : trial.cameras;
    trial.duration_ns = request.quick ? SECOND / 2 : trial.flat_out ? 3 * SECOND / 2 : 3 * SECOND;
    figures[index][round] = is_peer ? run_peer(&trial) : trial_run(&trial);
    if (round + 1 == rounds)
        report(cases[index].name, trial.cameras, figures[index], rounds);
}

int main(int argc, char **argv)
{
    struct rlimit limit;

    parse(argc, argv);
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (!request.json)
        printf("%-15s%12s%12s%12s%12s%12s%12s\n", "case", "cameras", "frames/s", "drops", "CPUs",
               "MiB/camera", "loss %");
    fflush(stdout);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; cases[i].trial.flat_out; i++)
            run_round(i, round);
    }
    for (unsigned i = 0; i < CASES; i++) {
        if (!cases[i].trial.flat_out)
            run_round(i, 0);
    }
    return EXIT_SUCCESS;
}
