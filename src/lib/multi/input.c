#include "multi/input.h"

#include <stdio.h>
#include <string.h>

#include "discovery/service_thread.h"
#include "frame/slot_fields.h"
#include "member/hold.h"
#include "protocol/log.h"

/* Another thread's release wakes nobody. */
#define HOLD_LIMIT_PERIOD GR_MS

#define REST (50 * GR_MS)

#define STALE_INTERVALS 3
#define SOONEST_STALE (2 * GR_SECOND)
#define LATEST_STALE (60 * GR_SECOND)

struct gpuring *gr_input_ring(const struct gr_input *input)
{
    const struct gr_joined *joined = atomic_load(&input->follower.joined);

    return joined ? joined->ring : NULL;
}

static bool has_producer(const struct gr_input *input)
{
    const struct gpuring *ring = gr_input_ring(input);

    return ring && !gr_is_replaced(&ring->files.control) &&
           gr_membership_live(&ring->files.control, GR_PRODUCERS);
}

/* Only an armed input costs anyone a system call. */
static void set_armed(struct gr_input *input, bool armed)
{
    if (armed == input->is_armed)
        return;
    struct gr_member *member = &input->consumer->member;
    struct gr_wakeup wakeup =
        gr_wakeup_of(member->control, member->id, member->side, GR_ON_EVENTFD);
    atomic_store(&member->is_polled, armed); /* partner: gr_member_wake() */
    if (armed)
        gr_wakeup_arm(&wakeup);
    else
        gr_wakeup_disarm(&wakeup);
    input->is_armed = armed;
}

static void stop_listening(struct gr_input *input)
{
    set_armed(input, false);
    if (input->is_in_epoll)
        gr_set_wait_remove(&input->all->wait, input->consumer->member.control->wake_fd);
    input->is_in_epoll = false;
}

/* == All the inputs == */

void gr_inputs_mark(void *context, uint32_t index)
{
    struct gr_inputs *inputs = context;
    struct gr_input *input = &inputs->input[index];

    if (!input->is_listed)
        TAILQ_INSERT_TAIL(&inputs->changed, input, link);
    input->is_listed = true;
}

void gr_inputs_collect(struct gr_inputs *inputs)
{
    struct gr_report report;

    while (gr_finder_collect(inputs->finder, &report)) {
        struct gr_input *input = &inputs->input[report.index];
        if (report.is_new)
            *input = (struct gr_input){
                .all = inputs,
                .follower.joiner = report.joiner,
                .is_named = report.is_named,
                .is_absent = true,
                .last_frame_ns = GPURING_NO_TIME,
                .is_listed = input->is_listed,
                .link = input->link,
            };
        inputs->count += report.index == inputs->count;
        gr_inputs_mark(inputs, report.index);
    }
}

int gr_inputs_reuse(struct gr_inputs *inputs)
{
    int error = gr_finder_reuse_indexes(inputs->finder);

    gr_inputs_collect(inputs);
    return error;
}

int gr_inputs_check_holds(struct gr_inputs *inputs)
{
    bool is_any_held = false;

    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        if (input->state == GPURING_SET_RUNNING && input->status != GR_INPUT_AT_HOLD_LIMIT)
            return 0;
        is_any_held |= input->status == GR_INPUT_AT_HOLD_LIMIT;
    }
    if (!is_any_held)
        return 0;
    return gr_fail_quickly(ENOBUFS, "at the hold limit: give frames back, or raise max_holds");
}

void gr_inputs_close(struct gr_inputs *inputs)
{
    gr_finder_stop(inputs->finder);
    for (struct gr_input *input = inputs->input; input < gr_inputs_end(inputs); input++) {
        stop_listening(input);
        gr_follower_close(&input->follower);
    }
    gr_finder_free(inputs->finder);
}

/* == Looking == */

static void set_error(struct gr_input *input, int error)
{
    input->is_failure_told &= error == input->error;
    input->all->has_new_failure |= error != 0;
    input->error = error;
}

