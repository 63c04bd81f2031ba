#include "protocol/search.h"

#include "protocol/log.h"
#include "protocol/slot.h"

/* Gives false if the frame is gone. */
static bool read_source_id(const struct gr_control *control, uint64_t sequence,
                           struct gpuring_frame_id *id)
{
    struct gr_progress progress;
    int slot = gr_log_find(control, sequence);

    if (slot < 0)
        return false;
    *id = control->slots[slot].source_id;
    /* Partner: try_claim(), which empties the slot before a producer stores another id. */
    atomic_thread_fence(memory_order_acquire);
    return gr_frame_state(control, slot, sequence, 0, &progress) != GR_FRAME_OVERWRITTEN;
}

/* From the newest, since a replay that loops brings the same frame again. */
static enum gr_search search_carried(const struct gr_control *control, uint64_t head,
                                     struct gpuring_frame_id wanted, uint64_t *sequence,
                                     uint64_t *age)
{
    uint64_t tail = gr_log_tail(control, head), lowest = UINT64_MAX, highest = 0;
    struct gpuring_frame_id id;

    for (*sequence = head; (*sequence)-- > tail;) {
        if (!read_source_id(control, *sequence, &id) || id.ring != wanted.ring)
            continue;
        *age = head - *sequence;
        if (id.sequence == wanted.sequence)
            return GR_SEARCH_NUMBERED;
        lowest = id.sequence < lowest ? id.sequence : lowest;
        highest = id.sequence > highest ? id.sequence : highest;
    }
    if (lowest > highest)
        return GR_SEARCH_ELSEWHERE;
    if (wanted.sequence > highest)
        return GR_SEARCH_YET_TO_COME;
    *age = highest - wanted.sequence + 1;
    return wanted.sequence < lowest ? GR_SEARCH_PASSED : GR_SEARCH_LEFT_OUT;
}

enum gr_search gr_search(const struct gr_control *control,
                         const struct gpuring_frame_origin *origin, uint64_t *sequence,
                         uint64_t *age)
{
    struct gpuring_frame_id source = origin->source_id.ring ? origin->source_id : origin->id;
    struct gpuring_frame_id own = origin->id.ring == control->shape.ring_id ? origin->id : source;
    uint64_t head = gr_log_head(control);

    if (own.ring != control->shape.ring_id)
        return search_carried(control, head, source, sequence, age);
    *sequence = own.sequence;
    *age = head - own.sequence;
    return own.sequence < head ? GR_SEARCH_NUMBERED : GR_SEARCH_ELSEWHERE;
}
