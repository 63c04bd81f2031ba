#include "multi/events.h"

#include "protocol/lineage.h"

#define AFTER_JOINING (50 * GR_US)

static bool is_part_of_stream(const struct gr_input *input)
{
    return input->event <= GPURING_EVENT_CRASHED;
}

/* The others come first, since older frames may lie behind them. */
static int64_t rank(const struct gr_input *input)
{
    return is_part_of_stream(input) ? input->event_ns : 0;
}

static void note_time(struct gr_input *input, int64_t now)
{
    struct gr_stamp stamp;

    input->event_ns = now;
    if (input->status == GR_INPUT_HAS_FRAME) {
        input->event = GPURING_EVENT_FRAME;
        if (gr_input_stamp(input, 0, &stamp))
            input->event_ns = stamp.publish_ns;
    } else if (is_part_of_stream(input) && input->follows_frame) {
        input->event_ns = input->last_frame_ns;
    }
}

/* From the end, where a stream's next frame usually belongs. */
static void insert(struct gr_input_list *ready, struct gr_input *input, int64_t now)
{
    note_time(input, now);
    struct gr_input *before = rank(input) ? TAILQ_LAST(ready, gr_input_list) : NULL;
    while (before && rank(before) > rank(input))
        before = TAILQ_PREV(before, gr_input_list, link);
    if (before)
        TAILQ_INSERT_AFTER(ready, before, input, link);
    else
        TAILQ_INSERT_HEAD(ready, input, link);
}

/* An input that has a time for its next look stays in the list of those that changed. */
static int look_at_changed(struct gr_inputs *inputs, struct gr_input_list *ready, int64_t now,
                           int64_t *due)
{
    bool is_any_held = false;

    *due = GR_NEVER;
    for (struct gr_input *input = TAILQ_FIRST(&inputs->changed), *next; input; input = next) {
        int error = gr_input_look_and_check(input, now);
        if (error)
            return error;
        bool is_ready = input->status == GR_INPUT_HAS_FRAME || input->status == GR_INPUT_HAS_EVENT;
        int64_t next_look = gr_input_next_look(input, now);
        next = TAILQ_NEXT(input, link);
        if (next_look == GR_NEVER)
            TAILQ_REMOVE(&inputs->changed, input, link);
        if (is_ready)
            insert(ready, input, now);
        input->is_listed = is_ready || next_look != GR_NEVER;
        input->follows_frame &= input->status != GR_INPUT_EMPTY;
        is_any_held |= input->status == GR_INPUT_AT_HOLD_LIMIT;
        *due = gr_earlier(*due, next_look);
    }
    return is_any_held && TAILQ_EMPTY(ready) ? gr_inputs_check_holds(inputs) : 0;
}

/* Gives false if its frame has been overwritten since. */
static bool take(struct gr_input *input, struct gpuring_event *event)
{
    struct gr_consumer *consumer = input->consumer;
    struct gpuring_frame *frame = input->status == GR_INPUT_HAS_FRAME ? gr_input_take(input) : NULL;
    struct gr_message_copy reason;

    if (!frame && input->status != GR_INPUT_HAS_EVENT)
        return false;
    *event = (struct gpuring_event){
        .kind = input->event,
        .index = (uint32_t)(input - input->all->input),
        .max_holds = consumer ? consumer->member.max_holds : 0,
        .time_ns = frame ? frame->publish_time_ns : input->event_ns,
        .frame = frame,
        .name = gr_input_name(input),
        .ring = gr_input_ring(input),
    };
    if (consumer && input->event == GPURING_EVENT_JOINED) {
        struct gr_reader_place place = gr_reader_place(&consumer->reader);
        event->first = place.next;
        event->first_dropped = place.dropped;
        event->ended_at = gr_lineage_ended_at(consumer->reader.control, place.run);
    }
    if (!frame && (is_part_of_stream(input) || input->event == GPURING_EVENT_LEFT)) {
        struct gr_take untold = gr_follower_take_untold(&input->follower);
        event->skipped = untold.skipped;
        event->lost = untold.lost;
        event->dropped = untold.dropped;
    }
    if (input->event == GPURING_EVENT_FAILED) {
        event->error = input->error;
        gr_input_reason(input, &reason);
        gr_error_restore(&reason);
    }
    input->follows_frame |= frame != NULL;
    input->status = GR_INPUT_EMPTY;
    return true;
}

int gr_events_next(struct gr_inputs *inputs, struct gr_input_list *ready,
                   struct gpuring_event *event, int64_t now, int64_t *due)
{
    struct gr_input *first = TAILQ_FIRST(ready);
    bool is_joining = gr_finder_is_joining(inputs->finder);
    /* Not while the caller has yet to hear that a ring has gone. */
    int error = first && !is_part_of_stream(first) ? 0 : gr_inputs_reuse(inputs);

    gr_inputs_collect(inputs);
    if (!error)
        error = look_at_changed(inputs, ready, now, due);
    first = TAILQ_FIRST(ready);
    if (error || !first)
        return error ? error : -EAGAIN;
    /* An older frame may lie in a ring that is being joined, or that has signalled since now. */
    if (first->event == GPURING_EVENT_FRAME &&
        (is_joining || (first->event_ns > now && first->event_ns <= gr_now()))) {
        *due = is_joining ? now + AFTER_JOINING : now;
        return -EAGAIN;
    }
    TAILQ_REMOVE(ready, first, link);
    TAILQ_INSERT_TAIL(&inputs->changed, first, link);
    *due = now;
    return take(first, event) ? 0 : -EAGAIN;
}
