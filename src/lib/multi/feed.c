#include "multi/feed.h"

#include <stdio.h>

#include "base/clock.h"
#include "frame/slot_fields.h"
#include "member/context_check.h"
#include "member/hold.h"
#include "protocol/log.h"

/* Another thread's release wakes nobody. */
#define HOLD_LIMIT_PERIOD GR_MS

static uint32_t index_of(const struct gr_feed *feed)
{
    return (uint32_t)(feed - feed->all->feed);
}

static bool has_producer(const struct gr_feed *feed)
{
    return feed->current && gr_membership_live(feed->current->member.control, GR_PRODUCERS);
}

static void linger(struct gr_feed *feed)
{
    feed->leave_at = gr_time_after(gr_now(), gr_finder_options(feed->all->finder)->linger_ns);
}

/* Only an armed feed costs anyone a system call. */
static void set_armed(struct gr_feed *feed, bool armed)
{
    if (armed == feed->is_armed)
        return;
    atomic_store(&feed->current->member.is_polled, armed); /* partner: gr_member_wake() */
    if (armed)
        gr_wakeup_arm(&feed->wakeup);
    else
        gr_wakeup_disarm(&feed->wakeup);
    feed->is_armed = armed;
}

/* Starts to listen to the ring that the consumer is now in. */
static int hook(struct gr_feed *feed)
{
    struct gr_consumer *current = gr_consumer_current(feed->consumer);
    const struct gr_member *member = &current->member;
    int error = gr_set_wait_add(&feed->all->wait, member->control->wake_fd);

    if (error)
        return error;
    feed->current = current;
    feed->wakeup = gr_wakeup_of(member->control, member->id, member->side, GR_ON_EVENTFD);
    feed->leave_at = GR_NEVER;
    feed->is_silent = false;
    feed->error = 0;
    if (has_producer(feed)) {
        feed->state = GPURING_SET_RUNNING;
        return 0;
    }
    if (feed->state != GPURING_SET_ENDED && feed->state != GPURING_SET_CRASHED)
        feed->state = GPURING_SET_WAITING;
    linger(feed);
    return 0;
}

static void unhook(struct gr_feed *feed)
{
    if (!feed->current)
        return;
    set_armed(feed, false);
    gr_set_wait_remove(&feed->all->wait, feed->current->member.control->wake_fd);
    feed->current = NULL;
    feed->offer = GR_OFFERS_NOTHING;
}

static struct gpuring_member_info counts_of(const struct gr_feed *feed)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};

    if (feed->consumer)
        gpuring_consumer_info(feed->consumer, &info);
    info.received += feed->received;
    info.skipped += feed->skipped;
    info.lost += feed->lost;
    return info;
}

/* The counts were read while the consumer was still ours. */
static void forget_consumer(struct gr_feed *feed, const struct gpuring_member_info *counts)
{
    feed->received = counts->received;
    feed->skipped = counts->skipped;
    feed->lost = counts->lost;
    feed->consumer = NULL;
}

/* For a feed that is unhooked. */
static void fail(struct gr_feed *feed, int error)
{
    struct gpuring_member_info counts = counts_of(feed);

    gr_finder_retry(feed->all->finder, index_of(feed), feed->consumer, error);
    forget_consumer(feed, &counts);
    feed->state = GPURING_SET_WAITING; /* until the finder's report */
}

static void note_absence(struct gr_feed *feed, bool is_named)
{
    feed->error = 0;
    if (feed->state != GPURING_SET_ENDED && feed->state != GPURING_SET_CRASHED)
        feed->state = is_named ? GPURING_SET_WAITING : GPURING_SET_ENDED;
}

static void apply(struct gr_feed *feed, const struct gr_report *report)
{
    if (report->consumer) {
        feed->consumer = report->consumer;
        int error = hook(feed);
        if (error)
            fail(feed, error);
    } else if (report->error == -ENOENT) {
        note_absence(feed, report->is_named);
    } else if (report->error) {
        feed->error = report->error;
        feed->state = report->error == -ETIMEDOUT ? GPURING_SET_WAITING : GPURING_SET_FAILED;
    } else if (report->someone_left && feed->leave_at == GR_NEVER) {
        linger(feed);
    }
}

