/* The consumer's public calls. The handle outlives each ring that a follower passes through. */
#include "follow/consumer.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/struct_size.h"
#include "discovery/service_thread.h"
#include "follow/find.h"
#include "member/hold.h"
#include "member/poll_fd.h"
#include "protocol/group.h"
#include "protocol/log.h"
#include "protocol/recovery.h"

struct gpuring_consumer {
    unsigned generation;
    atomic_bool acquiring;
    struct gr_follower follower;

    /* With GPURING_FOLLOW. */
    struct gr_joiner_owner owner;
    struct gr_joiner joiner;
};

/* Gives the present member, which the caller may use until end_use(). */
static struct gr_member *use(struct gpuring_consumer *consumer)
{
    return consumer ? gr_follower_use(&consumer->follower) : NULL;
}

static int end_use(struct gpuring_consumer *consumer, int result)
{
    if (consumer)
        gr_follower_end_use(&consumer->follower);
    return result;
}

int gr_consumer_follower(struct gpuring_consumer *consumer, struct gr_follower **follower)
{
    *follower = consumer ? &consumer->follower : NULL;
    return end_use(consumer, gr_member_check_handle(use(consumer)));
}

static void wake_caller(struct gr_joiner *joiner)
{
    struct gpuring_consumer *consumer =
        (void *)((char *)joiner - offsetof(struct gpuring_consumer, joiner));

    gr_member_wake(use(consumer));
    end_use(consumer, 0);
}

static int start_following(struct gpuring_consumer *consumer, struct gr_joined *first,
                           const struct gpuring_consumer_options *options)
{
    const struct gpuring *ring = first->ring;
    int error = gr_opener_init(&consumer->owner.opener, ring, ring->flags & ~GR_LINGER, options);

    if (error)
        return error;
    consumer->owner.on_news = wake_caller;
    consumer->follower.joiner = &consumer->joiner;
    consumer->joiner.owner = &consumer->owner;
    consumer->joiner.dir = gr_ring_dir_closed_copy(&ring->dir);
    consumer->joiner.is_admitted = true;
    gr_loop_lock(&gr_service_thread);
    gr_joiner_start(&consumer->joiner, first);
    gr_loop_unlock(&gr_service_thread);
    return 0;
}

static int join(struct gpuring *ring, const struct gpuring_consumer_options *options,
                struct gpuring_consumer *consumer)
{
    struct gr_joined *first = calloc(1, sizeof *first);
    int error = first
                    ? gr_consumer_join(ring, options, gr_consumer_start(options), &first->consumer)
                    : gr_fail(ENOMEM, "out of memory");

    if (error) {
        free(first);
        return error;
    }
    first->ring = ring;
    consumer->generation = ring->generation;
    atomic_init(&consumer->follower.joined, first);
    error = options->flags & GPURING_FOLLOW ? start_following(consumer, first, options) : 0;
    if (error)
        gr_joined_close(first);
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
    struct gpuring_consumer *made = calloc(1, sizeof *made);
    int cancel_state = gr_cancel_disable();
    error = made ? join(ring, &known, made) : gr_fail(ENOMEM, "out of memory");
    gr_cancel_restore(cancel_state);
    if (error)
        free(made);
    else
        *consumer = made;
    return error;
}

static void stop_following(struct gpuring_consumer *consumer)
{
    gr_loop_lock(&gr_service_thread);
    gr_opener_give_up(&consumer->owner.opener);
    int inotify = gr_joiner_stop(&consumer->joiner);
    gr_loop_unlock(&gr_service_thread);
    gr_fd_close(&inotify);
}

void gpuring_consumer_free(struct gpuring_consumer *consumer)
{
    if (!consumer || consumer->generation != gr_process_generation)
        return;
    int cancel_state = gr_cancel_disable();
    if (consumer->follower.joiner)
        stop_following(consumer);
    gr_follower_close(&consumer->follower);
    gr_background_finish(consumer->owner.opener.background);
    gr_joined_close(consumer->joiner.queue);
    gr_cancel_restore(cancel_state);
    free(consumer);
}

/* After -ESTALE, which comes only when the joiner has news. */
static int take_news(struct gr_follower *follower)
{
    int cancel_state = gr_cancel_disable();
    int error = gr_follower_poll(follower, true);

    if (!error)
        error = gr_follower_move(follower);
    gr_poll_fd_refresh(gr_follower_consumer(follower)->member.poll_fd);
    gr_cancel_restore(cancel_state);
    return error ? error
                 : gr_fail_quickly(
                       ESTALE, "another ring has taken this name, and the reader has moved to it");
}

static void stop_acquiring(void *consumer)
{
    /* Partner: the exchange in follow_and_acquire(), for the next caller. */
    atomic_store(&((struct gpuring_consumer *)consumer)->acquiring, false);
}

