#include "follow/joiner.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "discovery/service_thread.h"
#include "discovery/waiters.h"
#include "protocol/lineage.h"

#define FIRST_RETRY (50 * GR_MS)
#define LONGEST_RETRY (2 * GR_SECOND)
/* A replacement leaves the name empty for milliseconds. After this long, it has come and gone. */
#define LONGEST_ABSENCE GR_SECOND
#define LONGEST_LOSSY_QUEUE 4
#define GAP_MESSAGE                                                                                \
    "a ring that replaced this one has gone, and it crashed or its frames cannot be counted"

static const struct gr_control *control_of(const struct gr_joined *joined)
{
    return &joined->ring->files.control;
}

static bool is_observer(const struct gr_joiner *joiner)
{
    return joiner->owner->opener.ring_flags & GPURING_OBSERVE;
}

static void update_news(struct gr_joiner *joiner)
{
    /* Partners: gr_follower_poll() and gr_joiner_has_news_after(). */
    atomic_store(&joiner->has_news, joiner->queue || joiner->has_new_error || joiner->has_lingered);
}

static void tell_owner(struct gr_joiner *joiner)
{
    update_news(joiner);
    if (!joiner->owner->opener.giving_up)
        joiner->owner->on_news(joiner);
}

static void review_by(struct gr_joiner *joiner, int64_t due)
{
    if (!joiner->owner->opener.giving_up)
        gr_loop_set_timer_by(&gr_service_thread, &joiner->review, due);
}

void gr_joiner_wake(struct gr_joiner *joiner)
{
    joiner->needs_look = true;
    joiner->deserted_since = 0;
    review_by(joiner, gr_now() + GR_AFTER_CHANGE);
}

/* A replacer that is killed half-way has told the ring's members, and not the directory. */
bool gr_joiner_has_news_after(void *context)
{
    struct gr_joined *joined = context;

    /* Partner: the same exchange, on the other of the caller's thread and the poller. */
    if (!atomic_exchange(&joined->was_found_stale, true)) {
        int cancel_state = gr_cancel_disable();
        gr_loop_lock(&gr_service_thread);
        gr_joiner_wake(joined->joiner);
        gr_loop_unlock(&gr_service_thread);
        gr_cancel_restore(cancel_state);
    }
    return atomic_load(&joined->joiner->has_news); /* partner: update_news() */
}

/* A set that wants a ring's first frames asks its creator to wait, while it is in no ring. */
static void mark_as_waiting(struct gr_joiner *joiner, bool waits)
{
    struct gr_joiner_owner *owner = joiner->owner;

    waits = waits && owner->is_set && !is_observer(joiner) && joiner->start == GR_START_OLDEST;
    if (waits != joiner->is_marked)
        gr_waiters_mark(&owner->mark_fd, &joiner->dir, 0, waits);
    joiner->is_marked = waits;
}

/* One that only attaches has no member, by which a replacer would know to wait for it. */
static void mark_as_following(struct gr_joiner *joiner, bool follows)
{
    if (joiner->newest && !joiner->newest->consumer && !is_observer(joiner))
        gr_waiters_mark(&joiner->owner->mark_fd, &joiner->dir,
                        control_of(joiner->newest)->shape.ring_id, follows);
}

/* == Watching == */

static void on_replacement(void *joiner)
{
    review_by(joiner, gr_now());
}

static void on_root_entry(void *context, const char *entry, enum gr_entry_change change)
{
    struct gr_joiner *joiner = context;

    (void)change;
    if (!entry || strcmp(entry, strrchr(joiner->dir.path, '/') + 1) == 0)
        gr_joiner_wake(joiner);
}

/* Those who only linger or observe bring nobody back, or two sets would keep a ring for ever. */
static void on_dir_entry(void *context, const char *entry, enum gr_entry_change change)
{
    struct gr_joiner *joiner = context;
    uint64_t id = entry ? gr_listener_id(entry) : 0;
    bool has_new_producer = id && change == GR_ENTRY_TOUCHED;

    if (has_new_producer)
        joiner->retry_at = 0;
    if (!entry || has_new_producer ||
        (id && change == GR_ENTRY_ADDED && gr_attachment_kind(id) == GR_ATTACHED_TO_STAY))
        gr_joiner_wake(joiner);
    else if (id && change == GR_ENTRY_REMOVED)
        review_by(joiner, gr_now() + GR_AFTER_CHANGE);
}

/* Gives false if changes may go unheard. The root tells of a directory that comes or opens up. */
static bool watch(struct gr_joiner *joiner)
{
    struct gr_ring_dir root = joiner->dir;
    int number = joiner->dir_watch.number;

    if (!gr_dir_watch_entries(&joiner->root_watch, dirname(root.path)))
        return false;
    if (!gr_dir_watch_entries(&joiner->dir_watch, joiner->dir.path))
        return errno == ENOENT || errno == EACCES || errno == ENOTDIR;
    if (joiner->dir_watch.number != number) /* a new directory, so perhaps a better ring */
        joiner->retry_at = joiner->retry_pause = 0;
    return true;
}

