/* The consumer's public calls. The handle outlives each ring that a follower passes through. */
#include "member/consumer.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/struct_size.h"
#include "member/follow.h"
#include "member/hold.h"
#include "member/lifecycle.h"
#include "member/poll_fd.h"
#include "protocol/group.h"
#include "protocol/lineage.h"
#include "protocol/log.h"
#include "protocol/recovery.h"

/* A ring that a follower has left, and where a producer may yet publish a slot that it had
 * reserved. */
struct left_ring {
    struct gpuring *ring;
    uint64_t counted;
    struct left_ring *next;
};

struct gpuring_consumer {
    unsigned generation;
    bool follows;
    struct gr_consumer *_Atomic current;
    atomic_uint visitors; /* calls that are using current, which a move waits for */
    atomic_bool interrupted;
    struct gr_follower *follower; /* NULL without GPURING_FOLLOW */

    /* From earlier rings. */
    atomic_bool acquiring;
    _Atomic uint64_t received, skipped, lost;
    uint64_t untold_skipped, untold_lost; /* for the next frame to report */
    struct left_ring *left;
};

static struct gr_member *visit(struct gpuring_consumer *consumer)
{
    if (!consumer)
        return NULL;
    /* Partner: change_ring(). Either it sees our count, or we see its new consumer. */
    atomic_fetch_add(&consumer->visitors, 1);
    return &atomic_load(&consumer->current)->member;
}

static int end_visit(struct gpuring_consumer *consumer, int result)
{
    if (consumer)
        atomic_fetch_sub(&consumer->visitors, 1); /* partner: change_ring() */
    return result;
}

static int join(struct gpuring *ring, const struct gpuring_consumer_options *options,
                enum gr_start start, struct gpuring_consumer *consumer)
{
    struct gr_consumer *first;
    int error = gr_consumer_join(ring, options, start, &first);

    if (error)
        return error;
    atomic_init(&consumer->current, first);
    consumer->generation = ring->generation;
    consumer->follows = options->flags & GPURING_FOLLOW;
    if (consumer->follows)
        error = gr_follower_new(first, options, &consumer->follower);
    if (error)
        gr_member_close(&first->member);
    return error;
}

int gr_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                    enum gr_start start, struct gpuring_consumer **consumer)
{
    struct gpuring_consumer *joiner = calloc(1, sizeof *joiner);

    if (!joiner)
        return gr_fail(ENOMEM, "out of memory");
    int cancel_state = gr_cancel_disable();
    int error = join(ring, options, start, joiner);
    gr_cancel_restore(cancel_state);
    if (error)
        free(joiner);
    else
        *consumer = joiner;
    return error;
}

int gpuring_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                         struct gpuring_consumer **consumer)
{
    struct gpuring_consumer_options known;

    if (!consumer)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *consumer = NULL;
    int error = gr_ring_check(ring);
    if (!error)
        error = gr_struct_size_read(&known, sizeof known, options);
    if (error)
        return error;
    enum gr_start start = known.flags & GPURING_START_OLDEST   ? GR_START_OLDEST
                          : known.flags & GPURING_START_NEWEST ? GR_START_NEWEST
                                                               : GR_START_NEXT;
    return gr_consumer_new(ring, &known, start, consumer);
}

static void forget_left_ring(struct left_ring **link)
{
    struct left_ring *left = *link;

    *link = left->next;
    gpuring_close(left->ring);
    free(left);
}

void gpuring_consumer_free(struct gpuring_consumer *consumer)
{
    struct gr_consumer *current = consumer ? atomic_load(&consumer->current) : NULL;

    if (!current || gr_ring_is_inherited(current->member.ring))
        return;
    int cancel_state = gr_cancel_disable();
    gr_follower_free(consumer->follower, false);
    gr_member_close(&current->member);
    while (consumer->left)
        forget_left_ring(&consumer->left);
    gr_cancel_restore(cancel_state);
    free(consumer);
}

static void count_missed(struct gpuring_consumer *consumer, uint64_t frames)
{
    consumer->untold_skipped += frames;
    atomic_fetch_add(&consumer->skipped, frames);
}

