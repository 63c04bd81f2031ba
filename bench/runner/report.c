#include "runner/report.h"

#include "runner/cpu.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define METHOD_WIDTH 14
#define CASE_WIDTH 13

static const struct {
    const char *key, *heading;
    int width;
    bool whole;
} fields[FIELDS] = {
    [BYTES] = {"bytes", "bytes", 9, true},
    [CONSUMERS] = {"consumers", "consumers", 9, true},
    [SLOTS] = {"slots", "slots", 5, true},
    [ATTACHMENTS] = {"attachments", "attachments", 11, true},
    [RINGS] = {"rings", "rings", 5, true},
    [PERIOD_US] = {"period_us", "period", 7, true},
    [FRAMES] = {"frames", "frames", 8, true},
    [P50_US] = {"p50_us", "p50", 7, false},
    [P99_US] = {"p99_us", "p99", 7, false},
    [P999_US] = {"p999_us", "p99.9", 7, false},
    [MAX_US] = {"max_us", "max", 7, false},
    [RESULT_P50_US] = {"result_p50_us", "result", 7, false},
    [RESULT_P99_US] = {"result_p99_us", "result99", 8, false},
    [FRAMES_PER_S] = {"frames_per_s", "frames/s", 9, true},
    [DROPS] = {"drops", "drops", 5, true},
    [PUBLISH_US] = {"publish_us", "publish", 7, false},
    [LAUNCH_US] = {"launch_us", "launch", 7, false},
    [RELEASE_US] = {"release_us", "release", 7, false},
    [PRODUCER_CPU] = {"producer_cpu_percent", "prod.%", 6, false},
    [CONSUMER_CPU] = {"consumer_cpu_percent", "cons.%", 6, false},
    [SWITCHES_PER_FRAME] = {"switches_per_frame", "switches/frame", 14, false},
    [WAKEUPS_PER_S] = {"wakeups_per_s", "wake-ups/s", 10, false},
    [DRIVER_WAKEUPS_PER_S] = {"driver_wakeups_per_s", "the driver's", 12, false},
    [CONTROL_BYTES] = {"control_bytes", "control bytes", 13, true},
    [GROWTH_BYTES] = {"growth_bytes", "bytes grown", 11, true},
    [THREADS] = {"threads", "threads", 7, true},
    [DESCRIPTORS] = {"descriptors", "descriptors", 11, true},
};

/* The JSON entries of methods that gave no result, kept until the results are out. */
struct absences {
    FILE *stream;
    char *text;
    size_t size;
    unsigned count;
};

static bool as_json;
static const char *scenario;
static unsigned shown, results;
static struct absences skipped, failed;

/* Text from the system or the driver may hold any byte, so only printable ASCII passes. */
static void put_text(FILE *to, const char *text)
{
    for (; *text; text++) {
        if (as_json && (*text == '"' || *text == '\\'))
            fputc('\\', to);
        fputc(*text >= ' ' && *text <= '~' ? *text : '?', to);
    }
}

static void put_member(FILE *to, const char *before, const char *key, const char *text)
{
    fprintf(to, "%s\"%s\": \"", before, key);
    put_text(to, text);
    fputc('"', to);
}

static void read_cpu_name(char name[static 128])
{
    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    char line[256];

    if (!cpuinfo)
        return;
    while (fgets(line, sizeof(line), cpuinfo) && sscanf(line, "model name : %127[^\n]", name) != 1)
        continue;
    fclose(cpuinfo);
}

static void keep_absences(struct absences *absences)
{
    absences->stream = open_memstream(&absences->text, &absences->size);
    if (!absences->stream)
        err(EXIT_FAILURE, "cannot start the report");
}

static void begin_json(const char *cpu, const char *kernel, const struct gpuring_gpu_info *gpu)
{
    keep_absences(&skipped);
    keep_absences(&failed);
    put_member(stdout, "{\"machine\": {", "gpuring", gpuring_version());
    put_member(stdout, ", ", "memory", gpu ? "device" : "host");
    put_member(stdout, ", ", "cpu", cpu);
    printf(", \"cpus\": %u", cpu_count());
    put_member(stdout, ", ", "kernel", kernel);
    if (gpu) {
        put_member(stdout, ", ", "gpu", gpu->name);
        printf(", \"driver\": %d", gpu->driver_version);
    } else {
        printf(", \"gpu\": null, \"driver\": null");
    }
    printf(", \"mps\": %s},\n \"results\": [", gpu && gpu->mps ? "true" : "false");
}

