#include "runner/report.h"

#include "runner/cpu.h"
#include "runner/settings.h"
#include "toolkit/console.h"
#include "toolkit/json.h"
#include "toolkit/text.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#define METHOD_WIDTH 14
#define CASE_WIDTH (begun ? 13 : 14)

/* For decimals: about three figures in a table, and three decimals in JSON. */
#define BY_SIZE (-1)

static const struct {
    const char *key, *heading;
    int width, decimals;
} fields[FIELDS] = {
    [BYTES] = {"bytes", "bytes", 9, 0},
    [CONSUMERS] = {"consumers", "consumers", 9, 0},
    [SLOTS] = {"slots", "slots", 5, 0},
    [ATTACHMENTS] = {"attachments", "attachments", 11, 0},
    [RINGS] = {"rings", "rings", 5, 0},
    [CAMERAS] = {"cameras", "cameras", 7, 0},
    [PERIOD_US] = {"period_us", "period", 7, 0},
    [FRAMES] = {"frames", "frames", 8, 0},
    [P50_US] = {"p50_us", "p50", 7, BY_SIZE},
    [P99_US] = {"p99_us", "p99", 7, BY_SIZE},
    [P999_US] = {"p999_us", "p99.9", 7, BY_SIZE},
    [MAX_US] = {"max_us", "max", 7, BY_SIZE},
    [RESULT_P50_US] = {"result_p50_us", "result", 7, BY_SIZE},
    [RESULT_P99_US] = {"result_p99_us", "result99", 8, BY_SIZE},
    [FRAMES_PER_S] = {"frames_per_s", "frames/s", 9, 0},
    [DROPS] = {"drops", "drops", 5, 0},
    [PUBLISH_US] = {"publish_us", "publish", 7, BY_SIZE},
    [LAUNCH_US] = {"launch_us", "launch", 7, BY_SIZE},
    [RELEASE_US] = {"release_us", "release", 7, BY_SIZE},
    [PRODUCER_CPU] = {"producer_cpu_percent", "prod.%", 6, BY_SIZE},
    [CONSUMER_CPU] = {"consumer_cpu_percent", "cons.%", 6, BY_SIZE},
    [SWITCHES_PER_FRAME] = {"switches_per_frame", "switches/frame", 14, BY_SIZE},
    [WAKEUPS_PER_S] = {"wakeups_per_s", "wake-ups/s", 10, BY_SIZE},
    [DRIVER_WAKEUPS_PER_S] = {"driver_wakeups_per_s", "the driver's", 12, BY_SIZE},
    [CONTROL_BYTES] = {"control_bytes", "control bytes", 13, 0},
    [GROWTH_BYTES] = {"growth_bytes", "bytes grown", 11, 0},
    [THREADS] = {"threads", "threads", 7, 0},
    [DESCRIPTORS] = {"descriptors", "descriptors", 11, 0},
    [CPUS] = {"cpus", "CPUs", 7, 3},
    [GPU_MIB_PER_CAMERA] = {"gpu_mib_per_camera", "MiB/camera", 10, 1},
    [LOSS_PERCENT] = {"loss_percent", "loss %", 7, 1},
    [START_S] = {"start_s", "start, s", 8, 1},
};

/* Methods that gave no result. JSON lists them after the results. */
struct absences {
    struct absence {
        const char *scenario;
        char method[32], reason[GPURING_ERROR_SIZE];
    } * entries;
    size_t count;
};

static struct json json;
static bool begun;
static const char *scenario;
static uint64_t shown;
static struct absences skipped, failed;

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

static void begin_json(const char *cpu, const char *kernel, const struct gpuring_gpu_info *gpu)
{
    json.out = stdout;
    json_begin_object(&json, NULL);
    json_begin_object(&json, "machine");
    json_string(&json, "gpuring", gpuring_version());
    json_string(&json, "memory", gpu ? "device" : "host");
    json_string(&json, "cpu", cpu);
    json_uint(&json, "cpus", cpu_count());
    json_string(&json, "kernel", kernel);
    json_string(&json, "gpu", gpu ? gpu->name : NULL);
    json_double(&json, "driver", gpu ? (double)gpu->driver_version : NAN, 0);
    json_bool(&json, "mps", gpu && gpu->mps);
    json_end_object(&json);
    json_new_line(&json);
    json_begin_array(&json, "results");
}

