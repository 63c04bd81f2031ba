#include "protocol/stall.h"

#include "protocol/fence.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/offer.h"
#include "protocol/slot.h"

static const struct gr_stall no_stall = {.absent_stage = -1};

static struct gr_stall waiting_for(uint64_t members, bool on_gpu)
{
    return (struct gr_stall){
        .stalled = true, .members = members, .on_gpu = on_gpu, .absent_stage = -1};
}

static struct gr_stall waiting_for_stage(const struct gr_control *control, uint32_t stage)
{
    struct gr_stall stall =
        waiting_for(gr_membership_sharing(control, GR_STAGE_CURSORS + stage), false);

    if (!stall.members)
        stall.absent_stage = (int)stage;
    return stall;
}

struct gr_stall gr_stall_of_frame(const struct gr_control *control, uint64_t sequence,
                                  uint32_t stages_done)
{
    int slot = gr_log_find(control, sequence);
    struct gr_progress progress;

    if (slot == GR_UNPUBLISHED)
        return waiting_for(gr_membership_live(control, GR_PRODUCERS), false);
    if (slot < 0)
        return no_stall;
    enum gr_frame_state state = gr_frame_state(control, slot, sequence, stages_done, &progress);
    if (state != GR_FRAME_ON_GPU && state != GR_FRAME_IN_STAGE)
        return no_stall;
    if (progress.write_state == GR_OPEN)
        return waiting_for(gr_bit(progress.writer), false);
    if (!gr_fence_is_signalled(control, slot, progress.writer, progress.fence))
        return waiting_for(gr_bit(progress.writer), true);
    return waiting_for_stage(control, progress.stages_done);
}

/* A cursor is at the oldest unread frame, but may itself be waiting for a stage or a GPU. */
static struct gr_stall waiting_for_backlog(const struct gr_control *control, uint64_t oldest_unread)
{
    struct gr_stall stall = gr_stall_of_frame(control, oldest_unread, control->shape.stages);
    uint64_t behind = 0;

    if (stall.stalled)
        return stall;
    for (uint32_t stage = 0; stage < control->shape.stages; stage++)
        if (gr_position(control, GR_STAGE_CURSORS + stage) == oldest_unread)
            return waiting_for_stage(control, stage);
    for (uint64_t blocking = atomic_load(&control->header->blocking) & GR_MEMBER_MASK; blocking;) {
        uint32_t member = gr_pop_member(&blocking), cursor = gr_cursor_index(control, member);
        if (gr_member_counts(control, member) && gr_position(control, cursor) == oldest_unread &&
            (gr_member_state(control, member) != GR_DURABLE ||
             !gr_membership_sharing(control, cursor)))
            behind |= gr_bit(member);
    }
    return waiting_for(behind, false);
}

struct gr_stall gr_stall_of_producers(const struct gr_control *control)
{
    uint64_t holders = 0, pending_members = 0;
    bool is_live = gr_membership_is_live_source(control);

    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        uint64_t word = atomic_load(&control->slots[slot].holders);
        if (gr_slot_reusable(control, slot, word, is_live) == GR_READY)
            return no_stall;
        holders |= gr_slot_holders(control, word | gr_offer_holders(control, slot));
        pending_members |= gr_fence_pending_members(control, slot);
    }
    uint64_t oldest_unread = gr_membership_oldest_unread(control, is_live);
    if (oldest_unread < gr_log_head(control))
        return waiting_for_backlog(control, oldest_unread);

    /* There was room for every non-blocking reader's holds when it joined, so look at the others
     * first. */
    uint64_t others = ~atomic_load(&control->header->nonblocking);
    uint64_t readers = others & ~gr_membership_live(control, GR_PRODUCERS);
    if (holders & readers)
        return waiting_for(holders & readers, false);
    if (pending_members & others)
        return waiting_for(pending_members & others, true);
    return waiting_for(holders | pending_members, !holders);
}

bool gr_stall_is_own_holds(const struct gr_control *control, uint32_t reader)
{
    uint64_t suspects = gr_bit(reader), found = 0;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_role(control, member) == GPURING_WORKER)
            suspects |= gr_bit(member);
    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        uint64_t holders = gr_slot_holders(control, atomic_load(&control->slots[slot].holders));
        if (!(holders & suspects))
            return false;
        found |= holders;
    }
    return found & gr_bit(reader);
}