static void note_event(struct gr_input *input, enum gpuring_event_kind event, int error)
{
    bool has_ended = input->state == GPURING_SET_ENDED || input->state == GPURING_SET_CRASHED;

    input->status = input->all->gives_events ? GR_INPUT_HAS_EVENT : GR_INPUT_EMPTY;
    input->event = event;
    input->is_absent &= event == GPURING_EVENT_LEFT;
    set_error(input, error);
    if (event == GPURING_EVENT_CRASHED) {
        input->has_crashed = true;
        input->is_crash_told = false;
    }
    if (event == GPURING_EVENT_ENDED)
        input->state = GPURING_SET_ENDED;
    else if (event == GPURING_EVENT_CRASHED)
        input->state = GPURING_SET_CRASHED;
    else if (event == GPURING_EVENT_FAILED)
        input->state = error == -ETIMEDOUT ? GPURING_SET_WAITING : GPURING_SET_FAILED;
    else if (has_producer(input))
        input->state = GPURING_SET_RUNNING;
    else if (!has_ended)
        input->state = event == GPURING_EVENT_LEFT && !input->is_named ? GPURING_SET_ENDED
                                                                       : GPURING_SET_WAITING;
}

static void move(struct gr_input *input)
{
    stop_listening(input);
    gr_follower_move(&input->follower); /* which cannot fail: the member has no descriptor */
    struct gpuring *ring = gr_input_ring(input);
    input->consumer = gr_follower_consumer(&input->follower);
    input->all->has_cuda |= ring && gr_ring_has_cuda(ring);
    input->is_silent = input->follows_frame = false;
    input->empty_ns = 0;
    if (ring)
        note_event(input, GPURING_EVENT_JOINED, 0);
    else
        note_event(input, GPURING_EVENT_LEFT, 0);
}

/* Gives whether the joiner had any. */
static bool take_news(struct gr_input *input, bool is_done)
{
    int result = gr_follower_poll(&input->follower, is_done);

    if (result == 0)
        move(input);
    else if (result == -ENOENT)
        note_event(input, GPURING_EVENT_LEFT, 0);
    else if (result == -EOWNERDEAD)
        note_event(input, GPURING_EVENT_CRASHED, 0);
    else if (result != -EAGAIN)
        note_event(input, GPURING_EVENT_FAILED, result);
    return result != -EAGAIN;
}

static enum gr_outcome peek(struct gr_input *input)
{
    const struct gr_inputs *all = input->all;

    if (!input->consumer) {
        const struct gpuring *ring = gr_input_ring(input);
        return ring && !gr_is_replaced(&ring->files.control) ? GR_WAIT_WAKEUP : GR_STALE;
    }
    if (!all->is_lossless && !all->gives_events)
        gr_reader_prefer_newest(&input->consumer->reader, all->wants_newest);
    return gr_reader_peek(&input->consumer->reader, false);
}

static void note_frame(struct gr_input *input)
{
    struct gr_hold *hold;
    int result = gr_hold_find(&input->consumer->member, &hold);

    set_armed(input, false);
    input->state = GPURING_SET_RUNNING;
    input->is_silent = false;
    input->has_crashed &= !input->is_crash_told;
    if (input->rests_until && gr_now() < input->rests_until)
        input->status = GR_INPUT_RESTS;
    else if (result)
        input->status = result == GR_AFTER_GPU ? GR_INPUT_AWAITS_GPU : GR_INPUT_AT_HOLD_LIMIT;
    else
        input->status = GR_INPUT_HAS_FRAME;
}

void gr_input_look(struct gr_input *input)
{
    while (input->status != GR_INPUT_HAS_EVENT) {
        enum gr_outcome outcome = peek(input);
        if (outcome == GR_READY) {
            note_frame(input);
            return;
        }
        if (outcome == GR_ENDED || outcome == GR_CRASHED) {
            gr_reader_pass_ending(&input->consumer->reader, outcome);
            note_event(input, outcome == GR_ENDED ? GPURING_EVENT_ENDED : GPURING_EVENT_CRASHED, 0);
        } else if (outcome == GR_WAIT_GPU || !take_news(input, outcome == GR_STALE)) {
            input->status = outcome == GR_WAIT_GPU ? GR_INPUT_AWAITS_GPU : GR_INPUT_EMPTY;
            if (input->is_armed || !input->consumer)
                return;
            set_armed(input, true); /* and then look again, so that no wake-up is lost */
        }
    }
}

