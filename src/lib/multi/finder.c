#include "multi/finder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/directory.h"
#include "base/eventfd.h"
#include "discovery/service_thread.h"

/* One name. Its joiner is admitted while it has an index. */
struct entry {
    struct gr_joiner joiner; /* first, so that it leads back here */
    LIST_ENTRY(entry) all;
    STAILQ_ENTRY(entry) reports;
    uint32_t index;
    bool is_named, is_new, has_report;
    bool needs_index, was_refused;
};

/* What changes is under the service thread's lock. */
struct gr_finder {
    struct gr_joiner_owner owner; /* first, likewise */
    int news_fd;
    char root[PATH_MAX];
    struct gr_dir_watch watch, parent_watch;
    struct gr_timer scan;
    LIST_HEAD(, entry) entries;
    STAILQ_HEAD(, entry) reports;
    atomic_bool has_reports, lacks_indexes; /* the set reads these two without the lock */
    uint32_t indexes;                       /* how many are in use */
    enum gr_start start;                    /* for the joiners that are made next */
    uint32_t pattern_count;
    char patterns[][GPURING_MAX_NAME + 1];
};

static struct gr_finder *finder_of(const struct gr_joiner *joiner)
{
    return (struct gr_finder *)joiner->owner;
}

/* == Indexes and reports == */

static void report(struct gr_joiner *joiner)
{
    struct gr_finder *finder = finder_of(joiner);
    struct entry *entry = (struct entry *)joiner;

    if (!entry->has_report)
        STAILQ_INSERT_TAIL(&finder->reports, entry, reports);
    entry->has_report = true;
    if (!atomic_exchange(&finder->has_reports, true)) /* partner: gr_finder_collect() */
        gr_eventfd_signal(finder->news_fd);
}

bool gr_finder_is_joining(const struct gr_finder *finder)
{
    return atomic_load(&finder->owner.opener.unreported); /* partner: try_to_join() */
}

bool gr_finder_collect(struct gr_finder *finder, struct gr_report *report)
{
    if (!atomic_load(&finder->has_reports)) /* partner: report() */
        return false;
    gr_loop_lock(&gr_service_thread);
    struct entry *entry = STAILQ_FIRST(&finder->reports);
    STAILQ_REMOVE_HEAD(&finder->reports, reports);
    *report = (struct gr_report){entry->index, &entry->joiner, entry->is_new, entry->is_named};
    entry->has_report = entry->is_new = false;
    atomic_store(&finder->has_reports, !STAILQ_EMPTY(&finder->reports));
    gr_loop_unlock(&gr_service_thread);
    return true;
}

static void give_index(struct entry *entry, uint32_t index)
{
    entry->index = index;
    entry->is_new = entry->joiner.is_admitted = true;
    entry->needs_index = entry->was_refused = false;
    report(&entry->joiner);
}

static void admit(struct gr_joiner *joiner)
{
    struct gr_finder *finder = finder_of(joiner);
    struct entry *entry = (struct entry *)joiner;

    if (!joiner->is_admitted && finder->indexes < GPURING_SET_MAX_RINGS) {
        give_index(entry, finder->indexes++);
    } else if (!joiner->is_admitted) {
        entry->needs_index = true;
        atomic_store(&finder->lacks_indexes, true); /* partner: gr_finder_reuse_indexes() */
        gr_eventfd_signal(finder->news_fd);
    }
}

static bool take_index_of_longest_gone(struct gr_finder *finder, struct entry *taker)
{
    struct entry *entry, *oldest = NULL;

    LIST_FOREACH (entry, &finder->entries, all) {
        if (entry->joiner.is_admitted && !entry->is_named && !entry->has_report &&
            gr_joiner_is_idle(&entry->joiner) &&
            (!oldest || entry->joiner.absent_since < oldest->joiner.absent_since))
            oldest = entry;
    }
    if (!oldest)
        return false;
    gr_joiner_dismiss(&oldest->joiner);
    give_index(taker, oldest->index);
    gr_joiner_wake(&taker->joiner);
    return true;
}

int gr_finder_reuse_indexes(struct gr_finder *finder)
{
    struct entry *entry;
    bool lacks = false;
    int error = 0;

    if (!atomic_load(&finder->lacks_indexes)) /* partner: admit() */
        return 0;
    gr_loop_lock(&gr_service_thread);
    LIST_FOREACH (entry, &finder->entries, all) {
        if (!entry->needs_index || (!lacks && take_index_of_longest_gone(finder, entry)))
            continue;
        lacks = true;
        if (!error && !entry->was_refused) {
            entry->was_refused = true;
            error =
                gr_fail(ENOSPC, "ring '%s' is left out until another goes: a set has at most %d",
                        entry->joiner.dir.name, GPURING_SET_MAX_RINGS);
        }
    }
    atomic_store(&finder->lacks_indexes, lacks);
    gr_loop_unlock(&gr_service_thread);
    return error;
}