static int stop_watching(struct gr_joiner *joiner)
{
    int inotify = gr_dir_watch_stop(&joiner->dir_watch);

    return inotify < 0 ? gr_dir_watch_stop(&joiner->root_watch) : inotify;
}

static void set_newest(struct gr_joiner *joiner, struct gr_joined *joined)
{
    if (joiner->newest)
        gr_service_remove_watch(joiner->newest->ring->service, &joiner->replacement);
    if (joined) {
        joined->joiner = joiner;
        gr_service_add_watch(joined->ring->service, &joiner->replacement);
    }
    if (joined && joined->consumer) {
        joined->consumer->has_news = gr_joiner_has_news_after;
        joined->consumer->joined = joined;
    }
    mark_as_following(joiner, false);
    joiner->newest = joined;
    mark_as_following(joiner, true);
    mark_as_waiting(joiner, !joined);
    joiner->knows_of_replacement = joiner->has_lingered = false;
    joiner->deserted_since = 0;
}

/* == Joining == */

static void note_success(struct gr_joiner *joiner, struct gr_joined *joined)
{
    bool told_of_gap = joiner->error == -EOWNERDEAD && !joiner->has_new_error;
    struct gr_joined **end = &joiner->queue;

    joined->is_after_gap = joiner->newest && !told_of_gap &&
                           gr_lineage_hides_failure(control_of(joiner->newest), control_of(joined));
    if (joined->consumer)
        gr_reader_resume(&joined->consumer->reader, &joiner->left_at);
    while (*end)
        end = &(*end)->next;
    *end = joined;
    joiner->start = joiner->owner->later_start;
    joiner->error = 0;
    joiner->has_new_error = false;
    joiner->absent_since = joiner->retry_at = joiner->retry_pause = 0;
    if (joiner->owner->opener.giving_up)
        return;
    set_newest(joiner, joined);
    tell_owner(joiner);
}

/* Its message is this thread's. */
static void note_error(struct gr_joiner *joiner, int error)
{
    /* A follower's caller has a timeout of its own, for a ring that does not answer. */
    if (!joiner->is_admitted || (error == -ETIMEDOUT && !joiner->owner->is_set))
        return;
    gr_error_save(&joiner->message);
    if (error == joiner->error)
        return;
    joiner->error = error;
    joiner->has_new_error = true;
    tell_owner(joiner);
}

static void note_absence(struct gr_joiner *joiner, int64_t now)
{
    joiner->start = joiner->owner->later_start;
    joiner->retry_pause = 0;
    if (!joiner->absent_since)
        joiner->absent_since = now;
    mark_as_waiting(joiner, !joiner->newest);
    if (!joiner->newest)
        note_error(joiner, gr_fail(ENOENT, "there is no ring '%s'", joiner->dir.name));
    else if (now >= joiner->absent_since + LONGEST_ABSENCE)
        note_error(joiner, gr_fail(EOWNERDEAD, GAP_MESSAGE));
}

/* It tries again by time, since its own tries look like newcomers in the directory. */
static void note_failure(struct gr_joiner *joiner, int error, int64_t now)
{
    if (joiner->newest)
        gr_explain("cannot follow ring '%s' to its replacement: %s", joiner->dir.name,
                   gpuring_error());
    mark_as_waiting(joiner, false);
    mark_as_following(joiner, false);
    joiner->absent_since = 0;
    joiner->needs_look = true;
    joiner->retry_pause = gr_earlier(gr_later(joiner->retry_pause * 2, FIRST_RETRY), LONGEST_RETRY);
    joiner->retry_at = now + joiner->retry_pause;
    note_error(joiner, error);
}

static void conclude(struct gr_joiner *joiner, int error, struct gr_joined *joined)
{
    const struct gr_consumer *old =
        joiner->newest && error != -ENOENT ? joiner->newest->consumer : NULL;

    if (old)
        gr_membership_note_followed(old->member.control, old->member.id);
    if (joined)
        note_success(joiner, joined);
    else if (error == -ENOENT)
        note_absence(joiner, gr_now());
    else if (!joiner->is_admitted)
        mark_as_waiting(joiner, false);
    else if (error)
        note_failure(joiner, error, gr_now());
    joiner->is_opening = false;
    review_by(joiner, gr_now());
}

/* As in gpuring_list(), a pattern sees neither what a crash left nor another user's rings. */
static int ask_for_admission(struct gr_joiner *joiner)
{
    gr_loop_unlock(&gr_service_thread);
    int error = gr_listener_probe(&joiner->dir);
    gr_loop_lock(&gr_service_thread);
    if (error == -ENOENT || error == -EACCES)
        return error;
    joiner->owner->admit(joiner);
    mark_as_waiting(joiner, joiner->is_admitted);
    return 0;
}