static int follow_and_acquire(struct gpuring_consumer *consumer, gpuring_stream stream,
                              int64_t timeout_ns, struct gpuring_frame **frame)
{
    struct gr_follower *follower = &consumer->follower;
    int error;

    if (atomic_exchange(&consumer->acquiring, true)) /* partner: stop_acquiring() */
        return gr_fail(EBUSY, "another thread is already waiting on this producer or consumer");
    pthread_cleanup_push(stop_acquiring, consumer);
    error = gr_follower_acquire(follower, stream, timeout_ns, frame);
    if (error == -ESTALE && gr_follower_consumer(follower)->is_at_replacement)
        error = take_news(follower);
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
        return end_use(consumer, gr_member_check_handle(use(consumer)));
    return consumer->follower.joiner
               ? follow_and_acquire(consumer, stream, timeout_ns, frame)
               : gr_acquire(gr_follower_consumer(&consumer->follower), stream, timeout_ns, frame);
}

struct search {
    struct gr_follower *follower;
    struct gr_loan loan;
};

static int try_find(struct gr_member *member, void *request)
{
    struct search *search = request;

    (void)member;
    return gr_follower_find(search->follower, &search->loan);
}

int gpuring_consumer_find(struct gpuring_consumer *consumer,
                          const struct gpuring_frame_origin *origin, int64_t timeout_ns,
                          struct gpuring_frame **frame, uint64_t *slots_needed)
{
    struct gr_member *member = use(consumer);
    struct search search;
    int error = gr_find_begin(&search.loan, member ? member->role : 0, origin, frame, slots_needed);

    error = end_use(consumer, error ? error : gr_member_check_handle(member));
    if (error)
        return error;
    if (atomic_exchange(&consumer->acquiring, true)) /* partner: stop_acquiring() */
        return gr_fail(EBUSY, "another thread is already waiting on this producer or consumer");
    search.follower = &consumer->follower;
    pthread_cleanup_push(stop_acquiring, consumer);
    error = gr_wait_as_caller(&gr_follower_consumer(search.follower)->member, timeout_ns, try_find,
                              &search);
    pthread_cleanup_pop(true);
    return gr_find_end(&search.loan, error, frame, slots_needed);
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

int gpuring_pass_on(struct gpuring_frame *frame, gpuring_stream stream)
{
    struct gr_hold *hold;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    if (hold->member->role != GPURING_STAGE || hold->is_passed_on)
        return gr_fail(EINVAL, "only a stage passes a frame on, and only once");
    error = gr_pass_on(hold, stream, GR_QUEUED);
    if (error && error != -EINVAL)
        gr_group_count_lost(hold->member->control,
                            gr_cursor_index(hold->member->control, hold->member->id), 1);
    return error;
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
    return end_use(consumer, verify(use(consumer), sequence));
}

static int skip_to(struct gpuring_consumer *consumer, struct gr_member *member, uint64_t sequence)
{
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (gr_role_shares_cursor(member->role) || consumer->follower.joiner)
        return gr_fail(EINVAL, "a stage, a worker or a reader that follows cannot skip frames");
    /* Partner: find_next() in reader.c. */
    gr_raise(&gr_follower_consumer(&consumer->follower)->reader.first_wanted, sequence);
    gr_member_wake(member);
    return 0;
}

int gpuring_consumer_skip_to(struct gpuring_consumer *consumer, uint64_t sequence)
{
    return end_use(consumer, skip_to(consumer, use(consumer), sequence));
}

int gpuring_consumer_ring(struct gpuring_consumer *consumer, struct gpuring **ring)
{
    if (!ring)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    struct gr_member *member = use(consumer);
    int error = gr_member_check_handle(member);

    *ring = error ? NULL : member->ring;
    if (!error)
        gr_ring_retain(*ring);
    return end_use(consumer, error);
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
        gr_follower_interrupt(&consumer->follower, on);
}

int gpuring_consumer_fd(struct gpuring_consumer *consumer)
{
    return end_use(consumer, gr_poll_fd_get(use(consumer)));
}

int gpuring_consumer_stall(struct gpuring_consumer *consumer, struct gpuring_stall *stall)
{
    struct gr_member *member = use(consumer);
    int error = gr_member_check_handle(member);

    if (!error) {
        struct gpuring_stall found = gr_consumer_stall((struct gr_consumer *)member);
        error = gr_struct_size_write(stall, &found, sizeof found);
    }
    return end_use(consumer, error);
}

int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info)
{
    struct gpuring_member_info found;
    int error = end_use(consumer, gr_member_check_handle(use(consumer)));

    if (error)
        return error;
    gr_follower_info(&consumer->follower, &found);
    return gr_struct_size_write(info, &found, sizeof found);
}
