/* The library's kernels, compiled for the CPU and run over the grid that was asked for. */
#include "batch/kernel.h"
#include "internal.h"

#include <stdlib.h>

const char *const converter_names[2] = {GR_KERNEL_NAME, GR_LIGHT_KERNEL_NAME};

struct prepared {
    struct gr_launch launch;
    unsigned threads[3];
    bool has_light;
};

void *converter_prepare(bool has_light, const unsigned grid[3], const unsigned block[3],
                        const void *parameter)
{
    struct prepared *prepared = malloc(sizeof(*prepared));

    if (!prepared)
        abort();
    prepared->launch = *(const struct gr_launch *)parameter;
    prepared->has_light = has_light;
    for (int i = 0; i < 3; i++)
        prepared->threads[i] = grid[i] * block[i];
    return prepared;
}

static bool translate(uint64_t *address, void *(*reach)(uint64_t address))
{
    if (!*address)
        return true;
    *address = (uintptr_t)reach(*address);
    return *address != 0;
}

void converter_run(void *prepared, void *(*reach)(uint64_t address))
{
    struct gr_launch *launch = &((struct prepared *)prepared)->launch;
    const unsigned *threads = ((struct prepared *)prepared)->threads;
    bool has_light = ((struct prepared *)prepared)->has_light;
    bool mapped = translate(&launch->output.address, reach) && translate(&launch->fresh, reach);

    for (uint32_t i = 0; i < launch->count; i++)
        for (int c = 0; c < 3; c++)
            mapped = mapped && translate(&launch->items[i].channels[c].address, reach);
    for (unsigned z = 0; mapped && z < threads[2]; z++)
        for (unsigned y = 0; y < threads[1]; y++)
            for (unsigned x = 0; x < threads[0]; x++)
                gr_run_thread(launch, has_light, x, y, z);
}
