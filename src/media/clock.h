#ifndef MEDIA_CLOCK_H
#define MEDIA_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* A place in a recording, as a user gives it. */
struct moment {
    enum { MOMENT_NONE, MOMENT_OFFSET, MOMENT_TIME_OF_DAY } kind;
    int64_t ns; /* since the recording began, or since the Unix epoch */
};

static inline int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* From the Unix epoch. */
static inline int64_t time_of_day_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

#endif