int gr_input_look_and_check(struct gr_input *input, int64_t now)
{
    int untold = input->all->error;

    if (untold) {
        input->all->error = 0;
        gr_error_restore(&input->all->message);
        return untold;
    }
    gr_input_look(input);
    if (!input->consumer)
        return 0;
    struct gr_member *member = &input->consumer->member;
    if (input->status == GR_INPUT_HAS_FRAME)
        gr_wait_end(&member->waiter.state, true, now);
    /* Adding it reports any earlier signal, since the descriptor is never read. */
    int error = input->is_in_epoll ? 0
                                   : gr_set_wait_add(&input->all->wait, member->control->wake_fd,
                                                     (uint32_t)(input - input->all->input));
    input->is_in_epoll = !error;
    return error ? error : gr_member_check(member);
}

int64_t gr_input_next_look(struct gr_input *input, int64_t now)
{
    const struct gr_inputs *all = input->all;
    bool shares_thread = all->gives_events || gr_set_wait_is_public(&all->wait);

    if (input->status == GR_INPUT_AT_HOLD_LIMIT)
        return now + HOLD_LIMIT_PERIOD;
    if (input->status == GR_INPUT_RESTS)
        return input->rests_until;
    if (!input->consumer || input->status == GR_INPUT_HAS_FRAME ||
        input->status == GR_INPUT_HAS_EVENT)
        return GR_NEVER;
    struct gr_member *member = &input->consumer->member;
    return gr_wait_step(&member->waiter.state, member->ring, input->status == GR_INPUT_AWAITS_GPU,
                        shares_thread ? GR_SHARED_THREAD : all->count, now);
}

bool gr_input_is_over(const struct gr_input *input)
{
    return input->state != GPURING_SET_WAITING && input->state != GPURING_SET_RUNNING &&
           input->status == GR_INPUT_EMPTY && !has_producer(input);
}

/* Gives 0 if the frame is gone. Should its slot be refilled meanwhile, the time is a later one. */
static int64_t publish_time(const struct gr_control *control, uint64_t sequence)
{
    int slot = gr_log_find(control, sequence);

    return slot < 0 ? 0 : gr_slot_fields_publish_time(control, slot);
}

bool gr_input_is_stale(const struct gr_input *input, int64_t now)
{
    if (!input->consumer)
        return true;
    const struct gr_control *control = input->consumer->member.control;
    uint64_t head = gr_log_head(control);
    int64_t last = gr_later(head ? publish_time(control, head - 1) : 0, input->last_frame_ns);

    if (last > now - SOONEST_STALE)
        return false;
    int64_t before = head > 1 ? publish_time(control, head - 2) : 0;
    return last <= now - LATEST_STALE || before <= 0 ||
           (now - last) / STALE_INTERVALS > last - before;
}

/* == Frames == */

static enum gr_frame_state read_stamp(const struct gr_reader *reader, uint32_t slot,
                                      uint64_t sequence, struct gr_stamp *stamp)
{
    const struct gr_control *control = reader->control;
    struct gr_progress progress;
    const struct gr_slot *shared = &control->slots[slot];
    enum gr_frame_state state =
        gr_frame_state(control, slot, sequence, reader->stages_done, &progress);

    if (state != GR_FRAME_FINISHED)
        return state;
    *stamp =
        (struct gr_stamp){sequence, gr_slot_fields_publish_time(control, slot),
                          shared->source_time_ns, shared->capture_time_ns, shared->capture_clock};
    /* Again, to catch a producer that came in between. */
    return gr_frame_state(control, slot, sequence, reader->stages_done, &progress);
}

bool gr_input_stamp(const struct gr_input *input, uint64_t from, struct gr_stamp *stamp)
{
    const struct gr_reader *reader = &input->consumer->reader;
    uint64_t next = gr_position(reader->control, gr_cursor_index(reader->control, reader->member));

    for (uint64_t sequence = from > next ? from : next;; sequence++) {
        int slot = gr_log_find(reader->control, sequence);
        if (slot == GR_UNPUBLISHED)
            return false;
        enum gr_frame_state state =
            slot == GR_FORGOTTEN ? GR_FRAME_OVERWRITTEN : read_stamp(reader, slot, sequence, stamp);
        if (state == GR_FRAME_FINISHED || state == GR_FRAME_ON_GPU || state == GR_FRAME_IN_STAGE)
            return state == GR_FRAME_FINISHED;
    }
}

/* As when its new memory cannot be mapped. The ring rests, or its frame would stay the oldest and
 * starve the others. Only a lossless batch cannot do without it. */
