/* Results, as a table or as JSON. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <gpuring.h>
#include <stdbool.h>

/* A growing set of durations, in nanoseconds. Zero it to start. */
struct samples {
    double *values;
    size_t count, capacity;
};

void samples_add(struct samples *samples, double value_ns);

/* The smallest value that this fraction of the samples does not exceed, or NAN if there is none. */
double samples_quantile_us(struct samples *samples, double fraction);
void samples_free(struct samples *samples);

enum field {
    BYTES,
    CONSUMERS,
    SLOTS,
    ATTACHMENTS,
    RINGS,
    CAMERAS,
    PERIOD_US,
    FRAMES,
    P50_US,
    P99_US,
    P999_US,
    MAX_US,
    RESULT_P50_US,
    RESULT_P99_US,
    FRAMES_PER_S,
    DROPS,
    PUBLISH_US,
    LAUNCH_US,
    RELEASE_US,
    PRODUCER_CPU,
    CONSUMER_CPU,
    SWITCHES_PER_FRAME,
    WAKEUPS_PER_S,
    DRIVER_WAKEUPS_PER_S,
    CONTROL_BYTES,
    GROWTH_BYTES,
    THREADS,
    DESCRIPTORS,
    CPUS,
    GPU_MIB_PER_CAMERA,
    LOSS_PERCENT,
    START_S,
    FIELDS,
};

/* A set of fields. */
#define SHOW(field) (UINT64_C(1) << (field))
#define SHOW_QUANTILES (SHOW(P50_US) | SHOW(P99_US) | SHOW(P999_US) | SHOW(MAX_US))
#define SHOW_CASE SHOW(FIELDS)

struct result {
    const char *method;
    const char *case_name; /* NULL unless the scenario measures several things */
    double values[FIELDS]; /* NAN where nothing was measured */
};

struct result result_new(const char *method);
void result_set_quantiles(struct result *result, struct samples *samples);

/* Describes the machine. gpu is NULL on host memory. A report that goes without this is only rows
 * of cases: it has no titles and no methods, and its JSON is one object a line. */
void report_begin(const struct gpuring_gpu_info *gpu);

/* Starts a scenario. The table shows only these columns, and JSON every field. */
void report_scenario(const char *name, const char *title, uint64_t columns);
void report_result(const struct result *result);
void report_skipped(const char *method, const char *reason);
void report_failed(const char *method, const char *reason);

/* Gives false if a method failed or the report could not be written. */
bool report_end(void);

#endif
