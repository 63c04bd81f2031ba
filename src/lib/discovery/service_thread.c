#include "discovery/service_thread.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "discovery/peers.h"
#include "protocol/membership.h"

/* Closing an inotify descriptor takes milliseconds, which a brief attachment should not pay. */
#define FIRST_LISTENER_CHECK (100 * GR_MS)
/* Lets an rm -r finish before the listener comes back. */
#define AFTER_DELETION (5 * GR_MS)
/* When the listener cannot be put back, or the user has no inotify instance left. */
#define LISTENER_CHECK_PERIOD (250 * GR_MS)
#define AFTER_FAILURE (20 * GR_MS)

enum { POLL_STOP, POLL_LISTENER, POLL_DELETION, OWN_POLLS };

struct gr_service {
    struct gr_ring_dir *dir;
    struct gr_listener *listener;
    struct gr_shared_files *files;
    gid_t group;
    pthread_t thread;
    int stop_fd, inotify_fd;
    int64_t next_listener_check, next_review, deaf_until;
    bool must_greet; /* since the listener came back */
    struct gr_peers peers;
    struct pollfd polls[OWN_POLLS + GR_MAX_LINKS * GR_POLLS_PER_LINK];
    struct pollfd open_polls[OWN_POLLS + GR_MAX_LINKS * GR_POLLS_PER_LINK];
};

static bool watch_dir(struct gr_service *service)
{
    if (service->inotify_fd < 0) {
        gr_fd_begin();
        service->inotify_fd = gr_fd_end(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    }
    return service->inotify_fd >= 0 &&
           inotify_add_watch(service->inotify_fd, gr_fd_path(service->dir->fd, NULL).text,
                             IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF) >= 0;
}

static void restore_listener(struct gr_service *service)
{
    gr_listener_close(service->listener, service->dir);
    gr_fd_close(&service->dir->fd);
    if (gr_ring_dir_make(service->dir, service->group) == 0 &&
        gr_listener_open(service->listener, service->dir) == 0)
        service->must_greet = gr_peers_greet(&service->peers) != 0;
}

/* Gives the time of the next check. */
static int64_t check_listener(struct gr_service *service)
{
    bool watched = watch_dir(service);

    if (gr_is_replaced(&service->files->control)) {
        gr_listener_close(service->listener, service->dir);
        return GR_NEVER;
    }
    if (gr_listener_is_visible(service->listener, service->dir)) {
        service->must_greet = service->must_greet && gr_peers_greet(&service->peers) != 0;
        return watched && !service->must_greet ? GR_NEVER : gr_now() + LISTENER_CHECK_PERIOD;
    }
    restore_listener(service);
    return gr_now() + (service->listener->fd >= 0 ? AFTER_DELETION : LISTENER_CHECK_PERIOD);
}

static void answer_listener(struct gr_service *service)
{
    int socket = gr_listener_accept(service->listener);

    if (socket >= 0)
        gr_peers_accept(&service->peers, socket);
    else if (errno != EAGAIN) /* out of descriptors: the listener would stay readable */
        service->deaf_until = gr_now() + AFTER_FAILURE;
}

static void note_deletion(struct gr_service *service)
{
    char events[4096];

    while (read(service->inotify_fd, events, sizeof events) > 0) {
    }
    service->next_listener_check =
        gr_earlier(service->next_listener_check, gr_now() + AFTER_DELETION);
}

/* poll() refuses more entries than RLIMIT_NOFILE, even unused ones, so those are left out. */
static void wait_for_events(struct gr_service *service, size_t count, int64_t deadline)
{
    size_t open = 0;

    for (size_t i = 0; i < count; i++)
        if (service->polls[i].fd >= 0)
            service->open_polls[open++] = service->polls[i];
    if (poll(service->open_polls, open, gr_poll_timeout(deadline)) < 0) {
        gr_nap(AFTER_FAILURE);
        poll(service->polls, 1, 0); /* still hear the order to stop */
        return;
    }
    for (size_t i = 0, j = 0; i < count; i++)
        if (service->polls[i].fd >= 0)
            service->polls[i].revents = service->open_polls[j++].revents;
}

static void *serve(void *argument)
{
    struct gr_service *service = argument;
    struct pollfd *polls = service->polls;

    prctl(PR_SET_NAME, "gpuring");
    for (;;) {
        bool deaf = gr_now() < service->deaf_until;
        int64_t deadline = gr_earlier(service->next_listener_check, service->next_review);
        size_t count = gr_peers_polls(&service->peers, polls + OWN_POLLS);

        polls[POLL_STOP] = (struct pollfd){.fd = service->stop_fd, .events = POLLIN};
        polls[POLL_LISTENER] =
            (struct pollfd){.fd = deaf ? -1 : service->listener->fd, .events = POLLIN};
        polls[POLL_DELETION] = (struct pollfd){.fd = service->inotify_fd, .events = POLLIN};
        wait_for_events(service, OWN_POLLS + count,
                        deaf ? gr_earlier(deadline, service->deaf_until) : deadline);
        if (polls[POLL_STOP].revents)
            return NULL;

        gr_peers_answer(&service->peers, polls + OWN_POLLS, count);
        if (polls[POLL_LISTENER].revents)
            answer_listener(service);
        if (polls[POLL_DELETION].revents)
            note_deletion(service);
        if (gr_now() >= service->next_listener_check)
            service->next_listener_check = check_listener(service);
        service->next_review = gr_peers_review(&service->peers);
    }
}

static void release(struct gr_service *service)
{
    gr_shared_files_unlock(service->files); /* first, so that the hang-ups explain themselves */
    gr_listener_close(service->listener, service->dir);
    gr_peers_close(&service->peers);
    gr_fd_close(&service->stop_fd);
    gr_fd_close(&service->inotify_fd);
    free(service);
}

int gr_service_start(struct gr_service **result, struct gr_ring_dir *dir,
                     struct gr_listener *listener, struct gr_shared_files *files)
{
    struct gr_service *service = calloc(1, sizeof *service);

    if (!service)
        return gr_fail(ENOMEM, "out of memory");
    service->dir = dir;
    service->listener = listener;
    service->files = files;
    service->group = dir->group;
    service->inotify_fd = -1;
    service->next_listener_check = gr_now() + FIRST_LISTENER_CHECK;
    gr_peers_init(&service->peers, dir, files, listener->id);

    gr_fd_begin();
    service->stop_fd = gr_fd_end(eventfd(0, EFD_CLOEXEC));
    int error = service->stop_fd < 0 ? gr_fail_errno(errno, "cannot open an eventfd") : 0;
    /* Here and not on the thread: the peers must know of us before we have a member, and a
     * restarted producer must see its predecessor's crash before it starts a run. */
    if (!error)
        error = gr_peers_greet(&service->peers);
    if (!error) {
        service->next_review = gr_peers_review(&service->peers);
        error = gr_thread_start(&service->thread, serve, service);
    }
    if (error)
        release(service);
    else
        *result = service;
    return error;
}

void gr_service_stop(struct gr_service *service)
{
    if (!service)
        return;
    eventfd_write(service->stop_fd, 1);
    pthread_join(service->thread, NULL);
    release(service);
}
