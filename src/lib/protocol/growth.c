#include "protocol/growth.h"

#include <errno.h>

#include "base/error.h"
#include "base/test_steps.h"

struct gr_extent gr_extent_of(const struct gr_shape *shape, uint64_t slot_size)
{
    uint64_t stride = gr_round_up(slot_size, GR_SLOT_ALIGN);

    return (struct gr_extent){slot_size, stride, stride * shape->slots};
}

int gr_extent_check(const struct gr_shape *shape, struct gr_extent extent)
{
    if (extent.slot_size < 1 || extent.slot_size > shape->max_slot_size ||
        extent.size < gr_extent_of(shape, extent.slot_size).size)
        return gr_fail(EPROTO, "the control block is damaged: its sizes are out of range");
    return 0;
}

struct gr_extent gr_growth_extent(const struct gr_control *control, uint32_t generation)
{
    struct gr_extent extent =
        gr_extent_of(&control->shape, atomic_load(&control->header->extents[generation].slot_size));

    extent.size = atomic_load(&control->header->extents[generation].size);
    return extent;
}

void gr_growth_complete(const struct gr_control *control, uint32_t generation,
                        struct gr_extent extent)
{
    atomic_store(&control->header->extents[generation].slot_size, extent.slot_size);
    atomic_store(&control->header->extents[generation].size, extent.size);
    gr_raise(&control->header->generation, generation); /* partner: gr_growth_latest() */
}

uint32_t gr_growth_move_slot(const struct gr_control *control, uint32_t slot, uint32_t keep,
                             uint32_t *left)
{
    _Atomic uint32_t *generations = &control->slots[slot].generations;

    /* Partner: gr_growth_finished(). Either its scan sees our store, or we see the later
     * generation that it saw, and move again. */
    for (*left = 0;;) {
        uint32_t latest = gr_growth_latest(control), wanted = keep | UINT32_C(1) << latest;
        uint32_t used = atomic_load(generations);
        if (used == wanted)
            return latest;
        GR_STEP(GROW_SLOT_CHOSEN);
        atomic_store(generations, wanted);
        *left |= used & ~wanted;
    }
}

uint32_t gr_growth_finished(const struct gr_control *control)
{
    uint32_t finished = (UINT32_C(1) << gr_growth_latest(control)) - 1;

    for (uint32_t slot = 0; slot < control->shape.slots && finished; slot++)
        finished &= ~atomic_load(&control->slots[slot].generations);
    return finished;
}
