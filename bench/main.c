/* gpuring-bench: measures gpuring beside its alternatives, on this machine. */
#include "runner/report.h"
#include "runner/settings.h"
#include "runner/worker.h"
#include "scenarios/decode.h"
#include "scenarios/scenarios.h"
#include "toolkit/args.h"
#include "toolkit/console.h"

#include <err.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROUNDS = 3, MAX_ROUNDS = 1000, MAX_METHOD_OPTIONS = 32 };

static struct {
    enum memory_choice memory;
    unsigned named; /* a bit for each scenario */
    bool all;
} request = {.memory = MEMORY_AUTO};

static enum status parse_method(const struct flag *flag, const char *name)
{
    static const char *names[MAX_METHOD_OPTIONS];

    (void)flag;
    if (!method_exists(name))
        return fail_usage("no method is called '%s'", name);
    settings.methods = names;
    /* With no repeats, there is room for every method. */
    if (settings.method_count == 0 || !method_selected(name))
        names[settings.method_count++] = name;
    return STATUS_OK;
}

static enum status show_version(const struct flag *flag, const char *value)
{
    (void)flag, (void)value;
    printf("gpuring-bench %s\n", gpuring_version());
    return STATUS_END;
}

static enum status add_scenario(const char *name)
{
    for (unsigned i = 0; scenarios[i].name; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            request.named |= 1u << i;
            return STATUS_OK;
        }
    }
    if (strcmp(name, "decode") == 0)
        return fail_usage("no other word may come before '%s'", name);
    if (strcmp(name, "all") != 0)
        return fail_usage("no scenario is called '%s'", name);
    request.all = true;
    return STATUS_OK;
}

static void probe_job(void)
{
    shared->gpu.struct_size = sizeof(shared->gpu);
    must_ring(gpuring_probe(NULL, &shared->gpu));
}

static void choose_memory(void)
{
    shared->memory = GPURING_MEMORY_HOST;
    if (request.memory == MEMORY_HOST)
        return;
    pool_post(PRODUCER, 1, probe_job);
    if (pool_wait(PRODUCER, 1, pool_deadline(10 * SECOND)))
        shared->memory = GPURING_MEMORY_DEVICE;
    else if (request.memory == MEMORY_AUTO)
        warnx("using host memory: %s", pool_recover());
    else
        errx(EXIT_FAILURE, "%s", pool_recover());
}

static void run_scenarios(void)
{
    choose_memory();
    report_begin(on_device() ? &shared->gpu : NULL);
    for (unsigned i = 0; scenarios[i].name && !pool_signal(); i++) {
        const struct scenario *scenario = &scenarios[i];
        const char *title = on_device() ? scenario->device_title : scenario->host_title;
        bool named = request.named & 1u << i;

        if (title && (named || request.all || (!request.named && !scenario->slow))) {
            report_scenario(scenario->name, title, scenario->columns);
            scenario->run();
        } else if (named) {
            report_scenario(scenario->name, scenario->device_title, 0);
            report_skipped("all", "it needs device memory");
        }
    }
}

static enum status run_with_workers(void (*run)(void))
{
    pool_open(worker_close, worker_drain);
    run();
    pool_retire(0, WORKERS);
    bool passed = report_end();

    if (pool_signal()) {
        signal(pool_signal(), SIG_DFL);
        raise(pool_signal());
    }
    return passed ? STATUS_OK : STATUS_ERROR;
}

static enum status start_scenarios(char **names)
{
    for (; *names; names++)
        if (add_scenario(*names))
            return STATUS_USAGE;
    if (settings.rounds == 0)
        settings.rounds = settings.quick ? 1 : DEFAULT_ROUNDS;
    return run_with_workers(run_scenarios);
}

static enum status start_decode(char **operands)
{
    return decode_choose(operands) ? STATUS_USAGE : run_with_workers(run_decode);
}

static const struct flag scenario_flags[] = {
    {"memory", "KIND", "auto, device or host; auto takes a GPU if there is one", parse_memory,
     .target = &request.memory},
    {"method", "NAME", "run only this method; may be repeated", .parse = parse_method},
    {"rounds", "N", "turns that each method takes, 1 to 1000 (default 3)", parse_number,
     &settings.rounds, .min = 1, .max = MAX_ROUNDS},
    {0},
};

static const struct flag common_flags[] = {
    {"json", NULL, "print JSON, not a table", parse_switch, .target = &settings.json},
    {"quick", NULL, "check that all works: one short round, and small cases", parse_switch,
     .target = &settings.quick},
    {"version", NULL, "show the version", .parse = show_version},
    {0},
};

static char details[2048] =
    "Measures gpuring beside other ways to hand frames from one process to another.\n"
    "'gpuring-bench decode' measures the decoding of many cameras, and has its own help.\n"
    "\n"
    "Scenarios. Those marked * run only when named, and 'all' names every one.\n";

static const struct command scenarios_command = {
    .name = "gpuring-bench",
    .operands = "[SCENARIO]...",
    .max_operands = INT_MAX,
    .details = details,
    .examples = "  gpuring-bench\n"
                "  gpuring-bench --rounds 20 --method gpuring --method floor latency\n"
                "  gpuring-bench --json all > results.json\n",
    .flags = {scenario_flags, common_flags},
    .run = start_scenarios,
};

static const struct command decode_command = {
    .name = "gpuring-bench decode",
    .operands = "CLIP [CASE]...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .details = "Measures many cameras that each play CLIP into a ring.\n"
               "\n"
               "Cases: no-ring flat-out peer many gpu cpu neighbour neighbour-tick neighbour-many\n"
               "       flat-out-cuda many-cuda gpu-cuda neighbour-cuda neighbour-many-cuda\n",
    .examples = "  gpuring-bench decode clip.mp4 gpu cpu\n",
    .flags = {decode_flags, common_flags},
    .run = start_decode,
};

int main(int argc, char **argv)
{
    bool decodes = argc > 1 && strcmp(argv[1], "decode") == 0;
    const struct command *command = decodes ? &decode_command : &scenarios_command;

    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        size_t end = strlen(details);

        snprintf(details + end, sizeof details - end, "  %-10s %c %s\n", scenario->name,
                 scenario->slow ? '*' : ' ', scenario->device_title);
    }
    console_init_program(command->name);
    return exit_code(command_run(command, argc - decodes, argv + decodes));
}
