#include "runner/report.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

void samples_add(struct samples *samples, double value_ns)
{
    if (samples->count == samples->capacity) {
        samples->capacity = samples->capacity ? 2 * samples->capacity : 1024;
        samples->values = reallocarray(samples->values, samples->capacity, sizeof(double));
        if (!samples->values)
            err(EXIT_FAILURE, "cannot keep the samples");
    }
    samples->values[samples->count++] = value_ns;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double samples_quantile_us(struct samples *samples, double fraction)
{
    if (samples->count == 0)
        return NAN;
    size_t rank = (size_t)ceil(fraction * (double)samples->count);

    qsort(samples->values, samples->count, sizeof(double), compare);
    return samples->values[rank > 0 ? rank - 1 : 0] / 1000;
}

void samples_free(struct samples *samples)
{
    free(samples->values);
    *samples = (struct samples){0};
}

struct result result_new(const char *method)
{
    struct result result = {.method = method};

    for (unsigned field = 0; field < FIELDS; field++)
        result.values[field] = NAN;
    return result;
}

void result_set_quantiles(struct result *result, struct samples *samples)
{
    result->values[P50_US] = samples_quantile_us(samples, 0.5);
    result->values[P99_US] = samples_quantile_us(samples, 0.99);
    result->values[P999_US] = samples_quantile_us(samples, 0.999);
    result->values[MAX_US] = samples_quantile_us(samples, 1);
}
