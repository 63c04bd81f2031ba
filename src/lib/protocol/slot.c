#include "protocol/slot.h"

#include "base/test_steps.h"
#include "protocol/fence.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/offer.h"

bool gr_slot_pin(const struct gr_control *control, uint32_t slot, uint32_t member)
{
    gr_word *word = &control->slots[slot].holders;
    uint64_t holders = atomic_load(word);

    /* Partner: the claiming CAS in writer.c, which fails once GR_PROBING is cleared. */
    while (!(holders & GR_EMPTY))
        if (atomic_compare_exchange_weak(word, &holders, (holders | gr_bit(member)) & ~GR_PROBING))
            return true;
    return false;
}

void gr_slot_unpin(const struct gr_control *control, uint32_t slot, uint32_t member)
{
    /* Partner: the probing CAS in writer.c, which then sees our fence and follows our reads. */
    atomic_fetch_and(&control->slots[slot].holders, ~(gr_bit(member) | GR_PROBING));
}

uint64_t gr_slot_holders(const struct gr_control *control, uint64_t holders)
{
    uint64_t counted = 0;

    for (holders &= GR_MEMBER_MASK; holders;) {
        uint32_t member = gr_pop_member(&holders);
        if (gr_member_state(control, member) > GR_CLEANING)
            counted |= gr_bit(member);
    }
    return counted;
}

static enum gr_frame_state judge(const struct gr_control *control, uint32_t slot,
                                 uint32_t stages_done, struct gr_progress progress)
{
    if (progress.stages_done > stages_done)
        return GR_FRAME_TAKEN;
    if (progress.write_state == GR_DROPPED)
        return GR_FRAME_DROPPED;
    if (progress.write_state == GR_LOST)
        return GR_FRAME_LOST;
    if (progress.stages_done < stages_done || progress.write_state == GR_OPEN)
        return GR_FRAME_IN_STAGE;
    return gr_fence_is_signalled(control, slot, progress.writer, progress.fence) ? GR_FRAME_FINISHED
                                                                                 : GR_FRAME_ON_GPU;
}

enum gr_frame_state gr_frame_state(const struct gr_control *control, uint32_t slot,
                                   uint64_t sequence, uint32_t stages_done,
                                   struct gr_progress *progress)
{
    struct gr_slot *shared = &control->slots[slot];
    enum gr_frame_state state;
    uint64_t word;

    /* Partner: recovery.c marks a frame lost and then forces its fence. Looking again after the
     * fence tells a forced one from one that was signalled. */
    do {
        word = atomic_load(&shared->progress);
        *progress = gr_progress_unpack(word);
        state = judge(control, slot, stages_done, *progress);
    } while (atomic_load(&shared->progress) != word);

    /* Partner: a producer sets GR_EMPTY, stores sequence and progress, and clears GR_EMPTY. Had we
     * read a later frame's progress, one of these two would show it. */
    if (atomic_load(&shared->holders) & GR_EMPTY || atomic_load(&shared->sequence) != sequence)
        return GR_FRAME_OVERWRITTEN;
    return state;
}

uint64_t gr_newest(const struct gr_control *control, uint64_t floor, bool *on_gpu)
{
    uint64_t known = atomic_load(&control->header->newest);
    uint64_t head = gr_log_head(control);
    uint64_t tail = gr_log_tail(control, head);

    floor = floor > tail ? floor : tail;
    floor = floor > gr_entry_end(known) ? floor : gr_entry_end(known);
    /* A frame that the last stage has yet to take is not finished, however many there are. */
    if (control->shape.stages) {
        uint64_t taken = gr_position(control, GR_STAGE_CURSORS + control->shape.stages - 1);
        head = taken < head ? taken : head;
    }
    *on_gpu = false;
    for (uint64_t sequence = head; sequence-- > floor;) {
        struct gr_progress progress;
        int slot = gr_log_find(control, sequence);
        if (slot < 0)
            continue;
        enum gr_frame_state state =
            gr_frame_state(control, slot, sequence, control->shape.stages, &progress);
        if (state == GR_FRAME_FINISHED) {
            gr_raise(&control->header->newest, gr_entry(sequence, slot));
            break;
        }
        *on_gpu |= state == GR_FRAME_ON_GPU;
    }
    return atomic_load(&control->header->newest);
}

/* A producer that runs ahead of its GPU would otherwise take each frame back as it finished, and
 * starve the readers that it does not wait for. */
static enum gr_outcome spare_newest(const struct gr_control *control, uint32_t slot,
                                    uint64_t sequence, bool is_live)
{
    bool on_gpu;

    if (!((is_live && gr_membership_oldest_unread(control, false) <= sequence) ||
          gr_membership_has_nonblocking(control)) ||
        gr_entry_end(atomic_load(&control->header->newest)) > sequence + 1 ||
        gr_newest(control, sequence, &on_gpu) != gr_entry(sequence, slot))
        return GR_READY;
    return on_gpu ? GR_WAIT_GPU : GR_WAIT_WAKEUP;
}

enum gr_outcome gr_slot_reusable(const struct gr_control *control, uint32_t slot, uint64_t holders,
                                 bool is_live)
{
    uint64_t sequence = atomic_load(&control->slots[slot].sequence);
    bool has_frame = !(holders & GR_EMPTY);

    if (gr_slot_holders(control, holders | gr_offer_holders(control, slot)))
        return GR_WAIT_WAKEUP;
    /* The log has the last word: a producer that died while publishing leaves a number here. */
    if (has_frame && gr_log_find(control, sequence) == (int)slot &&
        sequence >= gr_membership_oldest_unread(control, is_live))
        return GR_WAIT_WAKEUP;
    if (gr_fence_pending_members(control, slot))
        return GR_WAIT_GPU;
    return has_frame ? spare_newest(control, slot, sequence, is_live) : GR_READY;
}