static void count_latecomers(struct gpuring_consumer *consumer)
{
    for (struct left_ring **link = &consumer->left; *link;) {
        struct left_ring *left = *link;
        const struct gr_control *control = &left->ring->files.control;
        bool is_over = !gr_membership_live(control, GR_PRODUCERS);
        uint64_t head = gr_log_head(control);

        count_missed(consumer, head > left->counted ? head - left->counted : 0);
        left->counted = head;
        if (is_over)
            forget_left_ring(link);
        else
            link = &left->next;
    }
}

static void carry_counts(struct gpuring_consumer *consumer, const struct gr_consumer *old,
                         const struct gr_consumer *next, struct left_ring *left)
{
    struct gpuring_member_info info = {.struct_size = sizeof info};

    gr_member_info(&old->member, &info);
    atomic_fetch_add(&consumer->received, info.received);
    atomic_fetch_add(&consumer->skipped, info.skipped);
    atomic_fetch_add(&consumer->lost, info.lost);
    consumer->untold_skipped += old->reader.skipped;
    consumer->untold_lost += old->reader.lost;
    count_missed(consumer, gr_lineage_published_between(old->member.control, next->member.control));
    gr_ring_retain(old->member.ring);
    *left = (struct left_ring){old->member.ring, info.next, consumer->left};
    consumer->left = left;
}

static int change_ring(struct gpuring_consumer *consumer)
{
    struct gr_consumer *old = atomic_load(&consumer->current), *next;
    struct gr_follower *next_follower;
    int error = gr_follower_result(consumer->follower, &next, &next_follower);

    if (error)
        return error;
    next->reader.done_in_earlier_rings =
        old->reader.done_in_earlier_rings +
        gr_lineage_producers_done(old->member.control, old->reader.last_ended_run);
    struct left_ring *left = malloc(sizeof *left);
    error =
        left ? gr_poll_fd_take_over(&next->member, &old->member) : gr_fail(ENOMEM, "out of memory");
    if (error) {
        free(left);
        return error;
    }
    gr_follower_free(consumer->follower, true);
    consumer->follower = next_follower;
    atomic_store(&consumer->current, next); /* partner: visit() */
    while (atomic_load(&consumer->visitors))
        sched_yield();
    /* Until the two agree, since another thread may be changing its mind. */
    for (bool on = false; on != atomic_load(&consumer->interrupted);)
        gr_member_interrupt(&next->member, on = !on);
    carry_counts(consumer, old, next, left);
    gr_member_close(&old->member);
    return gr_fail_quickly(ESTALE,
                           "another ring has taken this name, and the reader has moved to it");
}

static int after_acquiring(struct gpuring_consumer *consumer, int error,
                           struct gpuring_frame *frame)
{
    if (error != -ESTALE && !consumer->left && !consumer->untold_skipped && !consumer->untold_lost)
        return error;
    int cancel_state = gr_cancel_disable();
    if (error == -ESTALE)
        error = change_ring(consumer);
    count_latecomers(consumer);
    gr_cancel_restore(cancel_state);
    if (!error && frame) {
        frame->skipped += consumer->untold_skipped;
        frame->lost += consumer->untold_lost;
        consumer->untold_skipped = consumer->untold_lost = 0;
    }
    return error;
}

struct gr_consumer *gr_consumer_current(struct gpuring_consumer *consumer)
{
    return atomic_load(&consumer->current); /* partner: change_ring() */
}

int gr_consumer_take(struct gpuring_consumer *consumer, struct gpuring_frame **frame)
{
    int error = gr_acquire(gr_consumer_current(consumer), GPURING_NO_STREAM, 0, frame);

    return error ? error : after_acquiring(consumer, 0, *frame);
}

int gr_consumer_move(struct gpuring_consumer *consumer)
{
    int error = after_acquiring(consumer, -ESTALE, NULL);

    return error == -ESTALE ? 0 : error;
}

static void stop_acquiring(void *consumer)
{
    /* Partner: the exchange in follow_and_acquire(), for the next caller. */
    atomic_store(&((struct gpuring_consumer *)consumer)->acquiring, false);
}