static void fail_to_take(struct gr_input *input, int error)
{
    if ((input->all->is_lossless && !input->all->gives_events) || error == -EIO) {
        input->all->error = error;
        gr_error_save(&input->all->message);
        return;
    }
    gr_loop_lock(&gr_service_thread);
    gr_error_save(&input->follower.joiner->message);
    gr_loop_unlock(&gr_service_thread);
    if (input->all->gives_events && error != input->error)
        note_event(input, GPURING_EVENT_FAILED, error);
    set_error(input, error);
    input->rests_until = gr_now() + REST;
}

struct gpuring_frame *gr_input_take(struct gr_input *input)
{
    struct gpuring_frame *frame = NULL;

    gr_history_set_wait(&input->consumer->member.history, input->all->waiting_since);
    int error = gr_follower_acquire(&input->follower, GPURING_NO_STREAM, 0, &frame);

    if (error == -ESTALE) /* for growth, which a set's caller sees in the frame's generation */
        error = gr_follower_acquire(&input->follower, GPURING_NO_STREAM, 0, &frame);
    if (!error) {
        input->last_frame_ns = frame->publish_time_ns;
        if (input->rests_until)
            set_error(input, 0);
        input->rests_until = 0;
    } else if (error == -EPIPE || error == -EOWNERDEAD) {
        note_event(input, error == -EPIPE ? GPURING_EVENT_ENDED : GPURING_EVENT_CRASHED, 0);
    } else if (error != -ETIMEDOUT && error != -ESTALE && error != -ENOBUFS) {
        fail_to_take(input, error);
    }
    return frame;
}

void gr_input_put_back(struct gr_input *input, struct gpuring_frame *frame)
{
    /* The next frame reports what this one would have. */
    struct gr_take take = {
        .skipped = frame->skipped, .lost = frame->lost, .dropped = frame->dropped};

    gr_reader_count_as_skipped(&input->consumer->reader, &take);
    gr_history_forget(&input->consumer->member.history, &((struct gr_hold *)frame)->span);
    gpuring_release(frame, GPURING_NO_STREAM);
}

void gr_input_skip(struct gr_input *input)
{
    struct gpuring_frame *frame = gr_input_take(input);

    if (frame)
        gr_input_put_back(input, frame);
    gr_input_look(input);
}

/* == Describing == */

void gr_input_reason(const struct gr_input *input, struct gr_message_copy *reason)
{
    gr_loop_lock(&gr_service_thread);
    *reason = input->follower.joiner->message;
    gr_loop_unlock(&gr_service_thread);
}

/* The best of its producers' sources, where one that has said nothing counts as running. */
static uint32_t source_state(const struct gr_input *input)
{
    const struct gr_control *control = &gr_input_ring(input)->files.control;
    uint32_t state = 0;

    for (uint64_t left = gr_membership_live(control, GR_PRODUCERS); left;) {
        state = atomic_load(&control->header->members[gr_pop_member(&left)].source.state);
        if (state != GPURING_SOURCE_CONNECTING && state != GPURING_SOURCE_RETRYING)
            break;
    }
    return state;
}

void gr_input_describe(struct gr_input *input, struct gpuring_set_info *info)
{
    struct gpuring_member_info counts;
    struct gr_message_copy reason = {""};
    struct gr_stamp newest;

    if (!input->all->gives_events && input->consumer && input->status != GR_INPUT_EMPTY &&
        (gr_input_stamp(input, gr_log_head(input->consumer->member.control) - 1, &newest) ||
         gr_input_stamp(input, 0, &newest)))
        input->last_frame_ns = newest.publish_ns;
    gr_follower_info(&input->follower, &counts);
    *info = (struct gpuring_set_info){
        .state = input->state,
        .last_frame_ns = input->last_frame_ns,
        .received = counts.received,
        .skipped = counts.skipped,
        .lost = counts.lost,
        .dropped = counts.source_dropped,
        .error = input->error,
    };
    if (has_producer(input)) {
        info->source_state = source_state(input);
        bool lacks_source = info->source_state && info->source_state != GPURING_SOURCE_RUNNING;
        info->state = lacks_source ? GPURING_SET_WAITING : GPURING_SET_RUNNING;
    }
    (void)snprintf(info->name, sizeof info->name, "%s", gr_input_name(input));
    if (input->error)
        gr_input_reason(input, &reason);
    memcpy(info->reason, reason.text, sizeof info->reason);
}
