#include "drive/ahead.h"

#include "base/cancel.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "protocol/offer.h"

/* The graph may have run on it, so a finished frame comes before any interrupt or ending. Gives
 * GR_AFTER_WAKEUP if the frame is lost. */
static int take_offer(struct gr_ahead *ahead, struct gr_consumer *consumer, uint32_t slot)
{
    struct gr_member *member = &consumer->member;
    int result = gr_hold_find(member, &ahead->acquiring.hold);

    if (result)
        return result;
    enum gr_outcome outcome =
        gr_reader_take_offer(&consumer->reader, slot, &ahead->acquiring.hold->take);
    if (outcome == GR_WAIT_GPU) {
        result = gr_member_check(member);
        return result ? result : GR_AFTER_GPU;
    }
    gr_standby_answer(member->control, member->id);
    if (outcome != GR_READY)
        return GR_AFTER_WAKEUP;
    gr_hold_begin(ahead->acquiring.hold);
    ahead->was_offered = true;
    return 0;
}

static int queue_run(struct gr_ahead *ahead, struct gr_member *member)
{
    int entered = gr_context_enter(&member->ring->gpu);
    int error =
        entered < 0 ? entered : gr_runs_queue_ahead(ahead->runs, ahead->graph, ahead->until);

    gr_context_leave(entered);
    ahead->is_queued = member->waiter.state.is_queued_ahead = !error;
    return error ? gr_context_check_after_error(member) : 0;
}

static int attempt(struct gr_member *member, void *request)
{
    struct gr_ahead *ahead = request;
    struct gr_consumer *consumer = (struct gr_consumer *)member;
    const struct gr_control *control = member->control;
    int offered = gr_standby_end(control, member->id);
    int result = offered < 0 ? GR_AFTER_WAKEUP : take_offer(ahead, consumer, (uint32_t)offered);

    if (result != GR_AFTER_WAKEUP)
        return result;
    /* Partner: gr_end_of_stream_start_run(), which follows the last run's ending. */
    uint64_t runs = atomic_load(&control->header->runs);
    result = gr_try_acquire(member, request);
    if (result != GR_AFTER_WAKEUP || member->memory.generation != ahead->generation)
        return result;
    uint64_t next = gr_position(control, gr_cursor_index(control, member->id));
    /* Partner: skip_to() in consumer.c, which then wakes the reader. */
    if (next < atomic_load(&consumer->reader.first_wanted))
        return GR_AFTER_WAKEUP;
    if (!gr_trigger_is_quiet(control, member->id))
        return GR_AFTER_GPU;
    result = ahead->is_queued ? 0 : queue_run(ahead, member);
    if (result)
        return result;
    gr_standby_begin(control, member->id, next, ahead->kind, runs);
    return GR_AFTER_WAKEUP;
}

int gr_acquire_ahead(struct gr_ahead *ahead, struct gr_consumer *consumer, int64_t timeout_ns,
                     struct gpuring_frame **frame)
{
    struct gr_member *member = &consumer->member;
    const struct gr_control *control = member->control;
    int cancel_state = gr_cancel_disable();
    int error =
        gr_acquire_by(consumer, GPURING_NO_STREAM, timeout_ns, attempt, &ahead->acquiring, frame);

    if (ahead->is_queued) {
        bool fits =
            !error && gr_offer_kind(control, (*frame)->slot, ahead->kind_has_size) == ahead->kind;
        member->waiter.state.is_queued_ahead = false;
        gr_standby_end(control, member->id);
        ahead->has_run = gr_runs_decide(ahead->runs, fits ? (*frame)->slot + 1 : GR_NO_FRAME);
        if (ahead->has_run && error)
            error =
                gr_acquire_by(consumer, GPURING_NO_STREAM, 0, attempt, &ahead->acquiring, frame);
        gr_standby_answer(control, member->id);
    }
    gr_cancel_restore(cancel_state);
    return error;
}
