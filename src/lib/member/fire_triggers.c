#include "member/fire_triggers.h"

#include "base/test_steps.h"
#include "member/context_check.h"
#include "protocol/fence.h"
#include "protocol/offer.h"

/* One write at a time, as the frame's fence has just been queued. At a camera's rate, any other
 * call's code has left the CPU's caches. */
static int queue_write(const struct gr_hold *hold, gpuring_stream stream, uint32_t row,
                       uint32_t member, uint64_t value)
{
    struct gpuring *ring = hold->member->ring;
    int entered = gr_context_enter(&ring->gpu);
    int error =
        entered < 0 ? entered : gr_stream_signal_fence(&ring->fences, stream, row, member, value);

    gr_context_leave(entered);
    return error;
}

/* This fence also says that the frame is finished, so it must not come any sooner. */
static void signal_after_stream(const struct gr_hold *hold, gpuring_stream stream, uint64_t fence)
{
    const struct gr_member *member = hold->member;
    int entered = gr_context_enter(&member->ring->gpu);

    if (entered >= 0 && gr_stream_sync(stream) == 0)
        gr_fence_signal(member->control, hold->take.slot, member->id, fence);
    else
        gr_context_check_after_error(member);
    gr_context_leave(entered);
}

/* The frame is published whatever happens here, and its readers can fire their own triggers. */
void gr_fire_triggers(const struct gr_hold *hold, uint64_t sequence, gpuring_stream stream)
{
    const struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    uint32_t slot = hold->take.slot;
    uint64_t takers = gr_offer_takers(control, slot, sequence);
    /* A second fence follows these writes, and shows when they have landed, even after a crash. */
    uint64_t fence = takers && hold->fence ? gr_fence_issue(control, slot, member->id) : 0;

    stream = stream == GPURING_ALL_STREAMS ? member->ring->gpu.follower : stream;
    while (takers) {
        uint32_t reader = gr_pop_member(&takers);
        GR_STEP(OFFER_CHOSEN);
        uint64_t value = gr_offer_make(control, reader, sequence, slot, member->id);
        GR_STEP(OFFER_MADE);
        if (value && fence)
            queue_write(hold, stream, gr_trigger_row(control), reader, value);
        else if (value)
            gr_raise(gr_trigger(control, reader), value); /* partner: the reader's stream */
    }
    if (fence && queue_write(hold, stream, slot, member->id, fence))
        signal_after_stream(hold, stream, fence);
}
