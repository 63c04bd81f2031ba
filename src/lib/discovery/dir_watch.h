/* Hearing of changes to directories, through the process's one inotify instance. All of this needs
 * the service thread's lock. Handlers must not start or stop a watch. */
#ifndef GR_DIR_WATCH_H
#define GR_DIR_WATCH_H

#include "base/event_loop.h"

enum gr_entry_change { GR_ENTRY_ADDED, GR_ENTRY_TOUCHED, GR_ENTRY_REMOVED };

struct gr_dir_watch {
    /* name is NULL if the directory itself has changed, or events were lost. */
    void (*on_entry)(void *context, const char *name, enum gr_entry_change change);
    void *context;

    int number; /* inotify's, or 0 */
    struct gr_dir_watch *next;
};

/* Watches for removals only. Gives false if the user has no instance or watch left. */
bool gr_dir_watch_removals(struct gr_dir_watch *watch, const char *path);

/* Watches for entries that come, go or are touched. Gives false, with errno set, on failure.
 */
bool gr_dir_watch_entries(struct gr_dir_watch *watch, const char *path);

/* Gives -1, or the instance if nothing else is watched. Closing that takes milliseconds, so the
 * caller does it without the lock. */
int gr_dir_watch_stop(struct gr_dir_watch *watch);

#endif
