#include "member/hold.h"

#include "member/context_check.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "protocol/fence.h"
#include "protocol/recovery.h"

static void sort_out(struct gr_member *member, struct gr_hold *list)
{
    for (struct gr_hold *hold = list; hold; hold = list) {
        bool drains =
            gr_role_is_nonblocking(member->role) &&
            !gr_fence_is_signalled(member->control, hold->take.slot, member->id, hold->fence);
        struct gr_hold **to = drains ? &member->draining : &member->unused;
        list = hold->next;
        hold->next = *to;
        *to = hold;
    }
}

int gr_hold_find(struct gr_member *member, struct gr_hold **result)
{
    if (!member->unused) {
        struct gr_hold *draining = member->draining;
        member->draining = NULL;
        /* Partner: the CAS in gr_hold_end(), perhaps on another thread. */
        sort_out(member, atomic_exchange_explicit(&member->returned, NULL, memory_order_acquire));
        sort_out(member, draining);
    }
    *result = member->unused;
    if (*result)
        return 0;
    if (member->draining)
        return GR_AFTER_GPU;
    return gr_fail_quickly(ENOBUFS, "at the hold limit: give a frame back, or raise max_holds");
}

int gr_hold_peek(struct gr_member *member)
{
    struct gr_hold *hold;
    int result = gr_hold_find(member, &hold);

    return result == -ENOBUFS ? GR_AFTER_WAKEUP : result;
}

void gr_hold_place(struct gr_hold *hold, const struct gr_memory *memory)
{
    struct gpuring_frame *frame = &hold->frame;

    hold->memory = *memory;
    hold->generations = UINT32_C(1) << memory->generation;
    frame->generation = memory->generation;
    frame->offset = hold->take.slot * memory->extent.slot_stride;
    frame->data = gr_hold_data(hold);
    frame->capacity = memory->extent.slot_size;
}

struct gpuring_frame *gr_hold_begin(struct gr_hold *hold)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    struct gpuring_frame *frame = &hold->frame;
    uint32_t slot = hold->take.slot;

    frame->slot = slot;
    hold->is_passed_on = false;
    hold->selection = (struct gr_selection){0};
    gr_hold_place(hold, &member->memory);
    frame->metadata = control->metadata + slot * control->metadata_stride;
    frame->metadata_capacity = control->shape.metadata_size;
    hold->parts = 0;
    hold->is_driven = hold->is_found = false;
    /* Published by the store to held. */
    atomic_store_explicit(&hold->users, 1, memory_order_relaxed);
    atomic_store_explicit(&hold->has_other_streams, false, memory_order_relaxed);
    hold->placement = (struct gr_part_placement){0};
    hold->span.slot = slot;
    hold->span.on_gpu = hold->take.on_gpu_ns;
    gr_history_begin(&member->history, &hold->span, hold->take.sequence);
    member->unused = hold->next;
    /* Partner: gr_hold_of(). */
    atomic_store_explicit(&hold->held, true, memory_order_release);
    atomic_fetch_add(&member->references, 1);
    return frame;
}

int gr_hold_of(const struct gpuring_frame *frame, struct gr_hold **result)
{
    struct gr_hold *hold = (struct gr_hold *)frame;

    if (hold &&
        !atomic_load_explicit(&hold->held, memory_order_acquire)) /* partner: gr_hold_begin() */
        return gr_fail(EINVAL,
                       "this frame is not held: it was already given back, or is a batch's copy");
    int error = gr_member_check_handle(hold ? hold->member : NULL);
    if (error)
        return error;
    *result = hold;
    return 0;
}

int gpuring_frame_memory(const struct gpuring_frame *frame, struct gpuring_memory *memory)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    return error ? error : gr_memory_get(hold->member->ring, hold->memory.generation, memory);
}

int gpuring_keep_mapping(const struct gpuring_frame *frame)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (!error) /* partner: to_free() in memory.c */
        atomic_fetch_add(&hold->member->ring->kept_mappings[hold->memory.generation], 1);
    return error;
}

/* Gives 0 with the fence queued, or with hold->fence 0 if the stream was waited for. */
static int queue_fence(struct gr_hold *hold, gpuring_stream stream)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    /* A stage issued its first fence with the frame. */
    bool is_stage = member->role == GPURING_STAGE && !hold->is_passed_on;
    uint32_t slot = hold->take.slot;
    struct gr_gpu *gpu = &member->ring->gpu;
    bool after_all = stream == GPURING_ALL_STREAMS;
    int error = hold->is_driven && !after_all && stream != hold->driven_on
                    ? gr_stream_chain(gpu, hold->driven_on, stream)
                    : 0;

    if (error)
        return error;
    if (member->ring->flags & GPURING_SYNC_STREAMS)
        return gr_stream_sync(stream);
    error = after_all ? gr_stream_chain(gpu, stream, gpu->follower) : gr_stream_check(stream);
    /* Its second must not overtake the first, which readers would take for finished. */
    if (!error && hold->is_passed_on && !after_all &&
        !gr_fence_is_signalled(control, slot, member->id, hold->take.progress.fence))
        error = gr_stream_wait_fence(&member->ring->fences, stream, slot, member->id,
                                     hold->take.progress.fence);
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
    if (stream == GPURING_NO_STREAM && hold->is_driven)
        stream = hold->driven_on;
    if (stream == GPURING_NO_STREAM)
        return 0;
    int entered = gr_context_enter(&member->ring->gpu);
    error = entered < 0 ? entered : queue_fence(hold, stream);
    gr_context_leave(entered);
    return error && error != -EINVAL ? gr_context_check_after_error(member) : error;
}

void gr_hold_note_end(struct gr_hold *hold, int64_t now, bool is_cancelled)
{
    gr_history_end(&hold->member->history, &hold->span,
                   &(struct gr_span_end){&hold->frame, hold->fence, now, is_cancelled});
}

void gr_hold_end(struct gr_hold *hold)
{
    struct gr_member *member = hold->member;

    /* Partner: fail_all_in(). Either it sees the slot unpinned, or we see the flag. */
    if (atomic_load(&member->failed))
        gr_recovery_fail_context(member->control, member->id);
    /* Partner: gr_hold_find(). The hold may be used again once the CAS, which also publishes the
     * two relaxed accesses, has succeeded. */
    atomic_store_explicit(&hold->held, false, memory_order_relaxed);
    hold->next = atomic_load_explicit(&member->returned, memory_order_relaxed);
    for (struct gr_hold *first = hold->next;
         !atomic_compare_exchange_weak(&member->returned, &first, hold);)
        hold->next = first;
    gr_poll_fd_refresh(member->poll_fd);
    gr_member_unref(member);
}
