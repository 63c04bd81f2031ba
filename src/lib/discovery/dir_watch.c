#include "discovery/dir_watch.h"

#include <stdalign.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/fork_safe.h"
#include "discovery/service_thread.h"

#define REMOVALS (IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF)
#define ARRIVALS (IN_CREATE | IN_MOVED_TO | IN_ATTRIB)

static int instance = -1;
static struct gr_dir_watch *watches;

static void forget_parents_watches(void)
{
    instance = -1;
    watches = NULL;
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_parents_watches);
}

static void tell(const struct gr_dir_watch *watch, const struct inotify_event *event)
{
    enum gr_entry_change change = event->mask & IN_ATTRIB  ? GR_ENTRY_TOUCHED
                                  : event->mask & ARRIVALS ? GR_ENTRY_ADDED
                                                           : GR_ENTRY_REMOVED;

    if (event->wd == watch->number || event->mask & IN_Q_OVERFLOW)
        watch->on_entry(watch->context, event->len ? event->name : NULL, change);
}

static void read_events(void *unused)
{
    alignas(struct inotify_event) char events[4096];
    ssize_t size = read(instance, events, sizeof events);

    (void)unused;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        for (const struct gr_dir_watch *watch = watches; watch; watch = watch->next)
            tell(watch, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static bool open_instance(void)
{
    static struct gr_handler handler = {.run = read_events};

    gr_fd_begin();
    instance = gr_fd_end(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (instance >= 0 && gr_loop_add(&gr_service_thread, instance, EPOLLIN, &handler))
        gr_fd_close(&instance);
    return instance >= 0;
}

/* Attachments to one ring share a number. */
static void unlist(struct gr_dir_watch *watch)
{
    bool shared = false;

    if (!watch->number)
        return;
    for (struct gr_dir_watch **link = &watches; *link;) {
        if (*link == watch) {
            *link = watch->next;
        } else {
            shared |= (*link)->number == watch->number;
            link = &(*link)->next;
        }
    }
    if (!shared)
        inotify_rm_watch(instance, watch->number);
    watch->number = 0;
}

static bool start(struct gr_dir_watch *watch, const char *path, uint32_t events)
{
    if (instance < 0 && !open_instance())
        return false;
    int number = inotify_add_watch(instance, path, events | IN_MASK_ADD);
    if (number > 0 && number != watch->number) {
        unlist(watch);
        watch->number = number;
        watch->next = watches;
        watches = watch;
    }
    return number > 0;
}

bool gr_dir_watch_removals(struct gr_dir_watch *watch, const char *path)
{
    return start(watch, path, REMOVALS);
}

bool gr_dir_watch_entries(struct gr_dir_watch *watch, const char *path)
{
    return start(watch, path, ARRIVALS | REMOVALS | IN_ONLYDIR | IN_DONT_FOLLOW);
}

int gr_dir_watch_stop(struct gr_dir_watch *watch)
{
    int unused = -1;

    unlist(watch);
    if (!watches) {
        gr_loop_remove(&gr_service_thread, instance);
        unused = instance;
        instance = -1;
    }
    return unused;
}