/* A reader that may skip frames does not keep ring after ring while its caller is busy. Gives one
 * to close, whose frames the next ring's lineage counts. */
static struct gr_joined *take_superseded(struct gr_joiner *joiner)
{
    const struct gr_opener *opener = &joiner->owner->opener;
    bool wants_newest = !opener->reads || opener->reader.role == GPURING_LATEST;
    struct gr_joined **link = &joiner->queue;
    unsigned length = 0;

    if (*link && (*link)->is_promised)
        link = &(*link)->next;
    for (const struct gr_joined *joined = *link; joined; joined = joined->next)
        length++;
    if ((!wants_newest && opener->reader.role != GPURING_LOSSY) || opener->giving_up ||
        length <= (wants_newest ? 1 : LONGEST_LOSSY_QUEUE))
        return NULL;
    struct gr_joined *old = *link;
    *link = old->next;
    old->next->is_after_gap |=
        old->is_after_gap || (old->consumer && atomic_load(&control_of(old)->header->crashes));
    old->next = NULL;
    return old;
}

/* On a thread of its own. */
static void try_to_join(void *context)
{
    struct gr_joiner *joiner = context;
    struct gr_joined *joined = NULL;

    gr_loop_lock(&gr_service_thread);
    int error = joiner->is_admitted ? 0 : ask_for_admission(joiner);
    if (!error && joiner->is_admitted) {
        enum gr_start start = joiner->newest ? GR_START_OLDEST : joiner->start;
        bool has_waited = joiner->is_marked;
        gr_loop_unlock(&gr_service_thread);
        error = gr_opener_join(&joiner->owner->opener, &joiner->dir, start, has_waited, &joined);
        gr_loop_lock(&gr_service_thread);
    }
    conclude(joiner, error, joined);
    if (joined && joined->consumer) /* partner: gr_finder_is_joining() */
        atomic_fetch_sub(&joiner->owner->opener.unreported, 1);
    struct gr_joined *superseded = take_superseded(joiner);
    gr_loop_unlock(&gr_service_thread);
    gr_joined_close(superseded);
}

static void start_try(struct gr_joiner *joiner)
{
    int error = gr_background_run(joiner->owner->opener.background, "gpuring-join",
                                  (struct gr_handler){try_to_join, joiner});

    joiner->needs_look = false;
    joiner->is_opening = true;
    if (error)
        conclude(joiner, error, NULL);
}

/* For one that is not in the name's ring. */
static void seek(struct gr_joiner *joiner, bool has_directory, int64_t now)
{
    if (joiner->newest && !joiner->knows_of_replacement) {
        joiner->knows_of_replacement = joiner->needs_look = true;
        joiner->retry_at = 0;
    }
    if (!has_directory)
        note_absence(joiner, now);
    if (joiner->newest && joiner->absent_since && joiner->error != -EOWNERDEAD) {
        int64_t last_look = joiner->absent_since + LONGEST_ABSENCE;
        if (now < last_look)
            review_by(joiner, last_look);
        else
            joiner->needs_look = true;
    }
    if (has_directory && joiner->needs_look && now < joiner->retry_at)
        review_by(joiner, joiner->retry_at);
    else if (has_directory && joiner->needs_look)
        start_try(joiner);
}

/* == Leaving == */

/* Whether only those who would also leave keep the newest ring. */
static bool is_deserted(const struct gr_joiner *joiner)
{
    const struct gpuring *ring = joiner->newest->ring;

    if (gr_is_replaced(&ring->files.control))
        return joiner->error != 0;
    if (is_observer(joiner))
        return gr_ring_is_abandoned(ring);
    return !gr_shared_files_has_lock_before(&ring->files, GR_ATTACHED_TO_LINGER);
}

static void linger(struct gr_joiner *joiner, int64_t now)
{
    bool has_no_future = is_observer(joiner) || joiner->error == -EOWNERDEAD;

    joiner->has_lingered = false;
    update_news(joiner);
    if (!is_deserted(joiner))
        joiner->deserted_since = 0;
    else if (!joiner->deserted_since)
        joiner->deserted_since = now;
    int64_t due =
        gr_time_after(joiner->deserted_since, has_no_future ? 0 : joiner->owner->linger_ns);
    if (joiner->deserted_since && now < due) {
        review_by(joiner, due);
    } else if (joiner->deserted_since) {
        joiner->has_lingered = true;
        tell_owner(joiner);
    }
}

/* In this order, so that a producer cannot come and go between the two looks. One that comes later
 * announces itself, which the service thread hears only after we have left. */
