#include "discovery/service.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "discovery/dir_watch.h"
#include "discovery/peers.h"
#include "discovery/service_thread.h"
#include "protocol/membership.h"

/* Closing an inotify instance takes milliseconds, which a brief attachment should not pay. */
#define FIRST_CHECK (100 * GR_MS)
/* Lets an rm -r finish before the listener comes back. */
#define AFTER_DELETION (5 * GR_MS)
/* When the listener cannot be put back, or the user has no inotify instance left. */
#define CHECK_PERIOD (250 * GR_MS)
#define AFTER_FAILURE (20 * GR_MS)

struct gr_service {
    struct gr_ring_dir *dir;
    struct gr_listener *listener;
    struct gr_shared_files *files;
    gid_t group;
    struct gr_handler on_connection;
    struct gr_timer check, resume;
    struct gr_dir_watch dir_watch;
    struct gr_replacement_watch *watches;
    bool must_greet; /* since the listener came back */
    struct gr_peers peers;
    struct gr_handler on_memory;
};

static void start_answering(void *context)
{
    struct gr_service *service = context;
    int fd = service->listener->fd;

    if (fd >= 0 && gr_loop_add(&gr_service_thread, fd, EPOLLIN, &service->on_connection))
        gr_loop_set_timer(&gr_service_thread, &service->resume, gr_now() + AFTER_FAILURE);
}

static void close_listener(struct gr_service *service)
{
    gr_loop_set_timer(&gr_service_thread, &service->resume, GR_NEVER);
    gr_loop_remove(&gr_service_thread, service->listener->fd);
    gr_listener_close(service->listener, service->dir);
}

static void answer(void *context)
{
    struct gr_service *service = context;
    int socket = gr_listener_accept(service->listener);

    if (socket >= 0) {
        gr_peers_accept(&service->peers, socket);
    } else if (errno != EAGAIN) { /* out of descriptors: the listener would stay readable */
        gr_loop_remove(&gr_service_thread, service->listener->fd);
        gr_loop_set_timer(&gr_service_thread, &service->resume, gr_now() + AFTER_FAILURE);
    }
}

static void restore_listener(struct gr_service *service)
{
    close_listener(service);
    if (gr_ring_dir_make_at_once(service->dir, service->group) == 0 &&
        gr_listener_open(service->listener, service->dir) == 0)
        service->must_greet = gr_peers_greet(&service->peers) != 0;
    gr_fd_close(&service->dir->fd);
    if (gr_membership_live(&service->files->control, GR_PRODUCERS))
        gr_listener_touch(service->listener, service->dir); /* as it could not meanwhile */
    start_answering(service);
}

static void announce_replacement(struct gr_service *service)
{
    close_listener(service);
    for (const struct gr_replacement_watch *watch = service->watches; watch; watch = watch->next)
        watch->handler.run(watch->handler.context);
}

/* Gives the time of the next check. */
static int64_t keep_listener(struct gr_service *service)
{
    bool watched = gr_dir_watch_removals(&service->dir_watch, service->dir->path);

    if (gr_is_replaced(&service->files->control)) {
        announce_replacement(service);
        return GR_NEVER;
    }
    if (gr_listener_is_visible(service->listener, service->dir)) {
        service->must_greet = service->must_greet && gr_peers_greet(&service->peers) != 0;
        return watched && !service->must_greet ? GR_NEVER : gr_now() + CHECK_PERIOD;
    }
    restore_listener(service);
    return gr_now() + (service->listener->fd >= 0 ? AFTER_DELETION : CHECK_PERIOD);
}

static void check(void *context)
{
    struct gr_service *service = context;

    gr_loop_set_timer(&gr_service_thread, &service->check, keep_listener(service));
}

static void check_soon(struct gr_service *service)
{
    gr_loop_set_timer_by(&gr_service_thread, &service->check, gr_now() + AFTER_DELETION);
}

static void on_entry(void *context, const char *name, enum gr_entry_change change)
{
    struct gr_service *service = context;

    if (change == GR_ENTRY_REMOVED && (!name || gr_listener_id(name) == service->listener->id))
        check_soon(service);
}

/* A peer that has died may have left a growth, or the last move out of a generation, untold. A
 * failure here is met again by the member that needs the memory. */
static void look_at_memory(void *context)
{
    struct gr_service *service = context;

    if (!service->files->control.shape.grows)
        return;
    gr_generations_catch_up(&service->files->generations, &service->files->control);
    service->on_memory.run(service->on_memory.context);
}

void gr_service_announce_memory(struct gr_service *service)
{
    gr_peers_tell_of_memory(&service->peers);
    service->on_memory.run(service->on_memory.context);
}

int gr_service_start(struct gr_service **result, struct gr_ring_dir *dir,
                     struct gr_listener *listener, struct gr_shared_files *files,
                     struct gr_handler on_memory, gr_death_handler *on_death)
{
    struct gr_service *service = malloc(sizeof *service);
    int error = service ? gr_loop_retain(&gr_service_thread) : gr_fail(ENOMEM, "out of memory");

    if (error) {
        free(service);
        return error;
    }
    *service = (struct gr_service){
        .dir = dir,
        .listener = listener,
        .files = files,
        .group = dir->group,
        .on_memory = on_memory,
        .on_connection = {answer, service},
        .check.handler = {check, service},
        .resume.handler = {start_answering, service},
        .dir_watch = {.on_entry = on_entry, .context = service},
    };
    gr_peers_init(&service->peers, dir, files, listener->id);
    service->peers.after_review = (struct gr_handler){look_at_memory, service};
    service->peers.on_death = on_death;

    gr_loop_lock(&gr_service_thread);
    /* Here and not on the thread: the peers must know of us before we have a member, and a
     * restarted producer must see its predecessor's crash before it starts a run. */
    error = gr_peers_greet(&service->peers);
    gr_fd_close(&dir->fd);
    start_answering(service);
    gr_loop_set_timer(&gr_service_thread, &service->check, gr_now() + FIRST_CHECK);
    gr_loop_unlock(&gr_service_thread);
    if (error)
        gr_service_stop(service);
    else
        *result = service;
    return error;
}

void gr_service_stop(struct gr_service *service)
{
    if (!service)
        return;
    gr_loop_lock(&gr_service_thread);
    gr_shared_files_unlock(service->files); /* first, so that the hang-ups explain themselves */
    int inotify = gr_dir_watch_stop(&service->dir_watch);
    close_listener(service);
    gr_peers_close(&service->peers);
    gr_loop_set_timer(&gr_service_thread, &service->check, GR_NEVER);
    gr_loop_unlock(&gr_service_thread);
    gr_fd_close(&inotify);
    gr_loop_release(&gr_service_thread);
    free(service);
}

gid_t gr_service_group(const struct gr_service *service)
{
    return service->group;
}

void gr_service_announce_producer(struct gr_service *service)
{
    gr_loop_lock(&gr_service_thread);
    gr_listener_touch(service->listener, service->dir);
    gr_loop_unlock(&gr_service_thread);
}

void gr_service_add_watch(struct gr_service *service, struct gr_replacement_watch *watch)
{
    watch->next = service->watches;
    service->watches = watch;
    check_soon(service);
}

void gr_service_remove_watch(struct gr_service *service, struct gr_replacement_watch *watch)
{
    struct gr_replacement_watch **link = &service->watches;

    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
}
