#include "loan.h"

#include "health.h"
#include "protocol/death.h"
#include "watcher.h"

int gr_loan_find(struct gr_member *member, bool only_look, struct gr_loan **result)
{
    bool draining = false;

    for (uint32_t i = 0, index = member->next_loan; i < member->max_holds; i++, index++) {
        index = index < member->max_holds ? index : 0;
        struct gr_loan *loan = &member->loans[index];
        /* Partner: gr_loan_end(), perhaps on another thread. */
        enum gr_loan_state state = atomic_load_explicit(&loan->state, memory_order_acquire);
        /* Freed now, since an attempt that fails may still overwrite the slot number. */
        if (state == GR_LOAN_DRAINING &&
            gr_ticket_paid(member->control, loan->take.slot, member->id, loan->ticket))
            atomic_store(&loan->state, state = GR_LOAN_FREE);
        if (state == GR_LOAN_FREE) {
            *result = loan;
            return GR_READY;
        }
        draining |= state == GR_LOAN_DRAINING;
    }
    if (draining)
        return GR_WAIT_GPU;
    if (only_look)
        return GR_WAIT_BELL;
    return gr_fail_quickly(ENOBUFS, "at the hold limit: give a frame back, or raise max_holds");
}

struct gpuring_frame *gr_loan_lend(struct gr_loan *loan)
{
    struct gr_member *member = loan->member;
    const struct gr_control *control = member->control;
    struct gpuring_frame *frame = &loan->frame;
    uint32_t slot = loan->take.slot;

    frame->slot = slot;
    frame->offset = slot * control->shape.slot_stride;
    frame->data = member->base ? member->base + frame->offset : NULL;
    frame->capacity = control->shape.slot_size;
    frame->metadata = control->metadata + slot * control->metadata_stride;
    frame->metadata_capacity = control->shape.metadata_size;
    member->next_loan = (uint32_t)(loan - member->loans) + 1;
    /* Partner: gr_loan_of(). */
    atomic_store_explicit(&loan->state, GR_LOAN_HELD, memory_order_release);
    atomic_fetch_add(&member->references, 1);
    return frame;
}

int gr_loan_of(const struct gpuring_frame *frame, struct gr_loan **result)
{
    struct gr_loan *loan = (struct gr_loan *)frame;
    int error = gr_member_check_handle(loan ? loan->member : NULL);

    if (error)
        return error;
    if (atomic_load_explicit(&loan->state, memory_order_acquire) != GR_LOAN_HELD)
        return gr_fail(EINVAL, "this frame was already given back");
    *result = loan;
    return 0;
}

/* Gives 0 with the ticket queued, or with loan->ticket 0 if the stream was waited for. */
static int queue_ticket(struct gr_loan *loan, gpuring_stream stream)
{
    struct gr_member *member = loan->member;
    const struct gr_control *control = member->control;
    bool is_stage = member->role == GPURING_STAGE; /* which took its ticket with the frame */
    uint32_t slot = loan->take.slot;
    const struct gr_gpu *gpu = &member->ring->gpu;
    bool after_all = stream == GPURING_ALL_STREAMS;

    if (member->ring->flags & GPURING_SYNC_STREAMS)
        return gr_order_sync(stream);
    int error =
        after_all ? gr_order_chain(gpu, stream, gpu->follower) : gr_order_check_stream(stream);
    if (error)
        return error;
    uint64_t ticket =
        is_stage ? loan->take.progress.ticket : gr_ticket_take(control, slot, member->id);
    error = gr_order_pay(&member->ring->order, after_all ? gpu->follower : stream, slot, member->id,
                         ticket);
    if (error) {
        if (!is_stage)
            gr_ticket_pay(control, slot, member->id, ticket);
        return error;
    }
    loan->ticket = ticket;
    gr_health_expect_ticket();
    return 0;
}

int gr_loan_order(struct gr_loan *loan, gpuring_stream stream)
{
    struct gr_member *member = loan->member;
    int error = gr_ring_check_stream(member->ring, &stream);

    loan->ticket = 0;
    if (error)
        return error;
    if (atomic_load(&member->failed))
        return gr_fail_quickly(EIO, GR_CONTEXT_FAILED);
    if (stream == GPURING_NO_STREAM)
        return 0;
    int entered = gr_gpu_enter(&member->ring->gpu);
    error = entered < 0 ? entered : queue_ticket(loan, stream);
    gr_gpu_leave(entered);
    return error && error != -EINVAL ? gr_health_sort_out(member) : error;
}

void gr_loan_end(struct gr_loan *loan)
{
    struct gr_member *member = loan->member;
    bool drains = loan->ticket && gr_role_samples(member->role);

    /* Partner: fail_all_in(). Either it sees the slot unpinned, or we see the flag. */
    if (atomic_load(&member->failed))
        gr_death_of_context(member->control, member->id);
    /* Partner: gr_loan_find(). The loan may be lent again from here on. */
    atomic_store_explicit(&loan->state, drains ? GR_LOAN_DRAINING : GR_LOAN_FREE,
                          memory_order_release);
    gr_watcher_refresh(member->watcher);
    gr_member_unref(member);
}
