#include "stress/settings.h"

struct settings settings = {.kills = 200, .jobs = 1, .trials = 5, .drive_kills = 10};
struct totals *totals;
