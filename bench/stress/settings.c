#include "stress/settings.h"

struct settings settings = {.kills = 200, .jobs = 1, .trials = 5};
struct totals *totals;
