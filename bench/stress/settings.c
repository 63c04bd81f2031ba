#include "stress/settings.h"

struct settings settings = {.kills = 200, .jobs = 1, .trials = 5, .memory = MEMORY_AUTO};
struct totals *totals;
