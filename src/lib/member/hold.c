#include "member/hold.h"

#include "member/context_check.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "protocol/fence.h"
#include "protocol/recovery.h"

int gr_hold_find(struct gr_member *member, struct gr_hold **result)
{
    bool draining = false;

    for (uint32_t i = 0, index = member->next_hold; i < member->max_holds; i++, index++) {
        index = index < member->max_holds ? index : 0;
        struct gr_hold *hold = &member->holds[index];
        /* Partner: gr_hold_end(), perhaps on another thread. */
        enum gr_hold_state state = atomic_load_explicit(&hold->state, memory_order_acquire);
        /* Freed now, since an attempt that fails may still overwrite the slot number. */
        if (state == GR_HOLD_DRAINING &&
            gr_fence_is_signalled(member->control, hold->take.slot, member->id, hold->fence))
            atomic_store(&hold->state, state = GR_HOLD_FREE);
        if (state == GR_HOLD_FREE) {
            *result = hold;
            return 0;
        }
        draining |= state == GR_HOLD_DRAINING;
    }
    if (draining)
        return GR_AFTER_GPU;
    return gr_fail_quickly(ENOBUFS, "at the hold limit: give a frame back, or raise max_holds");
}

int gr_hold_peek(struct gr_member *member)
{
    struct gr_hold *hold;
    int result = gr_hold_find(member, &hold);

    return result == -ENOBUFS ? GR_AFTER_WAKEUP : result;
}

struct gpuring_frame *gr_hold_begin(struct gr_hold *hold)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    struct gpuring_frame *frame = &hold->frame;
    uint32_t slot = hold->take.slot;

    frame->slot = slot;
    frame->offset = slot * control->shape.slot_stride;
    frame->data = member->base ? member->base + frame->offset : NULL;
    frame->capacity = control->shape.slot_size;
    frame->metadata = control->metadata + slot * control->metadata_stride;
    frame->metadata_capacity = control->shape.metadata_size;
    member->next_hold = (uint32_t)(hold - member->holds) + 1;
    /* Partner: gr_hold_of(). */
    atomic_store_explicit(&hold->state, GR_HOLD_HELD, memory_order_release);
    atomic_fetch_add(&member->references, 1);
    return frame;
}

int gr_hold_of(const struct gpuring_frame *frame, struct gr_hold **result)
{
    struct gr_hold *hold = (struct gr_hold *)frame;
    int error = gr_member_check_handle(hold ? hold->member : NULL);

    if (error)
        return error;
    if (atomic_load_explicit(&hold->state, memory_order_acquire) != GR_HOLD_HELD)
        return gr_fail(EINVAL, "this frame was already given back");
    *result = hold;
    return 0;
}

/* Gives 0 with the fence queued, or with hold->fence 0 if the stream was waited for. */
static int queue_fence(struct gr_hold *hold, gpuring_stream stream)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    bool is_stage = member->role == GPURING_STAGE; /* which issued its fence with the frame */
    uint32_t slot = hold->take.slot;
    const struct gr_gpu *gpu = &member->ring->gpu;
    bool after_all = stream == GPURING_ALL_STREAMS;

    if (member->ring->flags & GPURING_SYNC_STREAMS)
        return gr_stream_sync(stream);
    int error = after_all ? gr_stream_chain(gpu, stream, gpu->follower) : gr_stream_check(stream);
    if (error)
        return error;
    uint64_t fence =
        is_stage ? hold->take.progress.fence : gr_fence_issue(control, slot, member->id);
    error = gr_stream_signal_fence(&member->ring->fences, after_all ? gpu->follower : stream, slot,
                                   member->id, fence);
    if (error) {
        if (!is_stage)
            gr_fence_signal(control, slot, member->id, fence);
        return error;
    }
    hold->fence = fence;
    gr_context_check_expect_fence();
    return 0;
}

int gr_hold_order(struct gr_hold *hold, gpuring_stream stream)
{
    struct gr_member *member = hold->member;
    int error = gr_ring_check_stream(member->ring, &stream);

    hold->fence = 0;
    if (error)
        return error;
    if (atomic_load(&member->failed))
        return gr_fail_quickly(EIO, GR_CONTEXT_FAILED);
    if (stream == GPURING_NO_STREAM)
        return 0;
    int entered = gr_context_enter(&member->ring->gpu);
    error = entered < 0 ? entered : queue_fence(hold, stream);
    gr_context_leave(entered);
    return error && error != -EINVAL ? gr_context_check_after_error(member) : error;
}

void gr_hold_end(struct gr_hold *hold)
{
    struct gr_member *member = hold->member;
    bool drains = hold->fence && gr_role_is_nonblocking(member->role);

    /* Partner: fail_all_in(). Either it sees the slot unpinned, or we see the flag. */
    if (atomic_load(&member->failed))
        gr_recovery_fail_context(member->control, member->id);
    /* Partner: gr_hold_find(). The hold may be used again from here on. */
    atomic_store_explicit(&hold->state, drains ? GR_HOLD_DRAINING : GR_HOLD_FREE,
                          memory_order_release);
    gr_poll_fd_refresh(member->poll_fd);
    gr_member_unref(member);
}