void report_begin(bool json, const struct gpuring_gpu_info *gpu)
{
    struct utsname system = {0};
    char cpu[128] = "unknown CPU";

    as_json = json;
    uname(&system);
    read_cpu_name(cpu);
    if (json) {
        begin_json(cpu, system.release, gpu);
        return;
    }
    printf("gpuring %s on ", gpuring_version());
    put_text(stdout, gpu ? gpu->name : "host memory");
    if (gpu)
        printf(", CUDA %d.%d, MPS %s", gpu->driver_version / 1000, gpu->driver_version % 1000 / 10,
               gpu->mps ? "on" : "off");
    printf("\n%u x ", cpu_count());
    put_text(stdout, cpu);
    printf(
        ", Linux %s\n\n"
        "Times are microseconds. The gap runs from the end of the producer's work to the start of\n"
        "the consumer's. result (from when the frame was due), publish and release are medians.\n"
        "prod.%% and cons.%% are shares of one CPU.\n",
        system.release);
}

void report_scenario(const char *name, const char *title, unsigned columns)
{
    scenario = name;
    shown = columns;
    if (as_json)
        return;
    printf("\n%s: %s\n  %-*s", name, title, METHOD_WIDTH, "method");
    if (shown & SHOW_CASE)
        printf(" %-*s", CASE_WIDTH, "case");
    for (unsigned field = 0; field < FIELDS; field++)
        if (shown & SHOW(field))
            printf(" %*s", fields[field].width, fields[field].heading);
    putchar('\n');
    fflush(stdout);
}

static void put_json_result(const struct result *result)
{
    put_member(stdout, results++ ? ",\n  {" : "\n  {", "scenario", scenario);
    put_member(stdout, ", ", "method", result->method);
    if (result->case_name)
        put_member(stdout, ", ", "case", result->case_name);
    for (unsigned field = 0; field < FIELDS; field++) {
        double value = result->values[field];

        if (isfinite(value))
            printf(", \"%s\": %.*f", fields[field].key, fields[field].whole ? 0 : 3, value);
        else if (SHOW_QUANTILES & SHOW(field))
            printf(", \"%s\": null", fields[field].key);
    }
    putchar('}');
}

static void put_row(const struct result *result)
{
    printf("  %-*s", METHOD_WIDTH, result->method);
    if (shown & SHOW_CASE)
        printf(" %-*s", CASE_WIDTH, result->case_name);
    for (unsigned field = 0; field < FIELDS; field++) {
        double value = result->values[field];
        int decimals = fields[field].whole || value >= 1000 ? 0 : value >= 10 ? 1 : 2;

        if (!(shown & SHOW(field)))
            continue;
        if (isfinite(value))
            printf(" %*.*f", fields[field].width, decimals, value);
        else
            printf(" %*s", fields[field].width, "-");
    }
    putchar('\n');
}

void report_result(const struct result *result)
{
    if (as_json)
        put_json_result(result);
    else
        put_row(result);
    fflush(stdout);
}

static void note_absence(struct absences *absences, const char *outcome, const char *method,
                         const char *reason)
{
    if (as_json) {
        put_member(absences->stream, absences->count ? ",\n  {" : "\n  {", "scenario", scenario);
        put_member(absences->stream, ", ", "method", method);
        put_member(absences->stream, ", ", "reason", reason);
        fputc('}', absences->stream);
    } else {
        printf("  %-*s %s: ", METHOD_WIDTH, method, outcome);
        put_text(stdout, reason);
        putchar('\n');
    }
    absences->count++;
}

void report_skipped(const char *method, const char *reason)
{
    note_absence(&skipped, "skipped", method, reason);
}

void report_failed(const char *method, const char *reason)
{
    note_absence(&failed, "FAILED", method, reason);
    if (as_json)
        warnx("%s: %s failed: %s", scenario, method, reason);
}

static void put_absences(const char *key, struct absences *absences)
{
    fclose(absences->stream);
    printf("],\n \"%s\": [%s", key, absences->text);
    free(absences->text);
}

bool report_end(void)
{
    if (as_json) {
        put_absences("skipped", &skipped);
        put_absences("failed", &failed);
        puts("]}");
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warnx("cannot write the report");
        return false;
    }
    return failed.count == 0;
}
