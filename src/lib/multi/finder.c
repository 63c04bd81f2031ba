#include "multi/finder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/directory.h"
#include "base/name.h"
#include "discovery/service_thread.h"
#include "multi/candidate.h"

/* What changes is under the service thread's lock. */
struct gr_finder {
    struct gr_search search;
    struct gr_dir_watch watch;
    struct gr_timer scan;
    uint32_t name_count;
    char names[][GPURING_MAX_NAME + 1];
};

/* == Names == */

static bool is_pattern(const char *name)
{
    return strpbrk(name, "*?[") != NULL;
}

static bool matches(const struct gr_finder *finder, const char *name)
{
    for (uint32_t i = 0; i < finder->name_count; i++) {
        const char *wanted = finder->names[i];
        if (!strcmp(wanted, name) || (is_pattern(wanted) && !fnmatch(wanted, name, 0)))
            return true;
    }
    return false;
}

static int check_names(const char *const *names, uint32_t count)
{
    struct gr_ring_dir dir;
    int error = 0;

    if (!names || !count || count > GPURING_SET_MAX_RINGS)
        return gr_fail(EINVAL, "a set needs 1 to %d names or patterns", GPURING_SET_MAX_RINGS);
    for (uint32_t i = 0; i < count && !error; i++)
        error = gr_ring_dir_init(&dir, names[i]);
    return error;
}

/* == The directory of all rings == */

static void scan_by(struct gr_finder *finder, int64_t due)
{
    if (!finder->scan.due || finder->scan.due > due)
        gr_loop_set_timer(&gr_service_thread, &finder->scan, due);
}

static void note_entry(const char *entry, void *context)
{
    struct gr_finder *finder = context;
    const size_t prefix = strlen(GR_RING_DIR_PREFIX);

    if (strncmp(entry, GR_RING_DIR_PREFIX, prefix) != 0 || !matches(finder, entry + prefix) ||
        gr_name_check("ring name", entry + prefix, GPURING_MAX_NAME))
        return;
    struct gr_candidate *candidate = gr_candidate_for(&finder->search, entry + prefix);
    if (candidate)
        gr_candidate_poke(candidate);
    else
        scan_by(finder, gr_now() + GR_UNWATCHED_PERIOD);
}

static void on_directory(void *finder, const char *entry, bool removed)
{
    (void)removed;
    if (entry)
        note_entry(entry, finder);
    else
        scan_by(finder, gr_now() + GR_AFTER_CHANGE);
}

