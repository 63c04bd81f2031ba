/* What another process uses, from /proc. */
#ifndef BENCH_USAGE_H
#define BENCH_USAGE_H

#include <stdint.h>
#include <sys/types.h>

struct wakeups {
    uint64_t own, driver; /* the NVIDIA driver's threads are counted apart */
};

/* How often the threads of both ends of a ring have gone to sleep. */
struct wakeups usage_wakeups(pid_t producer, pid_t consumer);

unsigned usage_threads(pid_t process);
unsigned usage_descriptors(pid_t process);

#endif
