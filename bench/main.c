/* gpuring-bench: measures gpuring beside its alternatives, on this machine. */
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/worker.h"
#include "scenarios/scenarios.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, DEFAULT_ROUNDS = 3, MAX_ROUNDS = 1000, MAX_METHOD_OPTIONS = 32 };

struct request {
    bool json;
    const char *memory;
    unsigned named; /* a bit for each scenario */
    bool all;
};

static noreturn void help(void)
{
    puts("Usage: gpuring-bench [OPTION]... [SCENARIO]...\n"
         "       gpuring-bench decode [OPTION]... CLIP [CASE]...\n"
         "Measures gpuring beside other ways to hand frames from one process to another.\n"
         "\n"
         "  --memory auto|device|host  where the frames lie; auto takes a GPU if there is one\n"
         "  --json                     print JSON, not a table\n"
         "  --method NAME              run only this method; may be repeated\n"
         "  --rounds N                 turns that each method takes, 1 to 1000 (default 3)\n"
         "  --quick                    check that all works: one short round, no large cases\n"
         "  --help, --version\n"
         "\n"
         "Scenarios. Those marked * run only when named, and 'all' names every one.");
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        printf("  %-10s %c %s\n", scenario->name, scenario->slow ? '*' : ' ',
               scenario->device_title);
    puts("\nExamples:\n"
         "  gpuring-bench\n"
         "  gpuring-bench --rounds 20 --method gpuring --method floor latency\n"
         "  gpuring-bench --json all > results.json");
    exit(EXIT_SUCCESS);
}

static noreturn void refuse(const char *problem, const char *argument)
{
    fprintf(stderr, "gpuring-bench: %s '", problem);
    for (; *argument; argument++)
        fputc(*argument >= ' ' && *argument <= '~' ? *argument : '?', stderr);
    fputs("'\nTry 'gpuring-bench --help'.\n", stderr);
    exit(EXIT_USAGE);
}

static unsigned parse_rounds(const char *text)
{
    char *end;
    long rounds = strtol(text, &end, 10);

    if (*end || rounds < 1 || rounds > MAX_ROUNDS)
        refuse("--rounds takes 1 to 1000, not", text);
    return rounds;
}

static void add_method(const char *name)
{
    static const char *names[MAX_METHOD_OPTIONS];

    if (!method_exists(name))
        refuse("no method is called", name);
    settings.methods = names;
    /* With no repeats, there is room for every method. */
    if (settings.method_count == 0 || !method_selected(name))
        names[settings.method_count++] = name;
}

static void add_scenario(struct request *request, const char *name)
{
    for (unsigned i = 0; scenarios[i].name; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            request->named |= 1u << i;
            return;
        }
    }
    if (strcmp(name, "decode") == 0)
        refuse("no other word may come before", name);
    if (strcmp(name, "all") != 0)
        refuse("no scenario is called", name);
    request->all = true;
}

static struct request parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"memory", required_argument, NULL, 'm'}, {"json", no_argument, NULL, 'j'},
        {"method", required_argument, NULL, 'M'}, {"rounds", required_argument, NULL, 'r'},
        {"quick", no_argument, NULL, 'q'},        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},      {0},
    };
    struct request request = {.memory = "auto"};

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'm':
            if (strcmp(optarg, "auto") != 0 && strcmp(optarg, "device") != 0 &&
                strcmp(optarg, "host") != 0)
                refuse("--memory takes auto, device or host, not", optarg);
            request.memory = optarg;
            break;
        case 'j':
            request.json = true;
            break;
        case 'M':
            add_method(optarg);
            break;
        case 'r':
            settings.rounds = parse_rounds(optarg);
            break;
        case 'q':
            settings.quick = true;
            break;
        case 'h':
            help();
        case 'V':
            printf("gpuring-bench %s\n", gpuring_version());
            exit(EXIT_SUCCESS);
        case ':':
            refuse("a value must follow", argv[optind - 1]);
        default:
            refuse("unknown option", optopt && strncmp(argv[optind - 1], "--", 2) != 0
                                         ? (char[]){'-', optopt, 0}
                                         : argv[optind - 1]);
        }
    }
    for (; optind < argc; optind++)
        add_scenario(&request, argv[optind]);
    if (settings.rounds == 0)
        settings.rounds = settings.quick ? 1 : DEFAULT_ROUNDS;
    return request;
}

static void probe_job(unsigned worker)
{
    (void)worker;
    shared->gpu.struct_size = sizeof(shared->gpu);
    must_ring(gpuring_probe(NULL, &shared->gpu));
}

static void choose_memory(const char *wanted)
{
    shared->memory = GPURING_MEMORY_HOST;
    if (strcmp(wanted, "host") == 0)
        return;
    pool_post(PRODUCER, 1, probe_job);
    if (pool_wait(PRODUCER, 1, pool_deadline(10 * SECOND)))
        shared->memory = GPURING_MEMORY_DEVICE;
    else if (strcmp(wanted, "auto") == 0)
        warnx("using host memory: %s", pool_recover());
    else
        errx(EXIT_FAILURE, "%s", pool_recover());
}

static void run(const struct request *request)
{
    for (unsigned i = 0; scenarios[i].name && !pool_signal(); i++) {
        const struct scenario *scenario = &scenarios[i];
        const char *title = on_device() ? scenario->device_title : scenario->host_title;
        bool named = request->named & 1u << i;

        if (title && (named || request->all || (!request->named && !scenario->slow))) {
            report_scenario(scenario->name, title, scenario->columns);
            scenario->run();
        } else if (named) {
            report_scenario(scenario->name, scenario->device_title, 0);
            report_skipped("all", "it needs device memory");
        }
    }
}

/* Decoding needs the media code, so it is a program of its own, beside this one. */
static noreturn void run_decode(char **argv)
{
    char folder[PATH_MAX], path[PATH_MAX + 32];

    if (!realpath("/proc/self/exe", folder))
        err(EXIT_FAILURE, "cannot find this program's folder");
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/gpuring-bench-decode", folder);
    argv[0] = path;
    execv(path, argv);
    err(EXIT_FAILURE, "cannot run gpuring-bench-decode");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "decode") == 0)
        run_decode(argv + 1);

    struct request request = parse(argc, argv);

    if (shared_state_open() < 0 || pool_open(worker_close, worker_drain) < 0)
        err(EXIT_FAILURE, "cannot map shared memory");
    choose_memory(request.memory);
    report_begin(request.json, on_device() ? &shared->gpu : NULL);
    run(&request);
    pool_retire(0, WORKERS);
    bool passed = report_end();

    if (pool_signal()) {
        signal(pool_signal(), SIG_DFL);
        raise(pool_signal());
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
