/* What it costs one process to hold hundreds of rings, on host memory. */
#ifndef BENCH_MANY_RINGS_H
#define BENCH_MANY_RINGS_H

void run_many_rings(void);

#endif