static void scan(void *context)
{
    struct gr_finder *finder = context;
    bool watched = gr_dir_watch_entries(&finder->watch, finder->search.root);

    gr_fd_begin();
    int fd = gr_fd_end(open(finder->search.root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0 || gr_directory_walk(fd, note_entry, finder) < 0 || !watched)
        scan_by(finder, gr_now() + GR_UNWATCHED_PERIOD);
    gr_fd_close(&fd);
}

/* == For the set == */

static int add_ring(struct gr_finder *finder, const char *name, bool is_named)
{
    struct gr_candidate *candidate = gr_candidate_for(&finder->search, name);

    if (!candidate)
        return gr_fail(ENOMEM, "out of memory");
    candidate->is_named |= is_named;
    gr_candidate_give_index(candidate);
    return 0;
}

static int add_if_matching(const char *name, void *finder)
{
    return matches(finder, name) ? add_ring(finder, name, false) : 0;
}

/* The service thread does not know of the finder yet. */
static int add_first_rings(struct gr_finder *finder)
{
    bool has_pattern = false;
    int error = 0;

    for (uint32_t i = 0; i < finder->name_count && !error; i++) {
        if (is_pattern(finder->names[i]))
            has_pattern = true;
        else
            error = add_ring(finder, finder->names[i], true);
    }
    return error || !has_pattern ? error : gpuring_list(add_if_matching, finder);
}

static void start(struct gr_finder *finder)
{
    gr_loop_lock(&gr_service_thread);
    for (struct gr_candidate *candidate = finder->search.candidates; candidate;
         candidate = candidate->next)
        gr_candidate_poke(candidate);
    scan_by(finder, gr_now());
    gr_loop_unlock(&gr_service_thread);
}

static void discard(struct gr_finder *finder)
{
    for (struct gr_candidate *candidate = finder->search.candidates; candidate;) {
        struct gr_candidate *next = candidate->next;
        gr_candidate_free(candidate);
        candidate = next;
    }
    free(finder);
}

int gr_finder_new(const char *const *names, uint32_t count,
                  const struct gpuring_set_options *options, int news_fd, struct gr_finder **result)
{
    int error = check_names(names, count);

    if (error)
        return error;
    struct gr_finder *finder = calloc(1, sizeof *finder + count * sizeof *finder->names);
    if (!finder)
        return gr_fail(ENOMEM, "out of memory");
    finder->search.news_fd = news_fd;
    finder->watch = (struct gr_dir_watch){.on_entry = on_directory, .context = finder};
    finder->scan.handler = (struct gr_handler){scan, finder};
    finder->name_count = count;
    for (uint32_t i = 0; i < count; i++)
        memcpy(finder->names[i], names[i], strlen(names[i]) + 1);

    error = gr_set_terms_init(&finder->search.terms, options);
    if (!error)
        error = gr_ring_dir_root(finder->search.root);
    if (!error)
        error = add_first_rings(finder);
    if (!error)
        error = gr_loop_retain(&gr_service_thread);
    if (error) {
        discard(finder);
        return error;
    }
    start(finder);
    *result = finder;
    return 0;
}

void gr_finder_free(struct gr_finder *finder)
{
    gr_loop_lock(&gr_service_thread);
    /* Partner: gr_deadline_check(). */
    __atomic_store_n(&finder->search.terms.giving_up, 1, __ATOMIC_SEQ_CST);
    gr_loop_set_timer(&gr_service_thread, &finder->scan, GR_NEVER);
    int inotify = gr_dir_watch_stop(&finder->watch);
    for (struct gr_candidate *candidate = finder->search.candidates; candidate;
         candidate = candidate->next) {
        gr_loop_set_timer(&gr_service_thread, &candidate->review, GR_NEVER);
        if (inotify < 0)
            inotify = gr_dir_watch_stop(&candidate->watch);
    }
    gr_loop_unlock(&gr_service_thread);
    gr_fd_close(&inotify);
    discard(finder);
    gr_loop_release(&gr_service_thread);
}

const struct gpuring_set_options *gr_finder_options(const struct gr_finder *finder)
{
    return &finder->search.terms.options;
}

bool gr_finder_collect(struct gr_finder *finder, struct gr_report *report)
{
    struct gr_candidate *candidate = NULL;

    if (!atomic_load(&finder->search.has_news)) /* partner: announce() */
        return false;
    gr_loop_lock(&gr_service_thread);
    for (uint32_t i = 0; i < finder->search.count && !candidate; i++)
        if (finder->search.indexed[i]->has_news)
            candidate = finder->search.indexed[i];
    if (candidate) {
        *report = (struct gr_report){
            .index = candidate->index,
            .name = candidate->name,
            .is_named = candidate->is_named,
            .consumer = candidate->joined,
            .error = candidate->error,
            .someone_left = candidate->someone_left,
        };
        candidate->joined = NULL;
        candidate->has_news = candidate->someone_left = false;
    } else {
        atomic_store(&finder->search.has_news, false);
    }
    gr_loop_unlock(&gr_service_thread);
    return candidate != NULL;
}

int gr_finder_check(struct gr_finder *finder)
{
    if (!atomic_load(&finder->search.has_left_out)) /* partner: gr_candidate_give_index() */
        return 0;
    gr_loop_lock(&gr_service_thread);
    atomic_store(&finder->search.has_left_out, false);
    int error = gr_fail(ENOSPC, "ring '%s' is left out: a set can meet %d rings, so make a new one",
                        finder->search.left_out, GPURING_SET_MAX_RINGS);
    gr_loop_unlock(&gr_service_thread);
    return error;
}

bool gr_finder_leave(struct gr_finder *finder, uint32_t index, struct gpuring_consumer *consumer)
{
    struct gr_candidate *candidate = finder->search.indexed[index];

    gr_loop_lock(&gr_service_thread);
    bool leaves = gr_set_can_leave(consumer);
    if (leaves)
        gr_candidate_take_back(candidate, consumer);
    else
        candidate->tells_of_leavers = true;
    gr_loop_unlock(&gr_service_thread);
    return leaves;
}

void gr_finder_retry(struct gr_finder *finder, uint32_t index, struct gpuring_consumer *consumer,
                     int error)
{
    gr_loop_lock(&gr_service_thread);
    gr_candidate_take_back(finder->search.indexed[index], consumer);
    gr_candidate_conclude(finder->search.indexed[index], error);
    gr_loop_unlock(&gr_service_thread);
}

void gr_finder_reason(struct gr_finder *finder, uint32_t index, char text[GPURING_ERROR_SIZE])
{
    gr_loop_lock(&gr_service_thread);
    memcpy(text, finder->search.indexed[index]->message.text, GPURING_ERROR_SIZE);
    gr_loop_unlock(&gr_service_thread);
}
