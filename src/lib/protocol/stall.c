#include "protocol/stall.h"

#include "protocol/log.h"
#include "protocol/roster.h"
#include "protocol/slot.h"

static const struct gr_stall no_stall = {.absent_stage = -1};

static struct gr_stall blame(uint64_t members, bool on_gpu)
{
    return (struct gr_stall){
        .stalled = true, .members = members, .on_gpu = on_gpu, .absent_stage = -1};
}

static struct gr_stall blame_stage(const struct gr_control *control, uint32_t stage)
{
    struct gr_stall stall = blame(gr_roster_sharing(control, GR_STAGE_CURSORS + stage), false);

    if (!stall.members)
        stall.absent_stage = (int)stage;
    return stall;
}

struct gr_stall gr_stall_of_frame(const struct gr_control *control, uint64_t sequence,
                                  uint32_t passes)
{
    int slot = gr_log_find(control, sequence);
    struct gr_progress progress;

    if (slot == GR_UNPUBLISHED)
        return blame(gr_roster_live(control, GR_PRODUCERS), false);
    if (slot < 0)
        return no_stall;
    enum gr_frame_state state = gr_frame_state(control, slot, sequence, passes, &progress);
    if (state != GR_FRAME_ON_GPU && state != GR_FRAME_IN_STAGE)
        return no_stall;
    if (progress.verdict == GR_OPEN)
        return blame(gr_bit(progress.writer), false);
    if (!gr_ticket_paid(control, slot, progress.writer, progress.ticket))
        return blame(gr_bit(progress.writer), true);
    return blame_stage(control, progress.passes);
}

/* A cursor is at the oldest unread frame, but may itself be waiting for a stage or a GPU. */
static struct gr_stall blame_backlog(const struct gr_control *control, uint64_t gate)
{
    struct gr_stall stall = gr_stall_of_frame(control, gate, control->shape.stages);
    uint64_t behind = 0;

    if (stall.stalled)
        return stall;
    for (uint32_t stage = 0; stage < control->shape.stages; stage++)
        if (gr_position(control, GR_STAGE_CURSORS + stage) == gate)
            return blame_stage(control, stage);
    for (uint64_t live = gr_roster_live(control, GR_CONSUMERS); live;) {
        uint32_t member = gr_pop_member(&live);
        if (!gr_role_samples(gr_role(control, member)) &&
            gr_position(control, gr_cursor_index(control, member)) == gate)
            behind |= gr_bit(member);
    }
    return blame(behind, false);
}

struct gr_stall gr_stall_of_producers(const struct gr_control *control)
{
    uint64_t holders = 0, debtors = 0;

    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        uint64_t word = atomic_load(&control->slots[slot].holders);
        if (gr_slot_reusable(control, slot, word) == GR_READY)
            return no_stall;
        holders |= gr_slot_holders(control, word);
        debtors |= gr_slot_debtors(control, slot);
    }
    uint64_t gate = gr_roster_gate(control);
    if (gate < gr_log_head(control))
        return blame_backlog(control, gate);

    /* There was room for every sampler's holds when it joined, so look at the others first. */
    uint64_t others = ~atomic_load(&control->header->sampling);
    uint64_t readers = others & ~gr_roster_live(control, GR_PRODUCERS);
    if (holders & readers)
        return blame(holders & readers, false);
    if (debtors & others)
        return blame(debtors & others, true);
    return blame(holders | debtors, !holders);
}