void report_begin(const struct gpuring_gpu_info *gpu)
{
    struct utsname system = {0};
    char cpu[128] = "unknown CPU";

    begun = true;
    uname(&system);
    read_cpu_name(cpu);
    if (settings.json) {
        begin_json(cpu, system.release, gpu);
        return;
    }
    printf("gpuring %s on ", gpuring_version());
    print_escaped(stdout, gpu ? gpu->name : "host memory");
    if (gpu)
        printf(", CUDA %d.%d, MPS %s", gpu->driver_version / 1000, gpu->driver_version % 1000 / 10,
               gpu->mps ? "on" : "off");
    printf("\n%u x ", cpu_count());
    print_escaped(stdout, cpu);
    printf(
        ", Linux %s\n\n"
        "Times are microseconds. The gap runs from the end of the producer's work to the start of\n"
        "the consumer's. result (from when the frame was due), publish and release are medians.\n"
        "prod.%% and cons.%% are shares of one CPU.\n",
        system.release);
}

static void begin_row(const char *method, const char *case_name)
{
    if (begun)
        printf("  %-*s", METHOD_WIDTH, method);
    if (shown & SHOW_CASE)
        printf(" %-*s", CASE_WIDTH, case_name);
}

void report_scenario(const char *name, const char *title, uint64_t columns)
{
    scenario = name;
    shown = columns;
    if (settings.json)
        return;
    if (begun)
        printf("\n%s: %s\n", name, title);
    begin_row("method", "case");
    for (unsigned field = 0; field < FIELDS; field++)
        if (shown & SHOW(field))
            printf(" %*s", fields[field].width, fields[field].heading);
    putchar('\n');
    fflush(stdout);
}

static void begin_entry(const char *its_scenario, const char *method)
{
    json_new_line(&json);
    json_begin_object(&json, NULL);
    json_string(&json, "scenario", its_scenario);
    json_string(&json, "method", method);
}

static void put_json_result(const struct result *result)
{
    if (begun) {
        begin_entry(scenario, result->method);
    } else {
        json = (struct json){.out = stdout};
        json_begin_object(&json, NULL);
    }
    if (result->case_name)
        json_string(&json, "case", result->case_name);
    if (!begun && result->method)
        json_string(&json, "method", result->method);
    for (unsigned field = 0; field < FIELDS; field++) {
        double value = result->values[field];
        int decimals = fields[field].decimals;

        if (isfinite(value) || (begun && SHOW_QUANTILES & SHOW(field)))
            json_double(&json, fields[field].key, value, decimals == BY_SIZE ? 3 : decimals);
    }
    json_end_object(&json);
}

static void put_row(const struct result *result)
{
    begin_row(result->method, result->case_name);
    for (unsigned field = 0; field < FIELDS; field++) {
        double value = result->values[field];
        int decimals = fields[field].decimals;

        if (!(shown & SHOW(field)))
            continue;
        if (decimals == BY_SIZE)
            decimals = value >= 1000 ? 0 : value >= 10 ? 1 : 2;
        if (isfinite(value))
            printf(" %*.*f", fields[field].width, decimals, value);
        else
            printf(" %*s", fields[field].width, "-");
    }
    putchar('\n');
}

void report_result(const struct result *result)
{
    if (settings.json)
        put_json_result(result);
    else
        put_row(result);
    fflush(stdout);
}

static void note_absence(struct absences *absences, const char *outcome, const char *method,
                         const char *reason)
{
    absences->entries =
        reallocarray(absences->entries, absences->count + 1, sizeof *absences->entries);
    if (!absences->entries)
        err(EXIT_FAILURE, "cannot keep the report");
    struct absence *entry = &absences->entries[absences->count++];

    entry->scenario = scenario;
    snprintf(entry->method, sizeof entry->method, "%s", method);
    snprintf(entry->reason, sizeof entry->reason, "%s", reason);
    if (!settings.json && begun) {
        printf("  %-*s %s: ", METHOD_WIDTH, method, outcome);
        print_escaped(stdout, reason);
        putchar('\n');
    }
}

void report_skipped(const char *method, const char *reason)
{
    note_absence(&skipped, "skipped", method, reason);
}

void report_failed(const char *method, const char *reason)
{
    note_absence(&failed, "FAILED", method, reason);
    if (settings.json || !begun)
        fail("%s: %s failed: %s", scenario, method, reason);
}

static void put_absences(const char *key, const struct absences *absences)
{
    json_new_line(&json);
    json_begin_array(&json, key);
    for (size_t i = 0; i < absences->count; i++) {
        begin_entry(absences->entries[i].scenario, absences->entries[i].method);
        json_string(&json, "reason", absences->entries[i].reason);
        json_end_object(&json);
    }
    json_end_array(&json);
}

bool report_end(void)
{
    if (settings.json && begun) {
        json_end_array(&json);
        put_absences("skipped", &skipped);
        put_absences("failed", &failed);
        json_end_object(&json);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("cannot write the report");
        return false;
    }
    return failed.count == 0;
}
