#include "member/acquire.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/name.h"
#include "base/test_steps.h"
#include "frame/slot_fields.h"
#include "history/label.h"
#include "member/context_check.h"
#include "member/frame_parts.h"
#include "member/hold.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "member/share.h"
#include "member/stall_report.h"
#include "protocol/fence.h"
#include "protocol/group.h"
#include "protocol/log.h"
#include "ring/head_start.h"

#define KNOWN_FLAGS                                                                                \
    (GPURING_START_NEWEST | GPURING_EARLY | GPURING_DURABLE | GPURING_FOLLOW |                     \
     GPURING_START_OLDEST | GPURING_FIT_HOLDS | GPURING_TELL_LOSSES)
#define DEFAULT_HOLDS 2
/* The frame that a reader moved for may be overwritten meanwhile, but not this often. */
#define MOST_MOVES 1000

static struct gr_consumer *consumer_of(struct gr_member *member)
{
    return (struct gr_consumer *)member;
}

/* For GPURING_TELL_LOSSES, when there is no frame. A peek leaves the news for the next try. */
static int news_of(struct gr_consumer *consumer, enum gr_outcome outcome, bool is_peek)
{
    struct gr_reader *reader = &consumer->reader;
    const struct gr_control *control = reader->control;
    uint32_t stage = GR_STAGE_CURSORS + control->shape.stages - 1;

    if (reader->lost || reader->skipped) {
        if (!is_peek)
            reader->lost = reader->skipped = 0;
        return gr_fail_quickly(ENOMSG, "frames were lost or skipped");
    }
    if (!control->shape.stages)
        return gr_result_of(outcome);
    /* In this order: a member goes live before it counts its join, and ends its frames before it
     * leaves. Partner: gr_reader_start(). */
    uint32_t joins = atomic_load(&control->header->cursors[stage].position) & GR_LOW_MASK;
    if (joins == consumer->stage_joins_told || gr_membership_sharing(control, stage))
        return gr_result_of(outcome);
    uint64_t next = gr_position(control, gr_cursor_index(control, reader->member));
    if (next < gr_log_head(control) &&
        gr_stall_of_frame(control, next, reader->stages_done).absent_stage < 0)
        return gr_result_of(outcome);
    if (!is_peek)
        consumer->stage_joins_told = joins;
    return gr_fail_quickly(ENOLINK, "the last stage's members have all left or died");
}

static int result_of(struct gr_consumer *consumer, enum gr_outcome outcome, bool is_peek)
{
    if (consumer->tells_losses && (outcome == GR_WAIT_WAKEUP || outcome == GR_WAIT_GPU))
        return news_of(consumer, outcome, is_peek);
    if (outcome == GR_STALE && consumer->has_news && !consumer->has_news(consumer->joined))
        return GR_AFTER_WAKEUP;
    return gr_result_of(outcome);
}

static int peek(struct gr_member *member)
{
    struct gr_consumer *consumer = consumer_of(member);
    int result = gr_member_check(member);

    if (!result)
        result = gr_hold_peek(member);
    return result ? result
                  : result_of(consumer, gr_reader_peek(&consumer->reader, consumer->early), true);
}

static int take_found(struct gr_consumer *consumer, uint32_t slot, struct gr_hold **result)
{
    struct gr_hold *hold = gr_hold_share(&consumer->member, slot);

    if (!hold)
        return GR_AFTER_GPU; /* it is on its way back */
    gr_reader_take_again(&consumer->reader, &hold->take);
    *result = hold;
    return 0;
}

/* A frame is not taken until its memory is mapped, so a failure loses nothing. */
static int take_frame(struct gr_consumer *consumer, bool early, struct gr_hold **hold)
{
    struct gr_member *member = &consumer->member;
    struct gr_take *take = &(*hold)->take;

    for (int move = 0; move < MOST_MOVES; move++) {
        consumer->reader.generation = member->memory.generation;
        enum gr_outcome outcome = gr_reader_next(&consumer->reader, early, take);
        consumer->is_at_replacement = outcome == GR_STALE;
        if (outcome == GR_OWN_SLOT)
            return take_found(consumer, take->slot, hold);
        if (outcome == GR_READY)
            gr_hold_begin(*hold);
        if (outcome != GR_OTHER_MEMORY)
            return result_of(consumer, outcome, false);
        int error = gr_member_move(member, take->generation);
        if (error && error != -EAGAIN)
            return error;
    }
    return gr_fail(EPROTO, "the control block is damaged: a frame's memory is unknown");
}