static int follow_and_acquire(struct gpuring_consumer *consumer, gpuring_stream stream,
                              int64_t timeout_ns, struct gpuring_frame **frame)
{
    int error;

    if (atomic_exchange(&consumer->acquiring, true)) /* partner: stop_acquiring() */
        return gr_fail(EBUSY, "another thread is already waiting on this producer or consumer");
    struct gr_consumer *current = atomic_load(&consumer->current);
    if (gr_is_replaced(current->member.control))
        gr_follower_start(consumer->follower);
    pthread_cleanup_push(stop_acquiring, consumer);
    error = gr_acquire(current, stream, timeout_ns, frame);
    error = after_acquiring(consumer, error, *frame);
    pthread_cleanup_pop(true);
    return error;
}

int gpuring_acquire(struct gpuring_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                    struct gpuring_frame **frame)
{
    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *frame = NULL;
    if (!consumer || consumer->generation != gr_process_generation)
        return end_visit(consumer, gr_member_check_handle(visit(consumer)));
    return consumer->follows
               ? follow_and_acquire(consumer, stream, timeout_ns, frame)
               : gr_acquire(atomic_load(&consumer->current), stream, timeout_ns, frame);
}

int gpuring_release(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (hold->member->role == GPURING_PRODUCER)
        return gr_fail(EINVAL, "this frame was reserved: publish it or cancel it");
    return gr_give_back(hold, stream, GR_QUEUED);
}

static int verify(const struct gr_member *member, uint64_t sequence)
{
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (sequence >= gr_log_head(member->control))
        return gr_fail(EINVAL, "frame %" PRIu64 " has not been published", sequence);
    error = gr_recovery_verify(member->control, sequence);
    if (error == -EINPROGRESS)
        return gr_fail_quickly(EINPROGRESS, "the frame's writes have not finished");
    if (error == -EOWNERDEAD)
        return gr_fail(EOWNERDEAD, "frame %" PRIu64 " was lost: its writer crashed", sequence);
    return error ? gr_fail(ENODATA, "the record of frame %" PRIu64 " is gone", sequence) : 0;
}

int gpuring_consumer_verify(struct gpuring_consumer *consumer, uint64_t sequence)
{
    return end_visit(consumer, verify(visit(consumer), sequence));
}

int gpuring_consumer_ring(struct gpuring_consumer *consumer, struct gpuring **ring)
{
    if (!ring)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    struct gr_member *member = visit(consumer);
    int error = gr_member_check_handle(member);

    *ring = error ? NULL : member->ring;
    if (!error)
        gr_ring_retain(*ring);
    return end_visit(consumer, error);
}

int gpuring_remove_group(struct gpuring *ring, const char *group)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    if (!group)
        return gr_fail(EINVAL, "the group name is NULL");
    if (!gr_group_remove(&ring->files.control, group))
        return gr_fail(ENOENT, "ring '%s' has no durable group '%s'", ring->dir.name, group);
    return 0;
}

void gpuring_consumer_interrupt(struct gpuring_consumer *consumer, int on)
{
    if (consumer)
        atomic_store(&consumer->interrupted, on != 0); /* partner: change_ring() */
    gr_member_interrupt(visit(consumer), on);
    end_visit(consumer, 0);
}

int gpuring_consumer_fd(struct gpuring_consumer *consumer)
{
    return end_visit(consumer, gr_poll_fd_get(visit(consumer)));
}

int gpuring_consumer_stall(struct gpuring_consumer *consumer, struct gpuring_stall *stall)
{
    struct gr_member *member = visit(consumer);
    int error = gr_member_check_handle(member);

    if (!error) {
        struct gpuring_stall found = gr_consumer_stall((struct gr_consumer *)member);
        error = gr_struct_size_write(stall, &found, sizeof found);
    }
    return end_visit(consumer, error);
}

int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info)
{
    struct gpuring_member_info found = {.struct_size = sizeof found};
    int error = end_visit(consumer, gr_member_info(visit(consumer), &found));

    if (error)
        return error;
    found.received += atomic_load(&consumer->received);
    found.skipped += atomic_load(&consumer->skipped);
    found.lost += atomic_load(&consumer->lost);
    return gr_struct_size_write(info, &found, sizeof found);
}
