/* The first kernel of a drive's graph, on the CPU. Its choice of a frame is the GPU's own code. */
#include "drive/delivery.h"
#include "internal.h"

#include <string.h>

const char delivery_name[] = GR_DELIVERY_KERNEL;
const size_t delivery_size = sizeof(struct gr_delivery);

static void copy(const struct gr_stretch *stretch, const char *frame, char *buffer)
{
    for (uint64_t row = 0; frame && buffer && row < stretch->rows; row++)
        memcpy(buffer + (stretch->to + row * stretch->to_pitch) * stretch->unit,
               frame + (stretch->from + row * stretch->from_pitch) * stretch->unit,
               stretch->length * stretch->unit);
}

static uint32_t pick_of(const uint64_t *order, const uint64_t *trigger)
{
    uint64_t fired = trigger ? __atomic_load_n(trigger, __ATOMIC_SEQ_CST) : 0;

    return gr_delivery_pick(__atomic_load_n(order, __ATOMIC_SEQ_CST), fired);
}

bool delivery_run(const void *parameter, void *(*reach)(uint64_t address))
{
    const struct gr_delivery *delivery = parameter;
    struct gr_orders *orders = reach(delivery->orders);
    struct gr_delivery_state *state = reach(delivery->state);

    if (!orders || !state)
        return true;
    uint32_t pick = pick_of(&orders->order[state->arrivals % GR_ORDERS],
                            delivery->trigger ? reach(delivery->trigger) : NULL);
    if (pick == GR_UNDECIDED)
        return false;
    __atomic_store_n(&orders->report, GR_TRIGGER(++state->arrivals, pick), __ATOMIC_SEQ_CST);
    if (delivery->has_condition)
        *graph_condition(delivery->condition) = pick != GR_NO_FRAME;
    if (pick == GR_NO_FRAME)
        return true;
    uint64_t frame = delivery->slots + (pick - 1) * delivery->slot_stride;
    uint64_t *cell = delivery->cell ? reach(delivery->cell) : NULL;
    if (cell)
        *cell = frame;
    for (uint32_t i = 0; i < delivery->stretch_count; i++)
        copy(&delivery->stretches[i], reach(frame), reach(delivery->buffer));
    return true;
}