int gr_try_acquire(struct gr_member *member, void *argument)
{
    struct gr_consumer *consumer = consumer_of(member);
    struct gr_acquiring *request = argument;
    int result = gr_member_check(member);

    if (!result)
        result = gr_hold_find(member, &request->hold);
    if (!result)
        result = take_frame(consumer, request->early, &request->hold);
    if (gr_must_wait(result))
        gr_history_note_wait(&member->history);
    return result;
}

int gr_consumer_check(const struct gpuring_consumer_options *options, uint32_t stages)
{
    uint32_t role = options->role;

    if (role > GPURING_STAGE)
        return gr_fail(EINVAL, "%u is not a consumer's role", role);
    if (options->flags & ~KNOWN_FLAGS || options->reserved)
        return gr_fail(EINVAL, "a flag or reserved field is set that this library does not know");
    if (options->flags & GPURING_EARLY && (role == GPURING_LATEST || role == GPURING_STAGE))
        return gr_fail(EINVAL, "latest readers and stages need finished frames: not GPURING_EARLY");
    if (options->flags & GPURING_EARLY && options->flags & GPURING_FOLLOW)
        return gr_fail(EINVAL, "an early frame cannot be verified once its ring is left behind: "
                               "not both GPURING_EARLY and GPURING_FOLLOW");
    if (options->flags & GPURING_TELL_LOSSES && options->flags & GPURING_FOLLOW)
        return gr_fail(EINVAL,
                       "GPURING_TELL_LOSSES is for a reader of one ring: not GPURING_FOLLOW");
    if (options->flags & GPURING_START_OLDEST &&
        (options->flags & GPURING_START_NEWEST || role > GPURING_LOSSY))
        return gr_fail(EINVAL, "GPURING_START_OLDEST is for lossless and lossy readers, without "
                               "GPURING_START_NEWEST");
    if (role == GPURING_STAGE && options->stage >= stages)
        return gr_fail(EINVAL, "there is no stage %u: the ring was created with %u, counted from 0",
                       options->stage, stages);
    if (role != GPURING_STAGE && options->stage)
        return gr_fail(EINVAL, "a stage number needs the role GPURING_STAGE");
    if (role != GPURING_WORKER && options->group)
        return gr_fail(EINVAL, "a group name needs the role GPURING_WORKER");
    if (role != GPURING_WORKER && options->flags & GPURING_DURABLE)
        return gr_fail(EINVAL, "only a group can be durable: that needs the role GPURING_WORKER");
    if (gr_label_check(options->label))
        return -EINVAL;
    if (options->producers > GPURING_MAX_MEMBERS)
        return gr_fail(EINVAL, "a reader can expect at most %d producers", GPURING_MAX_MEMBERS);
    return role == GPURING_WORKER
               ? gr_name_check("group name", options->group, GPURING_MAX_GROUP_NAME)
               : 0;
}

enum gr_start gr_consumer_start(const struct gpuring_consumer_options *options)
{
    if (options->flags & GPURING_START_OLDEST)
        return GR_START_OLDEST;
    return options->flags & GPURING_START_NEWEST ? GR_START_NEWEST : GR_START_NEXT;
}

static uint32_t choose_holds(const struct gr_control *control,
                             const struct gpuring_consumer_options *options)
{
    int64_t slots = control->shape.slots;
    int64_t holds = options->max_holds ? options->max_holds : gr_earlier(DEFAULT_HOLDS, slots);

    if (!(options->flags & GPURING_FIT_HOLDS))
        return (uint32_t)holds;
    if (options->role == GPURING_STAGE) /* which holds back even a live producer */
        return (uint32_t)gr_earlier(holds, slots);
    struct gr_room room = gr_room(control);
    if (gr_role_is_nonblocking(options->role))
        holds = gr_earlier(holds, gr_earlier(gr_later(slots / 3, DEFAULT_HOLDS), room.spare_holds));
    else /* so that several that are stopped still leave a live producer room */
        holds = gr_earlier(holds, room.for_blocking ? (slots - (int64_t)room.for_blocking) / 3
                                                    : slots / 2);
    return (uint32_t)gr_later(holds, 1);
}

