#include "serve/join_rules.h"

/* What a preview leaves for newcomers: a reader's default holds, or two of the tool's readers. */
#define SPARE 2

/* The count by which gpuring_consumer_new() refuses lossy and latest readers. Trying to join would
 * not do: it would take the room to find out whether any is left. */
static uint32_t slots_promised(const struct ring_state *state)
{
    uint32_t slots = 1; /* for the newest frame */

    for (uint32_t i = 0; i < state->member_count; i++) {
        const struct gpuring_member_info *info = &state->members[i].info;

        if (info->role == GPURING_PRODUCER || info->role == GPURING_LOSSY ||
            info->role == GPURING_LATEST)
            slots += info->max_holds;
    }
    return slots;
}

/* One that has published nothing may be waiting for its readers, and would count ours. */
static bool has_new_producer(const struct ring_state *state)
{
    for (uint32_t i = 0; i < state->member_count; i++) {
        const struct gpuring_member_info *info = &state->members[i].info;

        if (info->role == GPURING_PRODUCER && !info->leaving && info->published == 0)
            return true;
    }
    return false;
}

struct text reason_not_to_join(const struct ring_state *state)
{
    uint32_t needed = slots_promised(state) + 1 + SPARE;

    if (!state->status.producers || state->status.replaced)
        return text_format("the ring has no producer");
    if (!state->newest || has_new_producer(state))
        return text_format("waiting for a producer's first frame");
    if (state->newest->desc.content != GPURING_IMAGE)
        return text_format("the frames are not images");
    if (needed > state->memory.slots)
        return text_format("a preview needs %u slots, and the ring has %u", needed,
                           state->memory.slots);
    if (state->member_count + 1 + SPARE > state->status.member_ids)
        return text_format("the ring has no room for another reader");
    return (struct text){""};
}
