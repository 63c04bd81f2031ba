#include "follow/descriptor_room.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/error.h"
#include "base/fork_safe.h"

#define PROGRAMS_SHARE 16 /* of the limit */
#define MOST_FOR_PROGRAM 64
#define FOR_A_JOIN 10 /* at its peak */
#define POLLED_AT_ONCE 64

static atomic_int joins;

static void forget_parents_joins(void)
{
    atomic_store(&joins, 0);
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_parents_joins);
}

/* The lowest free number is always given out, so the highest ones show what is left. */
static bool has_free(int limit, int wanted)
{
    struct pollfd polls[POLLED_AT_ONCE];

    for (int fd = limit; fd > 0 && wanted > 0;) {
        int count = 0;
        while (fd > 0 && count < POLLED_AT_ONCE)
            polls[count++] = (struct pollfd){.fd = --fd};
        poll(polls, count, 0);
        while (count > 0)
            wanted -= polls[--count].revents == POLLNVAL;
    }
    return wanted <= 0;
}

static int soft_limit(void)
{
    struct rlimit limits = {.rlim_cur = INT_MAX};

    getrlimit(RLIMIT_NOFILE, &limits);
    return limits.rlim_cur < INT_MAX ? (int)limits.rlim_cur : INT_MAX;
}

int gr_descriptor_room_begin(const int *interrupt)
{
    struct gr_deadline deadline = {.at_ns = GR_NEVER, .interrupt = interrupt};

    for (;; gr_nap(5 * GR_MS)) {
        int limit = soft_limit();
        int for_program = (int)gr_earlier(limit / PROGRAMS_SHARE, MOST_FOR_PROGRAM);
        int others = atomic_load(&joins); /* partner: the exchange below, and the end of a join */
        bool has_room = has_free(limit, for_program + (others + 1) * FOR_A_JOIN);
        if (has_room && atomic_compare_exchange_strong(&joins, &others, others + 1))
            return 0;
        if (!has_room && !gr_fd_raise_limit(limit) && !others)
            return gr_fail(
                EMFILE,
                "the program needs the rest of its %d descriptors: raise RLIMIT_NOFILE (ulimit -n)",
                limit);
        int error = gr_deadline_check(&deadline);
        if (error)
            return error;
    }
}

void gr_descriptor_room_end(void)
{
    atomic_fetch_sub(&joins, 1);
}
