/* The library's kernels, compiled for the CPU and run over the grid that was asked for. */
#include "batch/geometry.c" /* NOLINT(bugprone-suspicious-include): as boxes.cu does */
#include "batch/kernel.h"
#include "batch/kernel_boxes.h"
#include "internal.h"

#include <stdlib.h>

const char *const converter_names[] = {GR_KERNEL_NAME, GR_LIGHT_KERNEL_NAME, GR_BOXES_KERNEL_NAME};

struct prepared {
    struct gr_launch launch;
    struct gr_boxes_launch boxes;
    unsigned threads[3];
    enum converter_kernel kernel;
};

const size_t converter_size = sizeof(struct prepared);

void *converter_prepare(enum converter_kernel kernel, const unsigned grid[3],
                        const unsigned block[3], const void *parameter)
{
    struct prepared *prepared = malloc(sizeof(*prepared));

    if (!prepared)
        abort();
    if (kernel == BOXES_KERNEL)
        prepared->boxes = *(const struct gr_boxes_launch *)parameter;
    else
        prepared->launch = *(const struct gr_launch *)parameter;
    prepared->kernel = kernel;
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

static void run_launch(struct gr_launch *launch, bool has_light, const unsigned threads[3])
{
    for (unsigned z = 0; z < threads[2]; z++)
        for (unsigned y = 0; y < threads[1]; y++)
            for (unsigned x = 0; x < threads[0]; x++)
                gr_run_thread(launch, has_light, x, y, z);
}

/* Each box becomes a launch of one item. */
static void run_boxes(struct prepared *prepared, void *(*reach)(uint64_t address))
{
    struct gr_boxes_launch *boxes = &prepared->boxes;
    const unsigned *threads = prepared->threads;
    bool mapped = translate(&boxes->output.address, reach);

    for (struct gr_boxed_frame *it = boxes->frames; it < boxes->frames + boxes->count; it++) {
        mapped = mapped && translate(&it->boxes.address, reach);
        for (int c = 0; c < 3; c++)
            mapped = mapped && translate(&it->item.channels[c].address, reach);
    }
    prepared->launch =
        (struct gr_launch){.output = boxes->output, .count = 1, .light = boxes->light};
    for (unsigned z = 0; mapped && z < threads[2]; z++) {
        gr_plan_box(boxes, z, prepared->launch.items);
        run_launch(&prepared->launch, boxes->light.curve, (unsigned[]){threads[0], threads[1], 1});
    }
}

void converter_run(void *argument, void *(*reach)(uint64_t address))
{
    struct prepared *prepared = argument;
    struct gr_launch *launch = &prepared->launch;

    if (prepared->kernel == BOXES_KERNEL) {
        run_boxes(prepared, reach);
        return;
    }
    bool mapped = translate(&launch->output.address, reach) && translate(&launch->fresh, reach);
    for (uint32_t i = 0; i < launch->count; i++)
        for (int c = 0; c < 3; c++)
            mapped = mapped && translate(&launch->items[i].channels[c].address, reach);
    if (mapped)
        run_launch(launch, prepared->kernel == LIGHT_KERNEL, prepared->threads);
}
