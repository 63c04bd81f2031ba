#include "multi/candidate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/eventfd.h"
#include "discovery/service_thread.h"

#define FIRST_RETRY (50 * GR_MS)
#define LONGEST_RETRY (2 * GR_SECOND)
#define NO_INDEX UINT32_MAX

static void review(void *context);

static void announce(struct gr_candidate *candidate)
{
    candidate->has_news = true;
    if (!atomic_exchange(&candidate->search->has_news, true)) /* partner: gr_finder_collect() */
        gr_eventfd_signal(candidate->search->news_fd);
}

static void review_by(struct gr_candidate *candidate, int64_t due)
{
    if (!candidate->search->terms.giving_up &&
        (!candidate->review.due || candidate->review.due > due))
        gr_loop_set_timer(&gr_service_thread, &candidate->review, due);
}

void gr_candidate_poke(struct gr_candidate *candidate)
{
    candidate->needs_look = true;
    review_by(candidate, gr_now() + GR_AFTER_CHANGE);
}

static void on_listener(void *context, const char *name, bool removed)
{
    struct gr_candidate *candidate = context;

    if (removed && candidate->tells_of_leavers) {
        candidate->tells_of_leavers = false;
        candidate->someone_left = true;
        announce(candidate);
    }
    if (!removed || !name)
        gr_candidate_poke(candidate);
}

struct gr_candidate *gr_candidate_for(struct gr_search *search, const char *name)
{
    struct gr_candidate *candidate = search->candidates;

    while (candidate && strcmp(candidate->name, name) != 0)
        candidate = candidate->next;
    if (candidate)
        return candidate;
    candidate = malloc(sizeof *candidate);
    if (!candidate)
        return NULL;
    *candidate = (struct gr_candidate){
        .search = search,
        .next = search->candidates,
        .index = NO_INDEX,
        .watch = {.on_entry = on_listener, .context = candidate},
        .review.handler = {review, candidate},
    };
    (void)snprintf(candidate->name, sizeof candidate->name, "%s", name);
    return search->candidates = candidate;
}

bool gr_candidate_give_index(struct gr_candidate *candidate)
{
    struct gr_search *search = candidate->search;

    if (candidate->index == NO_INDEX && search->count < GPURING_SET_MAX_RINGS) {
        candidate->index = search->count;
        search->indexed[search->count++] = candidate;
        announce(candidate);
    } else if (candidate->index == NO_INDEX) {
        candidate->is_left_out = true;
        memcpy(search->left_out, candidate->name, sizeof search->left_out);
        atomic_store(&search->has_left_out, true); /* partner: gr_finder_check() */
        gr_eventfd_signal(search->news_fd);
    }
    return !candidate->is_left_out;
}

static void forget(struct gr_candidate *candidate)
{
    struct gr_candidate **link = &candidate->search->candidates;
    int inotify = gr_dir_watch_stop(&candidate->watch);

    gr_fd_close(&inotify);
    while (*link != candidate)
        link = &(*link)->next;
    *link = candidate->next;
    free(candidate);
}

void gr_candidate_conclude(struct gr_candidate *candidate, int error)
{
    bool is_news = !error || error != candidate->error;

    candidate->error = error;
    candidate->is_joined = !error;
    if (candidate->index == NO_INDEX)
        return;
    if (error && error != -ENOENT) {
        /* By time, since our own tries look like newcomers in the directory. */
        gr_error_save(&candidate->message);
        candidate->retry_pause =
            gr_earlier(gr_later(candidate->retry_pause * 2, FIRST_RETRY), LONGEST_RETRY);
        candidate->retry_at = gr_now() + candidate->retry_pause;
        candidate->needs_look = true;
    } else {
        candidate->retry_pause = 0;
    }
    if (is_news)
        announce(candidate);
}

/* As in gpuring_list(), a pattern sees neither what a crash left nor another user's rings. */
static bool may_be_a_ring(const char *name)
{
    struct gr_ring_dir dir;
    int error = gr_ring_dir_init(&dir, name);

    if (!error)
        error = gr_ring_dir_open(&dir);
    if (!error)
        error = gr_listener_find_anyone(&dir);
    gr_ring_dir_close(&dir);
    return error != -ENOENT && error != -EACCES;
}

