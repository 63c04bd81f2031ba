/* Runs methods side by side on one workload. */
#ifndef BENCH_COMPARE_H
#define BENCH_COMPARE_H

#include "methods/method.h"

/* Streams a workload by each method in turn, round after round, and reports them. A paced trial
 * lasts about round_ns, and one that runs flat out has load.frames. methods ends with NULL. */
void compare(const struct method *const *methods, struct workload load, uint64_t round_ns);

#endif