void gr_feeds_collect(struct gr_feeds *feeds)
{
    struct gr_report report;

    while (gr_finder_collect(feeds->finder, &report)) {
        if (report.index == feeds->count)
            feeds->feed[feeds->count++] = (struct gr_feed){
                .all = feeds,
                .name = report.name,
                .last_frame_ns = GPURING_NO_TIME,
            };
        apply(&feeds->feed[report.index], &report);
    }
}

void gr_feeds_close(struct gr_feeds *feeds)
{
    for (struct gr_feed *feed = feeds->feed; feed < gr_feeds_end(feeds); feed++) {
        unhook(feed);
        gpuring_consumer_free(feed->consumer);
    }
}

static void move(struct gr_feed *feed)
{
    unhook(feed);
    int error = gr_consumer_move(feed->consumer);
    if (!error)
        error = hook(feed);
    if (error)
        fail(feed, error);
}

/* Gives what lies beyond any endings, which it notes. */
static enum gr_outcome peek(struct gr_feed *feed)
{
    struct gr_reader *reader = &feed->current->reader;
    struct gr_take unused;

    /* The two roles differ only in the reader's own choice of frame: producers treat them alike. */
    if (!feed->all->is_lossless)
        reader->role = feed->all->wants_newest ? GPURING_LATEST : GPURING_LOSSY;
    for (;;) {
        enum gr_outcome outcome = gr_reader_peek(reader, false);
        if (outcome != GR_ENDED && outcome != GR_CRASHED)
            return outcome;
        gr_reader_next(reader, false, &unused); /* an ending stays until it is taken */
        feed->state = outcome == GR_ENDED ? GPURING_SET_ENDED : GPURING_SET_CRASHED;
        linger(feed);
    }
}

static void offer_frame(struct gr_feed *feed)
{
    struct gr_hold *hold;
    int result = gr_hold_find(&feed->current->member, &hold);

    set_armed(feed, false);
    feed->state = GPURING_SET_RUNNING;
    feed->is_silent = false;
    if (result)
        feed->offer = result == GR_AFTER_GPU ? GR_OFFERS_AFTER_GPU : GR_OFFERS_AFTER_RELEASE;
    else
        feed->offer = GR_OFFERS_FRAME;
}

void gr_feed_look(struct gr_feed *feed)
{
    while (feed->current) {
        enum gr_outcome outcome = peek(feed);
        if (outcome == GR_READY) {
            offer_frame(feed);
            return;
        }
        /* Partner: the store in follow.c, before it wakes the member. */
        if (outcome == GR_STALE && !atomic_load(&feed->current->awaits_successor)) {
            move(feed);
        } else if (feed->is_armed) {
            if (outcome == GR_STALE && feed->leave_at == GR_NEVER)
                linger(feed); /* in case the replacement has come and gone */
            feed->offer = outcome == GR_WAIT_GPU ? GR_OFFERS_AFTER_GPU : GR_OFFERS_NOTHING;
            return;
        } else {
            set_armed(feed, true); /* and then look again, so that no wake-up is lost */
        }
    }
}

static void leave_if_deserted(struct gr_feed *feed)
{
    struct gpuring_member_info counts = counts_of(feed);

    feed->leave_at = GR_NEVER;
    if (has_producer(feed))
        return;
    unhook(feed);
    if (gr_finder_leave(feed->all->finder, index_of(feed), feed->consumer)) {
        forget_consumer(feed, &counts);
        return;
    }
    int error = hook(feed);
    if (error)
        fail(feed, error);
    feed->leave_at = GR_NEVER; /* until someone else leaves */
}

