/* The CPUs that this process runs on. */
#ifndef BENCH_CPU_H
#define BENCH_CPU_H

#include <stdint.h>

unsigned cpu_count(void);

/* The time that all of this process's threads have used. */
uint64_t cpu_time_ns(void);

/* On host memory, holds a worker's thread to one CPU. The distance between two CPUs outweighs the
 * differences between methods there, so every method gets the same ones. */
void cpu_pin(unsigned worker);
void cpu_unpin(void);

#endif
