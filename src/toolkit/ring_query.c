#include "toolkit/ring_query.h"

#include "toolkit/signals.h"

#include <stdlib.h>

int open_now(const char *name, uint32_t flags, struct gpuring **ring)
{
    struct gpuring_options options = {
        .struct_size = sizeof options, .flags = flags, .interrupt = STOP_FLAG};

    *ring = NULL;
    return gpuring_open(name, &options, 0, ring);
}

struct gpuring_memory memory_of(struct gpuring *ring)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    gpuring_describe_memory(ring, &memory);
    return memory;
}

struct gpuring_status status_of(struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status};

    gpuring_get_status(ring, &status);
    return status;
}

const char *memory_name(uint32_t kind)
{
    return kind == GPURING_MEMORY_HOST ? "host" : "device";
}

const char *ring_directory(void)
{
    const char *directory = getenv("GPURING_DIR");

    return directory && *directory ? directory : "/dev/shm";
}
