/* What gpuring-bench measures. */
#ifndef BENCH_SCENARIOS_H
#define BENCH_SCENARIOS_H

#include <stdbool.h>
#include <stdint.h>

struct scenario {
    const char *name;
    const char *device_title, *host_title; /* NULL where it does not apply */
    uint64_t columns;
    bool slow; /* left out unless it is asked for */
    void (*run)(void);
};

/* Ends with a NULL name. */
extern const struct scenario scenarios[];

/* Whether any scenario has a method of this name. */
bool method_exists(const char *name);

#endif