int gr_consumer_join(struct gpuring *ring, const struct gpuring_consumer_options *options,
                     enum gr_start start, struct gr_consumer **result)
{
    const struct gr_control *control = &ring->files.control;
    struct gr_join_request request =
        gr_join_request(ring->listener.id, options->role, choose_holds(control, options));
    int error = gr_consumer_check(options, control->shape.stages);

    if (error)
        return error;
    request.stage = options->stage;
    request.group = options->group;
    gr_label_choose(request.label, options->label);
    request.follows = options->flags & GPURING_FOLLOW;
    struct gr_consumer *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    struct gr_member *member = &made->member;
    error = gr_member_join(member, ring, &request, options->spin_ns);
    if (error) {
        free(made);
        return error;
    }
    member->peek = peek;
    made->tells_losses = options->flags & GPURING_TELL_LOSSES;
    made->early = options->flags & GPURING_EARLY && ring->fences.host;
    /* Partner: the same exchange, for another member of the handle. */
    bool has_waited = atomic_exchange(&ring->has_waited, false);
    gr_reader_start(&made->reader, control, member->id,
                    has_waited && start == GR_START_NEXT ? GR_START_OLDEST : start,
                    (uint32_t)options->producers);
    if (has_waited)
        gr_head_start_end(ring);
    gr_context_check_add(member);
    if (options->flags & GPURING_DURABLE)
        error = (int)gr_earlier(gr_group_make_durable(control, request.owner, options->group), 0);
    if (error)
        gr_member_close(member);
    else
        *result = made;
    return error;
}

struct gpuring_stall gr_consumer_stall(const struct gr_consumer *consumer)
{
    const struct gr_member *member = &consumer->member;
    const struct gr_control *control = member->control;
    uint64_t next = gr_position(control, gr_cursor_index(control, member->id));
    struct gr_stall stall = gr_stall_of_frame(control, next, consumer->reader.stages_done);

    if (!stall.stalled && gr_fence_any_pending(control, member->id))
        return (struct gpuring_stall){
            .cause = GPURING_STALL_GPU_WORK,
            .members = gr_bit(member->id),
            .text =
                "waiting for this reader's own stream to finish with the frames that it released"};
    if (next >= gr_log_head(control) && gr_stall_is_own_holds(control, member->id))
        return (struct gpuring_stall){
            .cause = GPURING_STALL_OWN_HOLDS,
            .members = gr_bit(member->id),
            .text = "waiting for a frame: this reader holds every slot, alone or with workers"};
    return gr_stall_report(control, "a frame", stall);
}

static int timed_out(const struct gr_consumer *consumer, int64_t timeout_ns)
{
    return timeout_ns == 0 ? gr_fail_quickly(ETIMEDOUT, "no frame is ready")
                           : gr_fail(ETIMEDOUT, "timed out %s", gr_consumer_stall(consumer).text);
}

/* With a take, makes the stream wait for that frame. With none, only checks the stream. */
static int use_stream(struct gr_member *member, gpuring_stream stream, const struct gr_take *take)
{
    struct gpuring *ring = member->ring;
    int entered = gr_context_enter(&ring->gpu);
    int error = entered;

    if (entered >= 0)
        error = take ? gr_stream_wait_fence(&ring->fences, stream, take->slot,
                                            take->progress.writer, take->progress.fence)
                     : gr_stream_check(stream);
    gr_context_leave(entered);
    return error && error != -EINVAL ? gr_context_check_after_error(member) : error;
}

int gr_describe_hold(struct gr_hold *hold)
{
    const struct gr_control *control = hold->member->control;
    struct gpuring_frame *frame = &hold->frame;

    frame->skipped = hold->take.skipped;
    frame->lost = hold->take.lost;
    frame->dropped = hold->take.dropped;
    if (atomic_load(&hold->users) > 1) /* another has the rest already, and may be reading it */
        return 0;
    frame->sequence = hold->take.sequence;
    frame->id = (struct gpuring_frame_id){control->shape.ring_id, frame->sequence};
    int error = gr_slot_fields_read(frame, control, hold->take.slot, hold->memory.extent.slot_size);
    hold->parts = frame->parts;
    if (hold->member->role == GPURING_STAGE)
        frame->capacity = gr_hold_capacity(hold);
    return error;
}

static int count_as_skipped(struct gr_member *member, void *take)
{
    gr_reader_count_as_skipped(&consumer_of(member)->reader, take);
    return 0;
}