/* == Names == */

/* Finds or makes a name's entry. */
static int entry_for(struct gr_finder *finder, const char *name, struct entry **result)
{
    struct entry *entry;

    LIST_FOREACH (entry, &finder->entries, all) {
        *result = entry;
        if (strcmp(entry->joiner.dir.name, name) == 0)
            return 0;
    }
    *result = entry = calloc(1, sizeof *entry);
    int error = entry ? gr_ring_dir_locate(&entry->joiner.dir, finder->root, name)
                      : gr_fail(ENOMEM, "out of memory");
    if (error) {
        free(entry);
        return error;
    }
    entry->joiner.owner = &finder->owner;
    entry->joiner.start = finder->start;
    gr_joiner_start(&entry->joiner, NULL);
    LIST_INSERT_HEAD(&finder->entries, entry, all);
    return 0;
}

static void discard(struct gr_joiner *joiner)
{
    int inotify = gr_joiner_stop(joiner);

    gr_fd_close(&inotify);
    LIST_REMOVE((struct entry *)joiner, all);
    free(joiner);
}

static bool fits(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_PERIOD) == 0 || strcmp(pattern, name) == 0;
}

static bool matches(const struct gr_finder *finder, const char *name)
{
    for (uint32_t i = 0; i < finder->pattern_count; i++)
        if (fits(finder->patterns[i], name))
            return true;
    return false;
}

const char *gr_finder_next_unmatched(struct gr_finder *finder, uint32_t *position)
{
    const char *pattern = NULL;
    struct entry *entry;

    gr_loop_lock(&gr_service_thread);
    while (!pattern && *position < finder->pattern_count) {
        pattern = finder->patterns[(*position)++];
        for (entry = LIST_FIRST(&finder->entries); entry && pattern; entry = LIST_NEXT(entry, all))
            if (entry->joiner.is_admitted && fits(pattern, entry->joiner.dir.name))
                pattern = NULL;
    }
    gr_loop_unlock(&gr_service_thread);
    return pattern;
}

static void scan_after(struct gr_finder *finder, int64_t pause)
{
    gr_loop_set_timer_by(&gr_service_thread, &finder->scan, gr_now() + pause);
}

/* Handlers of watches may not start others, so the joiner does that later. */
static void note_directory(const char *directory, void *finder)
{
    const size_t prefix = strlen(GR_RING_DIR_PREFIX);
    struct entry *entry;

    if (strncmp(directory, GR_RING_DIR_PREFIX, prefix) == 0 &&
        matches(finder, directory + prefix) &&
        entry_for(finder, directory + prefix, &entry) == -ENOMEM)
        scan_after(finder, GR_UNWATCHED_PERIOD);
}

static void on_root_entry(void *finder, const char *directory, enum gr_entry_change change)
{
    if (!directory)
        scan_after(finder, GR_AFTER_CHANGE);
    else if (change != GR_ENTRY_REMOVED)
        note_directory(directory, finder);
}

/* A directory that is removed while anyone has it open tells only its parent. */
static void on_parent_entry(void *context, const char *name, enum gr_entry_change change)
{
    struct gr_finder *finder = context;

    if (change == GR_ENTRY_REMOVED && (!name || strcmp(name, strrchr(finder->root, '/') + 1) == 0))
        scan_after(finder, GR_AFTER_CHANGE);
}

static bool watch_root(struct gr_finder *finder)
{
    int number = finder->watch.number;
    char parent[PATH_MAX];
    struct entry *entry;

    gr_dir_watch_removals(&finder->parent_watch, dirname(memcpy(parent, finder->root, PATH_MAX)));
    bool watched = gr_dir_watch_entries(&finder->watch, finder->root);
    if (number && number != finder->watch.number) {
        gr_fd_close(&finder->owner.mark_fd);
        LIST_FOREACH (entry, &finder->entries, all)
            gr_joiner_mark_again(&entry->joiner);
    }
    return watched;
}

