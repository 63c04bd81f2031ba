/* Counters that wake a poll. These never block, and are no cancellation points. */
#ifndef GR_EVENTFD_H
#define GR_EVENTFD_H

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sets *fd, or gives an error with a message. */
int gr_eventfd_open(int *fd);

/* Safe in a signal handler. */
static inline void gr_eventfd_signal(int fd)
{
    uint64_t one = 1;

    syscall(SYS_write, fd, &one, sizeof one);
}

static inline void gr_eventfd_clear(int fd)
{
    uint64_t count;

    syscall(SYS_read, fd, &count, sizeof count);
}

#endif
