/* What the command line asked for, and the run's totals. main.c sets both before it forks. */
#ifndef STRESS_SETTINGS_H
#define STRESS_SETTINGS_H

#include "kit/kit.h"

#include <stdatomic.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)

#define RING_NAME "stress"
#define MAX_TRIALS 1000

enum exit_code { EXIT_PASSED, EXIT_FAULT, EXIT_CANNOT_RUN = 3 };

/* A misdeed of the tool's own members, which shows that the checks can fail. */
enum defect { NO_DEFECT, TORN, DUPLICATE, MISSED, HANG, LEAK, ENDING, DURABLE, FOLLOW, HOARD };

struct settings {
    uint64_t seed, kills, drive_kills, jobs, trials, timeout_ns;
    uint32_t memory; /* enum gpuring_memory_kind */
    enum defect defect;
};

/* In memory that all processes share. */
struct totals {
    atomic_bool faulted, reported, interrupted;
    _Atomic uint64_t rounds, kills, kills_in_flight, creator_kills, stops, departures;
    _Atomic uint64_t failures, durable_kills, replacements, moves;
    _Atomic uint64_t growths, growth_kills, growth_stops, parts_elsewhere;
    _Atomic uint64_t published, checked, checked_bytes, orphaned, verified_lost;
    struct gpuring_gpu_info gpu;
};

extern struct settings settings;
extern struct totals *totals;

#endif
