#include "follow/follower.h"

#include <sched.h>

#include "discovery/service_thread.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "protocol/lineage.h"
#include "protocol/log.h"

struct gr_member *gr_follower_use(struct gr_follower *follower)
{
    /* Partner: change_ring(). Either it sees our count, or we see its new ring. */
    atomic_fetch_add(&follower->users, 1);
    return &gr_follower_consumer(follower)->member;
}

void gr_follower_end_use(struct gr_follower *follower)
{
    atomic_fetch_sub(&follower->users, 1); /* partner: change_ring() */
}

void gr_follower_interrupt(struct gr_follower *follower, int on)
{
    atomic_store(&follower->interrupted, on != 0); /* partner: change_ring() */
    gr_member_interrupt(gr_follower_use(follower), on);
    gr_follower_end_use(follower);
}

/* The lock is held. */
static void count_missed(struct gr_follower *follower, uint64_t frames)
{
    follower->untold.skipped += frames;
    follower->skipped += frames;
}

/* Counts what was published in the rings behind it, and closes those that have no producer. */
static void look_behind(struct gr_follower *follower, bool closes_all)
{
    for (struct gr_joined **link = &follower->behind; *link;) {
        struct gr_joined *old = *link;
        const struct gr_control *control = &old->ring->files.control;
        bool is_over = !old->consumer || !gr_membership_live(control, GR_PRODUCERS);
        uint64_t head = gr_log_head(control);

        /* A set that comes back to a ring counts for itself. */
        if (old->consumer && gr_is_replaced(control) && head > old->counted) {
            pthread_mutex_lock(&follower->lock);
            count_missed(follower, head - old->counted);
            pthread_mutex_unlock(&follower->lock);
            old->counted = head;
        }
        if (is_over || closes_all) {
            *link = old->next;
            gr_joined_close_later(old, follower->joiner->owner->opener.background);
        } else {
            link = &old->next;
        }
    }
}

void gr_follower_after_acquire(struct gr_follower *follower, struct gpuring_frame *frame)
{
    if (follower->behind)
        look_behind(follower, false);
    if (frame) {
        frame->skipped += follower->untold.skipped;
        frame->lost += follower->untold.lost;
        frame->dropped += follower->untold.dropped;
        follower->untold.skipped = follower->untold.lost = follower->untold.dropped = 0;
    }
}

int gr_follower_acquire(struct gr_follower *follower, gpuring_stream stream, int64_t timeout_ns,
                        struct gpuring_frame **frame)
{
    int error = gr_acquire(gr_follower_consumer(follower), stream, timeout_ns, frame);

    gr_follower_after_acquire(follower, error ? NULL : *frame);
    return error;
}

static void add_untold(struct gr_follower *follower, struct gr_reader *reader)
{
    struct gr_take take;

    gr_reader_take_untold(reader, gr_cursor_dropped(reader->cursor), &take);
    follower->untold.skipped += take.skipped;
    follower->untold.lost += take.lost;
    follower->untold.dropped += take.dropped;
}

struct gr_take gr_follower_take_untold(struct gr_follower *follower)
{
    struct gr_consumer *consumer = gr_follower_consumer(follower);

    if (consumer)
        add_untold(follower, &consumer->reader);
    struct gr_take untold = follower->untold;
    follower->untold = (struct gr_take){0};
    return untold;
}

int gr_follower_poll(struct gr_follower *follower, bool is_done)
{
    struct gr_joiner *joiner = follower->joiner;
    struct gr_joined *joined = atomic_load(&follower->joined);

    if (follower->behind)
        look_behind(follower, false);
    if (is_done && joined)
        gr_joiner_has_news_after(joined);
    if (!atomic_load(&joiner->has_news)) /* partner: update_news() */
        return -EAGAIN;
    gr_loop_lock(&gr_service_thread);
    int result = is_done ? gr_joiner_peek(joiner) : -EAGAIN;
    follower->is_leaving = result == -EAGAIN && gr_joiner_leave(joiner);
    gr_loop_unlock(&gr_service_thread);
    return follower->is_leaving ? 0 : result;
}

/* The lock is held. next may be NULL. */
static void carry_counts(struct gr_follower *follower, struct gr_joined *old,
                         struct gr_consumer *next)
{
    struct gr_reader *reader = &old->consumer->reader;
    struct gpuring_member_info info = {.struct_size = sizeof info};

    gr_member_info(&old->consumer->member, &info);
    old->counted = info.next;
    follower->received += info.received;
    follower->skipped += info.skipped;
    follower->lost += info.lost;
    follower->dropped += info.source_dropped;
    add_untold(follower, reader);
    if (!next || info.durable) /* a durable group inherits the rest */
        return;
    uint64_t dropped = gr_lineage_dropped_between(reader->control, next->reader.control);
    follower->dropped += dropped;
    follower->untold.dropped += dropped;
    count_missed(follower, gr_lineage_published_between(reader->control, next->reader.control));
}

static void change_ring(struct gr_follower *follower, struct gr_joined *old, struct gr_joined *next)
{
    pthread_mutex_lock(&follower->lock);
    if (old && old->consumer)
        carry_counts(follower, old, next ? next->consumer : NULL);
    atomic_store(&follower->joined, next); /* partner: gr_follower_use() */
    pthread_mutex_unlock(&follower->lock);
    while (atomic_load(&follower->users))
        sched_yield();
    /* Until the two agree, since another thread may be changing its mind. */
    for (bool on = false; on != atomic_load(&follower->interrupted);)
        gr_member_interrupt(&gr_follower_consumer(follower)->member, on = !on);
    if (!old)
        return;
    if (old->consumer)
        gr_member_stop(&old->consumer->member);
    old->next = follower->behind;
    follower->behind = old;
    look_behind(follower, !next);
}

int gr_follower_move(struct gr_follower *follower)
{
    struct gr_joined *old = atomic_load(&follower->joined);

    gr_loop_lock(&gr_service_thread);
    struct gr_joined *next = follower->is_leaving ? NULL : follower->joiner->queue;
    gr_loop_unlock(&gr_service_thread);
    if (old && next && old->consumer) {
        gr_reader_follow(&next->consumer->reader, &old->consumer->reader);
        int error = gr_poll_fd_take_over(&next->consumer->member, &old->consumer->member);
        if (error)
            return error;
    }
    gr_loop_lock(&gr_service_thread);
    if (next)
        gr_joiner_pop(follower->joiner);
    gr_loop_unlock(&gr_service_thread);
    change_ring(follower, old, next);
    return 0;
}

void gr_follower_info(struct gr_follower *follower, struct gpuring_member_info *info)
{
    *info = (struct gpuring_member_info){.struct_size = sizeof *info};
    pthread_mutex_lock(&follower->lock);
    const struct gr_consumer *consumer = gr_follower_consumer(follower);
    if (consumer)
        gr_member_info(&consumer->member, info);
    info->received += follower->received;
    info->skipped += follower->skipped;
    info->lost += follower->lost;
    info->source_dropped += follower->dropped;
    pthread_mutex_unlock(&follower->lock);
}

void gr_follower_close(struct gr_follower *follower)
{
    look_behind(follower, true);
    gr_joined_close(atomic_load(&follower->joined));
}