int64_t gr_feed_tend(struct gr_feed *feed, int64_t now)
{
    if (!feed->current || feed->offer == GR_OFFERS_FRAME)
        return GR_NEVER;
    if (feed->offer == GR_OFFERS_NOTHING && now >= feed->leave_at) {
        leave_if_deserted(feed);
        return now;
    }
    const struct gr_member *member = &feed->current->member;
    int64_t due = gr_context_check_poll(member, now);
    int64_t pause = GR_NEVER;

    if (feed->offer == GR_OFFERS_AFTER_GPU)
        pause = gr_spin_policy_pause(&feed->spin_policy, true, now);
    else if (feed->offer == GR_OFFERS_AFTER_RELEASE)
        pause = HOLD_LIMIT_PERIOD;
    else
        due = gr_earlier(due, feed->leave_at);
    return gr_earlier(due, gr_time_after(now, pause));
}

bool gr_feed_is_over(const struct gr_feed *feed)
{
    return feed->state != GPURING_SET_WAITING && feed->state != GPURING_SET_RUNNING &&
           feed->offer == GR_OFFERS_NOTHING && !has_producer(feed);
}

static enum gr_frame_state read_stamp(const struct gr_reader *reader, uint32_t slot,
                                      uint64_t sequence, struct gr_stamp *stamp)
{
    const struct gr_control *control = reader->control;
    struct gr_progress progress;
    struct gpuring_frame frame;
    enum gr_frame_state state =
        gr_frame_state(control, slot, sequence, reader->stages_done, &progress);

    if (state != GR_FRAME_FINISHED)
        return state;
    gr_slot_fields_read(&frame, &control->slots[slot], &control->shape);
    *stamp = (struct gr_stamp){sequence, frame.publish_time_ns, frame.source_time_ns,
                               frame.capture_time_ns, frame.capture_clock};
    /* Again, to catch a producer that came in between. */
    return gr_frame_state(control, slot, sequence, reader->stages_done, &progress);
}

bool gr_feed_stamp(const struct gr_feed *feed, uint64_t from, struct gr_stamp *stamp)
{
    const struct gr_reader *reader = &feed->current->reader;
    uint64_t next = gr_position(reader->control, reader->member);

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

struct gpuring_frame *gr_feed_take(struct gr_feed *feed)
{
    struct gpuring_frame *frame = NULL;
    int error = gr_consumer_take(feed->consumer, &frame);

    if (!error)
        feed->last_frame_ns = frame->publish_time_ns;
    if (error == -EPIPE || error == -EOWNERDEAD) {
        feed->state = error == -EPIPE ? GPURING_SET_ENDED : GPURING_SET_CRASHED;
        linger(feed);
    }
    return frame;
}

void gr_feed_put_back(struct gr_feed *feed, struct gpuring_frame *frame)
{
    /* The next frame reports what this one would have. */
    struct gr_take take = {
        .skipped = frame->skipped, .lost = frame->lost, .dropped = frame->dropped};

    gr_reader_count_as_skipped(&feed->current->reader, &take);
    gpuring_release(frame, GPURING_NO_STREAM);
}

void gr_feed_skip(struct gr_feed *feed)
{
    struct gpuring_frame *frame = gr_feed_take(feed);

    if (frame)
        gr_feed_put_back(feed, frame);
    gr_feed_look(feed);
}

/* It leaves arming and moving to the thread that waits. */
void gr_feed_describe(struct gr_feed *feed, struct gpuring_set_info *info)
{
    struct gr_stamp newest;

    if (feed->current && peek(feed) == GR_READY) {
        feed->state = GPURING_SET_RUNNING;
        if (gr_feed_stamp(feed, gr_log_head(feed->current->member.control) - 1, &newest) ||
            gr_feed_stamp(feed, 0, &newest))
            feed->last_frame_ns = newest.publish_ns;
    }
    struct gpuring_member_info counts = counts_of(feed);
    *info = (struct gpuring_set_info){
        .state = has_producer(feed) ? GPURING_SET_RUNNING : feed->state,
        .last_frame_ns = feed->last_frame_ns,
        .received = counts.received,
        .skipped = counts.skipped,
        .lost = counts.lost,
        .error = feed->error,
    };
    (void)snprintf(info->name, sizeof info->name, "%s", feed->name);
    if (feed->error)
        gr_finder_reason(feed->all->finder, index_of(feed), info->reason);
}
