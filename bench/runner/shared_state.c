#include "runner/shared_state.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct shared_state *shared;

void *map_shared(size_t size)
{
    char *mapping = mmap(NULL, size + PAGE_ALIGN, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapping == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map shared memory");
    return mapping + (-(uintptr_t)mapping & (PAGE_ALIGN - 1));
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
