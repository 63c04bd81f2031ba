/* What the command line asked for, and the run's totals. main.c sets both before it forks. */
#include "stress/stress.h"

struct settings settings = {.kills = 200, .jobs = 1, .trials = 5, .memory = MEMORY_AUTO};
struct totals *totals;
