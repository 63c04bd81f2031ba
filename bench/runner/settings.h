/* What the command line asked for. */
#ifndef BENCH_SETTINGS_H
#define BENCH_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct settings {
    uint64_t rounds;
    bool json;
    bool quick;           /* a tenth of the frames, and no large cases */
    const char **methods; /* only these, unless there are none */
    unsigned method_count;
};

extern struct settings settings;

bool method_selected(const char *name);

/* A count of frames or a time, cut down for a quick run. */
uint64_t scaled(uint64_t amount);

#endif