static int look(struct gr_candidate *candidate, struct gpuring_consumer **consumer)
{
    if (candidate->index == NO_INDEX && !may_be_a_ring(candidate->name))
        return -ENOENT;
    gr_loop_lock(&gr_service_thread);
    bool has_index = gr_candidate_give_index(candidate);
    gr_loop_unlock(&gr_service_thread);
    if (!has_index)
        return -ENOSPC;
    return gr_set_join(&candidate->search->terms, candidate->name, candidate->bookmark, consumer);
}

/* While it is busy, nobody else changes the candidate's index, bookmark or to_close. */
static void *run(void *argument)
{
    struct gr_candidate *candidate = argument;
    struct gpuring_consumer *joined = NULL;
    int error = 0;

    prctl(PR_SET_NAME, "gpuring-join");
    if (candidate->to_close)
        gr_set_leave(candidate->to_close);
    else
        error = look(candidate, &joined);
    gr_loop_lock(&gr_service_thread);
    if (!candidate->to_close)
        gr_candidate_conclude(candidate, error);
    candidate->joined = joined;
    candidate->to_close = NULL;
    candidate->is_busy = false;
    review_by(candidate, gr_now());
    gr_loop_unlock(&gr_service_thread);
    return NULL;
}

static void start_thread(struct gr_candidate *candidate, int64_t now)
{
    int error = gr_thread_start(&candidate->thread, run, candidate);

    candidate->has_thread = candidate->is_busy = !error;
    if (error && !candidate->to_close) {
        gr_candidate_conclude(candidate, error);
        candidate->needs_look = true;
    }
    if (error)
        review_by(candidate, now + FIRST_RETRY);
}

static void join_thread(struct gr_candidate *candidate)
{
    if (candidate->has_thread)
        pthread_join(candidate->thread, NULL);
    candidate->has_thread = false;
}

/* Gives 0, or the errno that keeps its directory from being watched. */
static int watch_directory(struct gr_candidate *candidate)
{
    char path[PATH_MAX + sizeof GR_RING_DIR_PREFIX + sizeof candidate->name];
    int number = candidate->watch.number;

    (void)snprintf(path, sizeof path, "%s/" GR_RING_DIR_PREFIX "%s", candidate->search->root,
                   candidate->name);
    if (!gr_dir_watch_entries(&candidate->watch, path))
        return access(path, F_OK) < 0 ? ENOENT : errno;
    if (candidate->watch.number != number) /* a new directory, so perhaps a better ring */
        candidate->retry_at = candidate->retry_pause = 0;
    return 0;
}

/* Does whatever a candidate needs next. It watches before it looks, so that no ring is missed. */
static void review(void *context)
{
    struct gr_candidate *candidate = context;
    int64_t now = gr_now();

    if (candidate->is_busy)
        return;
    join_thread(candidate); /* which has only to return */
    int unwatched = watch_directory(candidate);
    bool is_wanted = !candidate->is_joined && !candidate->is_left_out;
    bool is_due = candidate->needs_look && now >= candidate->retry_at;

    if (candidate->to_close) {
        start_thread(candidate, now);
    } else if (unwatched == ENOENT && candidate->index == NO_INDEX) {
        forget(candidate);
    } else if (is_wanted && unwatched == ENOENT) {
        gr_candidate_conclude(candidate, -ENOENT);
    } else if (is_wanted && is_due) {
        candidate->needs_look = false;
        start_thread(candidate, now);
    } else if (is_wanted && candidate->needs_look) {
        review_by(candidate, candidate->retry_at);
    } else if (is_wanted && unwatched && unwatched != EACCES && unwatched != ENOTDIR) {
        candidate->needs_look = true;
        candidate->retry_at = now + GR_UNWATCHED_PERIOD;
        review_by(candidate, candidate->retry_at);
    }
}

void gr_candidate_take_back(struct gr_candidate *candidate, struct gpuring_consumer *consumer)
{
    candidate->bookmark = gr_set_bookmark(consumer);
    candidate->to_close = consumer;
    candidate->is_joined = candidate->tells_of_leavers = false;
    candidate->needs_look = gr_is_replaced(gr_consumer_current(consumer)->member.control);
    review_by(candidate, gr_now());
}

void gr_candidate_free(struct gr_candidate *candidate)
{
    join_thread(candidate);
    gpuring_consumer_free(candidate->joined);
    gpuring_consumer_free(candidate->to_close);
    free(candidate);
}