static bool is_used_up(const struct gr_joined *joined)
{
    const struct gr_control *control = control_of(joined);

    /* One that is leaving has yet to record its ending. */
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS && !gr_is_replaced(control); member++)
        if (gr_member_state(control, member) > GR_CLEANING &&
            gr_role(control, member) == GPURING_PRODUCER)
            return false;
    if (!joined->consumer)
        return true;
    enum gr_outcome outcome = gr_reader_peek(&joined->consumer->reader, false);
    return outcome == GR_WAIT_WAKEUP || outcome == GR_STALE;
}

bool gr_joiner_leave(struct gr_joiner *joiner)
{
    if (!joiner->has_lingered || joiner->queue || joiner->has_new_error)
        return false;
    struct gr_joined *joined = joiner->newest;
    bool leaves = joiner->deserted_since && is_deserted(joiner) && is_used_up(joined);

    joiner->has_lingered = false;
    joiner->deserted_since = 0;
    update_news(joiner);
    review_by(joiner, gr_now() + (leaves ? 0 : FIRST_RETRY));
    if (!leaves)
        return false;
    joiner->needs_look = is_observer(joiner) || gr_is_replaced(control_of(joined));
    if (joined->consumer)
        joiner->left_at = gr_reader_place(&joined->consumer->reader);
    if (!joiner->error || joiner->error == -EOWNERDEAD)
        joiner->error = -ENOENT;
    else
        joiner->has_new_error = true; /* the name's ring is still there, and still unread */
    joiner->absent_since = gr_now();
    set_newest(joiner, NULL);
    update_news(joiner);
    return true;
}

/* == The whole == */

/* Does whatever is next. It watches before it looks, so that no ring is missed. */
static void review(void *context)
{
    struct gr_joiner *joiner = context;
    bool seeks = !joiner->newest || gr_is_replaced(control_of(joiner->newest));
    int64_t now = gr_now();

    if (joiner->is_opening)
        return;
    if (!seeks && !joiner->owner->is_set) {
        int inotify = stop_watching(joiner);
        gr_fd_close(&inotify);
        return;
    }
    if (!watch(joiner)) {
        if (!joiner->needs_look)
            joiner->retry_at = now + GR_UNWATCHED_PERIOD;
        joiner->needs_look = true;
        review_by(joiner, now + GR_UNWATCHED_PERIOD);
    }
    bool has_directory = access(joiner->dir.path, F_OK) == 0 || errno != ENOENT;
    if (seeks)
        seek(joiner, has_directory, now);
    if (joiner->newest && joiner->owner->is_set)
        linger(joiner, now);
    if (!joiner->is_admitted && !has_directory)
        joiner->owner->discard(joiner);
}

void gr_joiner_start(struct gr_joiner *joiner, struct gr_joined *first)
{
    joiner->replacement.handler = (struct gr_handler){on_replacement, joiner};
    joiner->root_watch = (struct gr_dir_watch){.on_entry = on_root_entry, .context = joiner};
    joiner->dir_watch = (struct gr_dir_watch){.on_entry = on_dir_entry, .context = joiner};
    joiner->review.handler = (struct gr_handler){review, joiner};
    set_newest(joiner, first);
    if (!first)
        gr_joiner_wake(joiner);
}

int gr_joiner_peek(struct gr_joiner *joiner)
{
    if (joiner->queue && joiner->queue->is_after_gap) {
        joiner->queue->is_after_gap = false;
        return gr_fail_quickly(EOWNERDEAD, GAP_MESSAGE);
    }
    if (joiner->queue)
        joiner->queue->is_promised = true;
    if (joiner->queue || !joiner->has_new_error)
        return joiner->queue ? 0 : -EAGAIN;
    joiner->has_new_error = false;
    update_news(joiner);
    gr_error_restore(&joiner->message);
    return joiner->error;
}

struct gr_joined *gr_joiner_pop(struct gr_joiner *joiner)
{
    struct gr_joined *joined = joiner->queue;

    if (joined) {
        joiner->queue = joined->next;
        joined->next = NULL;
        update_news(joiner);
    }
    return joined;
}

bool gr_joiner_is_idle(const struct gr_joiner *joiner)
{
    return joiner->error == -ENOENT && !joiner->has_new_error && !joiner->is_opening;
}

void gr_joiner_dismiss(struct gr_joiner *joiner)
{
    joiner->is_admitted = false;
    joiner->error = 0;
    review_by(joiner, gr_now());
}

void gr_joiner_mark_again(struct gr_joiner *joiner)
{
    joiner->is_marked = false;
    mark_as_following(joiner, true);
    gr_joiner_wake(joiner);
}

int gr_joiner_stop(struct gr_joiner *joiner)
{
    gr_loop_set_timer(&gr_service_thread, &joiner->review, GR_NEVER);
    set_newest(joiner, NULL);
    mark_as_waiting(joiner, false);
    return stop_watching(joiner);
}
