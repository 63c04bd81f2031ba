#include "runner/cpu.h"

#include "runner/shared_state.h"

#include <sched.h>
#include <time.h>

static cpu_set_t allowed;
static bool pinned;

unsigned cpu_count(void)
{
    return pinned || sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

uint64_t cpu_time_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

void cpu_pin(unsigned worker)
{
    /* Every other CPU comes first, since neighbours often share a core. */
    unsigned count = cpu_count(), half = (count + 1) / 2, turn = worker % count;
    unsigned rank = turn < half ? 2 * turn : 2 * (turn - half) + 1;
    cpu_set_t one;

    CPU_ZERO(&one);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--)
        if (CPU_ISSET(cpu, &allowed) && rank-- == 0)
            CPU_SET(cpu, &one);
    pinned = !on_device() && sched_setaffinity(0, sizeof(one), &one) == 0;
}

void cpu_unpin(void)
{
    if (pinned)
        sched_setaffinity(0, sizeof(allowed), &allowed);
    pinned = false;
}
