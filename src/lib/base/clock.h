/* Times and deadlines, in nanoseconds on CLOCK_MONOTONIC. */
#ifndef GR_CLOCK_H
#define GR_CLOCK_H

#include <stdint.h>
#include <time.h>

#define GR_US INT64_C(1000)
#define GR_MS INT64_C(1000000)
#define GR_SECOND INT64_C(1000000000)
#define GR_NEVER INT64_MAX

static inline int64_t gr_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * GR_SECOND + now.tv_nsec;
}

/* How far this process's clock is ahead of the machine's, in a time namespace. */
int64_t gr_clock_offset(void);

static inline int64_t gr_time_after(int64_t now, int64_t timeout_ns)
{
    return timeout_ns < 0 || timeout_ns >= GR_NEVER - now ? GR_NEVER : now + timeout_ns;
}

static inline int64_t gr_earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t gr_later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline struct timespec gr_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / GR_SECOND, .tv_nsec = ns % GR_SECOND};
}

/* A signal may cut it short. */
static inline void gr_nap(int64_t ns)
{
    struct timespec length = gr_timespec(gr_later(ns, 0));

    nanosleep(&length, NULL);
}

/* A deadline as a timeout for poll(), rounded up. */
static inline int gr_poll_timeout(int64_t deadline)
{
    if (deadline == GR_NEVER)
        return -1;
    return (int)gr_earlier(gr_later(deadline - gr_now() + GR_MS - 1, 0) / GR_MS, INT32_MAX);
}

#endif