static void scan(void *context)
{
    struct gr_finder *finder = context;
    bool watched = watch_root(finder);

    gr_fd_begin();
    int fd = gr_fd_end(open(finder->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0 || gr_directory_walk(fd, note_directory, finder) < 0 || !watched)
        scan_after(finder, GR_UNWATCHED_PERIOD);
    gr_fd_close(&fd);
}

/* == Starting and stopping == */

static int add_ring(struct gr_finder *finder, const char *name, bool is_named)
{
    struct entry *entry;

    gr_loop_lock(&gr_service_thread);
    int error = entry_for(finder, name, &entry);
    if (!error) {
        entry->is_named |= is_named;
        admit(&entry->joiner);
    }
    gr_loop_unlock(&gr_service_thread);
    return error;
}

static int add_if_matching(const char *name, void *finder)
{
    return matches(finder, name) ? add_ring(finder, name, false) : 0;
}

static int add_first_rings(struct gr_finder *finder, const char *const *names, uint32_t count,
                           bool has_patterns)
{
    struct gr_ring_dir dir;
    int error = gr_ring_dir_root(finder->root);

    for (uint32_t i = 0; i < count && !error; i++)
        error = gr_ring_dir_locate(&dir, finder->root, names[i]);
    for (uint32_t i = 0; i < count && !error; i++) {
        if (has_patterns && strpbrk(names[i], "*?["))
            memcpy(finder->patterns[finder->pattern_count++], names[i], strlen(names[i]) + 1);
        else
            error = add_ring(finder, names[i], true);
    }
    if (!error && finder->pattern_count)
        error = gpuring_list(add_if_matching, finder);
    if (error)
        return error;
    gr_loop_lock(&gr_service_thread);
    finder->start = finder->owner.later_start;
    scan(finder);
    gr_loop_unlock(&gr_service_thread);
    return 0;
}

static int init(struct gr_finder *finder, const struct gpuring_set_options *options)
{
    bool gives_events = options->flags & GPURING_SET_EVENTS;
    bool lingers = options->linger_ns > 0;

    finder->start = options->reader ? gr_consumer_start(options->reader) : GR_START_OLDEST;
    finder->owner = (struct gr_joiner_owner){
        .on_news = report,
        .is_set = true,
        .mark_fd = -1,
        .linger_ns = options->linger_ns,
        .later_start =
            gives_events || options->flags & GPURING_SET_LOSSLESS ? GR_START_OLDEST : finder->start,
        .admit = admit,
        .discard = discard,
    };
    finder->watch = (struct gr_dir_watch){.on_entry = on_root_entry, .context = finder};
    finder->parent_watch = (struct gr_dir_watch){.on_entry = on_parent_entry, .context = finder};
    finder->scan.handler = (struct gr_handler){scan, finder};
    STAILQ_INIT(&finder->reports);
    return gr_opener_init(&finder->owner.opener, NULL,
                          options->ring_flags | (lingers ? GR_LINGER : 0), options->reader);
}

int gr_finder_new(const char *const *names, uint32_t count,
                  const struct gpuring_set_options *options, int news_fd, struct gr_finder **result)
{
    if (!names || !count || count > GPURING_SET_MAX_RINGS)
        return gr_fail(EINVAL, "a set needs 1 to %d names or patterns", GPURING_SET_MAX_RINGS);
    struct gr_finder *finder = calloc(1, sizeof *finder + count * sizeof *finder->patterns);
    int error = finder ? gr_loop_retain(&gr_service_thread) : gr_fail(ENOMEM, "out of memory");

    if (error) {
        free(finder);
        return error;
    }
    finder->news_fd = news_fd;
    error = init(finder, options);
    if (!error)
        error = add_first_rings(finder, names, count, !(options->flags & GPURING_SET_EXACT_NAMES));
    if (error) {
        gr_finder_stop(finder);
        gr_finder_free(finder);
    } else {
        *result = finder;
    }
    return error;
}

void gr_finder_stop(struct gr_finder *finder)
{
    struct entry *entry;

    gr_loop_lock(&gr_service_thread);
    gr_opener_give_up(&finder->owner.opener);
    gr_loop_set_timer(&gr_service_thread, &finder->scan, GR_NEVER);
    int inotify = gr_dir_watch_stop(&finder->parent_watch);
    if (inotify < 0)
        inotify = gr_dir_watch_stop(&finder->watch);
    LIST_FOREACH (entry, &finder->entries, all) {
        int unused = gr_joiner_stop(&entry->joiner);
        inotify = unused < 0 ? inotify : unused;
    }
    gr_loop_unlock(&gr_service_thread);
    gr_fd_close(&inotify);
}

void gr_finder_free(struct gr_finder *finder)
{
    gr_background_finish(finder->owner.opener.background);
    for (struct entry *entry = LIST_FIRST(&finder->entries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, all);
        gr_joined_close(entry->joiner.queue);
        free(entry);
    }
    gr_fd_close(&finder->owner.mark_fd);
    gr_loop_release(&gr_service_thread);
    free(finder);
}