void gr_give_back_unseen(struct gr_hold *hold)
{
    gr_poll_fd_attempt(hold->member, count_as_skipped, &hold->take);
    gr_history_forget(&hold->member->history, &hold->span);
    gr_give_back(hold, GPURING_NO_STREAM, GR_DROPPED);
}

int gr_acquire(struct gr_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
               struct gpuring_frame **frame)
{
    struct gr_member *member = &consumer->member;
    int error = gr_ring_check_stream(member->ring, &stream);
    if (error)
        return error;
    struct gr_acquiring request = {.early = consumer->early && stream != GPURING_NO_STREAM};
    if (request.early && stream == GPURING_ALL_STREAMS)
        return gr_fail(EINVAL, "early acquire makes one stream wait: not GPURING_ALL_STREAMS");
    if (request.early)
        error = use_stream(member, stream, NULL);
    return error ? error
                 : gr_acquire_by(consumer, stream, timeout_ns, gr_try_acquire, &request, frame);
}

int gr_acquire_by(struct gr_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                  gr_attempt *attempt, struct gr_acquiring *request, struct gpuring_frame **frame)
{
    struct gr_member *member = &consumer->member;
    int error = gr_wait_as_caller(member, timeout_ns, attempt, request);

    if (error)
        return error == -ETIMEDOUT ? timed_out(consumer, timeout_ns) : error;
    struct gr_hold *hold = request->hold;
    if (member->role == GPURING_STAGE && gr_ring_has_cuda(member->ring))
        gr_context_check_expect_fence(); /* which it issued with the frame */
    error = gr_describe_hold(hold);
    gr_wait_note_frame(&member->waiter.state, hold->frame.publish_time_ns);
    if (!error && hold->take.on_gpu)
        error = use_stream(member, stream, &hold->take);
    if (error == -EINVAL)
        gr_give_back_unseen(hold);
    else if (error)
        gr_give_back(hold, GPURING_NO_STREAM, GR_DROPPED);
    else
        *frame = &hold->frame;
    return error;
}

void gr_give_back_ordered(struct gr_hold *hold, int64_t now)
{
    GR_STEP(RELEASE_ORDERED);
    gr_hold_note_end(hold, now, false);
    gr_reader_release(&consumer_of(hold->member)->reader, hold->take.slot);
    gr_hold_end(hold);
}

int gr_pass_on(struct gr_hold *hold, gpuring_stream stream, enum gr_write_state write_state)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    const struct gr_take *take = &hold->take;
    bool rewrites = write_state == GR_QUEUED;
    uint64_t used = 0;
    int error = rewrites ? gr_hold_finish(hold, stream, &used) : gr_hold_order(hold, stream);

    if (error == -EINVAL)
        return error;
    GR_STEP(RELEASE_ORDERED);
    gr_hold_note_end(hold, gr_now(), error || write_state != GR_QUEUED);
    if (rewrites && !error)
        gr_slot_fields_rewrite(control, take->slot, &hold->frame, used);
    if (!hold->fence)
        gr_fence_signal(control, take->slot, member->id, take->progress.fence);
    gr_reader_pass_on(&consumer_of(member)->reader, take, error ? GR_LOST : write_state);
    hold->is_passed_on = true;
    return error;
}

int gr_give_back(struct gr_hold *hold, gpuring_stream stream, enum gr_write_state write_state)
{
    struct gr_member *member = hold->member;
    const struct gr_control *control = member->control;
    bool was_passed_on = hold->is_passed_on;
    bool passes_on = member->role == GPURING_STAGE && !was_passed_on;
    int error = gr_hold_unshare(hold, &stream);

    if (error <= 0)
        return error;
    error = passes_on ? gr_pass_on(hold, stream, write_state) : gr_hold_order(hold, stream);
    if (error == -EINVAL) {
        gr_hold_keep(hold);
        return error;
    }
    if (!passes_on) {
        GR_STEP(RELEASE_ORDERED);
        gr_hold_note_end(hold, gr_now(), error || write_state != GR_QUEUED);
    }
    gr_reader_release(&consumer_of(member)->reader, hold->take.slot);
    /* Only now: gr_recovery_reclaim() counts the frames that are still held. */
    if ((error || write_state == GR_LOST) && gr_role_shares_cursor(member->role) && !was_passed_on)
        gr_group_count_lost(control, gr_cursor_index(control, member->id), 1);
    gr_hold_end(hold);
    return error;
}
