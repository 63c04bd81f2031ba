#include "protocol/fence.h"

#include "base/test_steps.h"

uint64_t gr_fence_issue(const struct gr_control *control, uint32_t slot, uint32_t member)
{
    /* Fence values rise across an entry's occupants, so a late CAS on one can never hit a newer
     * one. */
    uint64_t fence = atomic_fetch_add(&control->issued[slot].member[member], 1) + 1;

    atomic_fetch_or(&control->slots[slot].pending_members, gr_bit(member));
    GR_STEP(FENCE_ISSUED);
    return fence;
}

void gr_fence_signal(const struct gr_control *control, uint32_t slot, uint32_t member,
                     uint64_t fence)
{
    gr_raise(&control->signalled[slot].member[member], fence);
}

bool gr_fence_is_signalled(const struct gr_control *control, uint32_t slot, uint32_t member,
                           uint64_t fence)
{
    /* Partners: gr_fence_signal(), and the stream's write, which fences the work before it. */
    return fence == 0 || atomic_load(&control->signalled[slot].member[member]) >= fence;
}

static bool is_pending(const struct gr_control *control, uint32_t slot, uint32_t member)
{
    return !gr_fence_is_signalled(control, slot, member,
                                  atomic_load(&control->issued[slot].member[member]));
}

uint64_t gr_fence_pending_members(const struct gr_control *control, uint32_t slot)
{
    uint64_t pending = 0;

    for (uint64_t pending_members =
             atomic_load(&control->slots[slot].pending_members) & GR_MEMBER_MASK;
         pending_members;) {
        uint32_t member = gr_pop_member(&pending_members);
        if (is_pending(control, slot, member))
            pending |= gr_bit(member);
    }
    return pending;
}

bool gr_fence_any_pending(const struct gr_control *control, uint32_t member)
{
    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        if (is_pending(control, slot, member))
            return true;
    return false;
}
