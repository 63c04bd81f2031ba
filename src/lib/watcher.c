#include "watcher.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "wait.h"

struct gr_watcher {
    struct gr_member *member;
    struct gr_waiter waiter;
    pthread_t thread;
    int fd;
    pthread_mutex_t lock;
    pthread_cond_t lowered;
    bool raised, stopping;
    int awaited; /* how the thread last decided to wait */
};

/* Sets the descriptor to match the ring, and gives how to wait. The lock is held. */
static int look(struct gr_watcher *watcher)
{
    const char *message = gpuring_error();
    int outcome = watcher->member->get_frame(watcher->member, NULL);
    bool ready = outcome <= GR_READY;
    eventfd_t count;

    gr_fail_quickly(0, message); /* looking must not replace the message of the caller's call */
    if (ready && !watcher->raised) {
        eventfd_write(watcher->fd, 1);
    } else if (!ready && watcher->raised) {
        eventfd_read(watcher->fd, &count);
        pthread_cond_signal(&watcher->lowered);
    }
    watcher->raised = ready;
    return ready ? GR_READY : outcome;
}

static int attempt_on_thread(struct gr_member *member, void *argument)
{
    struct gr_watcher *watcher = argument;

    (void)member;
    pthread_mutex_lock(&watcher->lock);
    int outcome = watcher->awaited = watcher->stopping ? GR_READY : look(watcher);
    pthread_mutex_unlock(&watcher->lock);
    return outcome;
}

static void *watch(void *argument)
{
    struct gr_watcher *watcher = argument;

    prctl(PR_SET_NAME, "gpuring-fd");
    for (bool stopping = false; !stopping;) {
        gr_wait(watcher->member, &watcher->waiter, GPURING_FOREVER, attempt_on_thread, watcher);
        pthread_mutex_lock(&watcher->lock);
        while (watcher->raised && !watcher->stopping)
            pthread_cond_wait(&watcher->lowered, &watcher->lock);
        stopping = watcher->stopping;
        pthread_mutex_unlock(&watcher->lock);
    }
    return NULL;
}

int gr_watcher_fd(struct gr_member *member)
{
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (member->watcher)
        return member->watcher->fd;
    struct gr_watcher *watcher = calloc(1, sizeof *watcher);
    if (!watcher)
        return gr_fail(ENOMEM, "out of memory");
    watcher->member = member;
    watcher->waiter.bell = gr_bell_of(member->control, member->id, member->side, GR_WATCHER);
    watcher->waiter.pacing.spin_ns = member->waiter.pacing.spin_ns;
    pthread_mutex_init(&watcher->lock, NULL);
    pthread_cond_init(&watcher->lowered, NULL);
    gr_fd_begin();
    watcher->fd = gr_fd_end(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (watcher->fd < 0) {
        error = gr_fail_errno(errno, "cannot open an eventfd");
    } else {
        look(watcher);
        error = gr_thread_start(&watcher->thread, watch, watcher);
    }
    if (error) {
        gr_watcher_free(watcher);
        return error;
    }
    member->watcher = watcher;
    return watcher->fd;
}

int gr_watcher_attempt(struct gr_watcher *watcher, gr_attempt *attempt, void *request)
{
    pthread_mutex_lock(&watcher->lock);
    int outcome = attempt(watcher->member, request);
    pthread_mutex_unlock(&watcher->lock);
    return outcome;
}

void gr_watcher_refresh(struct gr_watcher *watcher)
{
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    /* The thread may be asleep for good, when it should now be polling. */
    if (!watcher->stopping && look(watcher) == GR_WAIT_GPU && watcher->awaited == GR_WAIT_BELL)
        gr_bell_ring(&watcher->waiter.bell);
    pthread_mutex_unlock(&watcher->lock);
}

void gr_watcher_stop(struct gr_watcher *watcher)
{
    if (!watcher)
        return;
    pthread_mutex_lock(&watcher->lock);
    watcher->stopping = true;
    pthread_cond_signal(&watcher->lowered);
    pthread_mutex_unlock(&watcher->lock);
    gr_bell_ring(&watcher->waiter.bell);
    pthread_join(watcher->thread, NULL);
}

void gr_watcher_free(struct gr_watcher *watcher)
{
    if (!watcher)
        return;
    gr_fd_close(&watcher->fd);
    pthread_cond_destroy(&watcher->lowered);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher);
}
