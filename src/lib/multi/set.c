/* A set's public calls, and its wait. */
#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/eventfd.h"
#include "base/struct_size.h"
#include "member/hold.h"
#include "multi/choose.h"

struct gpuring_set {
    unsigned generation;
    atomic_bool interrupted;
    pthread_mutex_t lock; /* for the rest; a caller lets go of it to sleep */
    bool is_acquiring;
    struct gr_chooser chooser;
    struct gr_feeds feeds;
};

static int check_handle(const struct gpuring_set *set)
{
    if (!set)
        return gr_fail(EINVAL, "the set is NULL");
    if (set->generation != gr_process_generation)
        return gr_fail(ECHILD, "this set is from before a fork: make it again here");
    return 0;
}

/* Gives the state for unlock(). */
static int lock(struct gpuring_set *set)
{
    int cancel_state = gr_cancel_disable();

    pthread_mutex_lock(&set->lock);
    return cancel_state;
}

static void unlock(struct gpuring_set *set, int cancel_state)
{
    pthread_mutex_unlock(&set->lock);
    gr_cancel_restore(cancel_state);
}

int gpuring_set_new(const char *const *names, uint32_t count,
                    const struct gpuring_set_options *options, struct gpuring_set **set)
{
    if (!set)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *set = NULL;
    struct gpuring_set *made = calloc(1, sizeof *made);
    if (!made)
        return gr_fail(ENOMEM, "out of memory");
    struct gr_feeds *feeds = &made->feeds;
    int cancel_state = gr_cancel_disable();
    int error = gr_set_wait_open(&feeds->wait);
    if (!error)
        error = gr_finder_new(names, count, options, feeds->wait.news_fd, &feeds->finder);
    if (error) {
        gr_set_wait_close(&feeds->wait);
        free(made);
    } else {
        made->generation = gr_process_generation;
        pthread_mutex_init(&made->lock, NULL);
        feeds->is_lossless = gr_finder_options(feeds->finder)->flags & GPURING_SET_LOSSLESS;
        *set = made;
    }
    gr_cancel_restore(cancel_state);
    return error;
}

void gpuring_set_free(struct gpuring_set *set)
{
    if (!set || set->generation != gr_process_generation)
        return;
    int cancel_state = gr_cancel_disable();
    gr_finder_free(set->feeds.finder);
    gr_feeds_close(&set->feeds);
    gr_set_wait_close(&set->feeds.wait);
    gr_cancel_restore(cancel_state);
    pthread_mutex_destroy(&set->lock);
    free(set);
}

static void when_cancelled(void *argument)
{
    struct gpuring_set *set = argument;

    pthread_mutex_lock(&set->lock);
    set->is_acquiring = false;
    gr_set_wait_raise(&set->feeds.wait);
    pthread_mutex_unlock(&set->lock);
}

static void sleep_unlocked(struct gpuring_set *set, int64_t until, int cancel_state)
{
    pthread_cleanup_push(when_cancelled, set);
    unlock(set, cancel_state);
    gr_set_wait_sleep(&set->feeds.wait, until);
    lock(set);
    pthread_cleanup_pop(false);
}

static int wait_for_batch(struct gpuring_set *set, struct gr_choice *choice, int64_t timeout_ns,
                          int cancel_state)
{
    struct gr_set_wait *wait = &set->feeds.wait;
    int64_t now = gr_now();
    int64_t deadline = gr_time_after(now, timeout_ns);

    /* A public descriptor goes quiet only if the last look came after a drain. */
    for (bool may_end = !gr_set_wait_is_public(wait);; may_end = true, now = gr_now()) {
        if (atomic_load(&set->interrupted)) /* partner: gpuring_set_interrupt() */
            return gr_fail_quickly(ECANCELED, "interrupted");
        choice->is_last_try = timeout_ns != 0 && now >= deadline;
        int result = gr_choose(&set->chooser, &set->feeds, choice, now);
        if (result != -EAGAIN)
            return result;
        if (now >= deadline && may_end)
            return timeout_ns ? gr_choice_timed_out(&set->feeds, choice)
                              : gr_fail_quickly(ETIMEDOUT, "no batch is ready");
        sleep_unlocked(set, gr_earlier(deadline, choice->due), cancel_state);
        gr_set_wait_drain(wait);
    }
}

int gpuring_set_acquire(struct gpuring_set *set, const struct gpuring_set_request *request,
                        int64_t timeout_ns, struct gpuring_frame **frames, uint32_t *indexes,
                        uint32_t max_frames)
{
    struct gr_choice choice = {.frames = frames, .max_frames = max_frames};
    int result = check_handle(set);

    choice.indexes = indexes;
    if (!result)
        result = gr_struct_size_read(&choice.request, sizeof choice.request, request);
    if (!result)
        result = gr_choice_check(&choice, set->feeds.is_lossless);
    if (result)
        return result;
    int cancel_state = lock(set);
    if (set->is_acquiring) {
        unlock(set, cancel_state);
        return gr_fail(EBUSY, "another thread is already waiting on this set");
    }
    set->is_acquiring = true;
    result = wait_for_batch(set, &choice, timeout_ns, cancel_state);
    if (result == -ETIMEDOUT)
        gr_set_wait_raise_at(&set->feeds.wait, choice.due);
    else
        gr_set_wait_raise(&set->feeds.wait);
    set->is_acquiring = false;
    unlock(set, cancel_state);
    return result;
}

int gpuring_frame_ring(const struct gpuring_frame *frame, struct gpuring **ring)
{
    struct gr_hold *hold;

    if (!ring)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    int error = gr_hold_of(frame, &hold);
    *ring = error ? NULL : hold->member->ring;
    if (!error)
        gr_ring_retain(*ring);
    return error;
}

const char *gpuring_frame_ring_name(const struct gpuring_frame *frame)
{
    struct gr_hold *hold;

    return gr_hold_of(frame, &hold) ? NULL : hold->member->ring->dir.name;
}

void gpuring_set_interrupt(struct gpuring_set *set, int on)
{
    int saved = errno;

    if (!set || set->generation != gr_process_generation)
        return;
    atomic_store(&set->interrupted, on != 0); /* partner: wait_for_batch() */
    if (on)
        gr_eventfd_signal(set->feeds.wait.news_fd);
    errno = saved;
}

int gpuring_set_fd(struct gpuring_set *set)
{
    int result = check_handle(set);

    if (result)
        return result;
    int cancel_state = lock(set);
    result = gr_set_wait_publish(&set->feeds.wait);
    unlock(set, cancel_state);
    return result;
}

int gpuring_set_describe(struct gpuring_set *set, uint32_t index, struct gpuring_set_info *info)
{
    struct gpuring_set_info found;
    int error = check_handle(set);

    if (error)
        return error;
    int cancel_state = lock(set);
    gr_feeds_collect(&set->feeds);
    if (index < set->feeds.count)
        gr_feed_describe(&set->feeds.feed[index], &found);
    else
        error = gr_fail(ENOENT, "the set has no ring with the index %u", index);
    unlock(set, cancel_state);
    return error ? error : gr_struct_size_write(info, &found, sizeof found);
}
