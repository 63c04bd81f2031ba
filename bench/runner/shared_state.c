#include "runner/shared_state.h"

#include "kit/kit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct shared_state *shared;

int shared_state_open(void)
{
    char *mapping = mmap(NULL, sizeof(*shared) + PAGE_ALIGN, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapping == MAP_FAILED)
        return -errno;
    shared = (struct shared_state *)(mapping + (-(uintptr_t)mapping & (PAGE_ALIGN - 1)));
    return 0;
}

void trial_prepare(const struct method *method, const struct workload *load)
{
    struct trial *trial = &shared->trial;

    memset(trial, 0, sizeof(*trial));
    trial->method = method;
    trial->load = *load;
    snprintf(trial->ring_name, sizeof(trial->ring_name), "gpuring-bench-%d-%" PRIx64, (int)getpid(),
             kit_now_ns());
    for (unsigned i = 0; i < MAX_CONSUMERS; i++) {
        sem_init(&trial->filled[i], 1, 0);
        sem_init(&trial->emptied[i], 1, 0);
    }
    madvise(shared->staging, sizeof(shared->staging), MADV_REMOVE);
}

bool on_device(void)
{
    return shared->memory == GPURING_MEMORY_DEVICE;
}

void sleep_until(uint64_t time_ns)
{
    struct timespec until = {.tv_sec = time_ns / SECOND, .tv_nsec = time_ns % SECOND};

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void sleep_ns(uint64_t duration_ns)
{
    sleep_until(kit_now_ns() + duration_ns);
}
