#include "carry/new_ids.h"

void new_ids_add(struct new_ids *ids, struct gpuring *ring, uint32_t slot,
                 struct gpuring_frame_id recorded)
{
    struct gpuring_slot_info info = {.struct_size = sizeof info};

    if (gpuring_get_slot(ring, slot, &info) || info.state <= GPURING_SLOT_WRITING)
        return;
    /* With a higher number, another producer has joined, and the slot's frame may be its own. */
    if (info.sequence == ids->next.sequence)
        ids->kept[recorded.sequence % NEW_IDS_KEPT] =
            (struct new_id){recorded, ids->next, info.publish_time_ns};
    ids->next.sequence = info.sequence + 1;
}

const struct new_id *new_ids_find(const struct new_ids *ids, struct gpuring_frame_id recorded)
{
    const struct new_id *found = &ids->kept[recorded.sequence % NEW_IDS_KEPT];

    return recorded.ring && found->recorded.ring == recorded.ring &&
                   found->recorded.sequence == recorded.sequence
               ? found
               : NULL;
}
