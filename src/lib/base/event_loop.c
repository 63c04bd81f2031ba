#include "base/event_loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/eventfd.h"
#include "base/fork_safe.h"

void gr_loop_lock(struct gr_loop *loop)
{
    pthread_mutex_lock(&loop->turn);
    pthread_mutex_lock(&loop->lock);
    pthread_mutex_unlock(&loop->turn);
}

void gr_loop_unlock(struct gr_loop *loop)
{
    pthread_mutex_unlock(&loop->lock);
}

int gr_loop_add(struct gr_loop *loop, int fd, uint32_t events, struct gr_handler *handler)
{
    struct epoll_event event = {.events = events, .data.ptr = handler};

    if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        return gr_fail_errno(errno, "cannot add a descriptor to epoll");
    return 0;
}

void gr_loop_remove(struct gr_loop *loop, int fd)
{
    if (fd >= 0)
        epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void gr_loop_set_timer(struct gr_loop *loop, struct gr_timer *timer, int64_t due)
{
    struct gr_timer **link = &loop->timers;

    if (timer->due) {
        while (*link != timer)
            link = &(*link)->next;
        *link = timer->next;
    }
    timer->due = due == GR_NEVER ? 0 : due;
    if (!timer->due)
        return;
    for (link = &loop->timers; *link && (*link)->due <= due;)
        link = &(*link)->next;
    timer->next = *link;
    *link = timer;
    if (loop->timers == timer && !loop->in_handler)
        gr_eventfd_signal(loop->wake_fd);
}

void gr_loop_set_timer_by(struct gr_loop *loop, struct gr_timer *timer, int64_t due)
{
    if (!timer->due || timer->due > due)
        gr_loop_set_timer(loop, timer, due);
}

/* One event at a time, because a handler may close the descriptor of the next. */
bool gr_loop_step(struct gr_loop *loop)
{
    struct epoll_event event;
    bool has_event = epoll_wait(loop->epoll_fd, &event, 1, 0) == 1;

    loop->in_handler = true;
    if (has_event && event.data.ptr) {
        const struct gr_handler *handler = event.data.ptr;
        handler->run(handler->context);
    } else if (has_event) {
        gr_eventfd_clear(loop->wake_fd);
    }
    struct gr_timer *timer = loop->timers;
    bool is_due = timer && timer->due <= gr_now();
    if (is_due) {
        gr_loop_set_timer(loop, timer, GR_NEVER);
        timer->handler.run(timer->handler.context);
    }
    loop->in_handler = false;
    return has_event || is_due;
}

/* Not epoll_wait(), whose timeout is in whole milliseconds. */
static void sleep_until(const struct gr_loop *loop, int64_t due)
{
    struct pollfd events = {.fd = loop->epoll_fd, .events = POLLIN};
    struct timespec left = gr_timespec(gr_later(due - gr_now(), 0));

    if (ppoll(&events, 1, due == GR_NEVER ? NULL : &left, NULL) < 0)
        gr_nap(GR_MS);
}

static void *run(void *argument)
{
    struct gr_loop *loop = argument;

    prctl(PR_SET_NAME, loop->name);
    for (gr_loop_lock(loop); !loop->stopping; gr_loop_lock(loop)) {
        bool busy = gr_loop_step(loop);
        int64_t due = loop->timers ? loop->timers->due : GR_NEVER;
        gr_loop_unlock(loop);
        if (!busy)
            sleep_until(loop, due);
    }
    gr_loop_unlock(loop);
    return NULL;
}

static void close_descriptors(struct gr_loop *loop)
{
    gr_fd_close(&loop->epoll_fd);
    gr_fd_close(&loop->wake_fd);
}

static int start(struct gr_loop *loop)
{
    loop->stopping = false;
    loop->wake_fd = -1;
    gr_fd_begin();
    loop->epoll_fd = gr_fd_end(epoll_create1(EPOLL_CLOEXEC));
    int error = loop->epoll_fd < 0 ? gr_fail_errno(errno, "cannot open an epoll descriptor")
                                   : gr_eventfd_open(&loop->wake_fd);
    if (!error)
        error = gr_loop_add(loop, loop->wake_fd, EPOLLIN, NULL);
    if (!error)
        error = gr_thread_start(&loop->thread, run, loop);
    if (error)
        close_descriptors(loop);
    return error;
}

int gr_loop_retain(struct gr_loop *loop)
{
    pthread_mutex_lock(&loop->users_lock);
    int error = loop->users ? 0 : start(loop);
    loop->users += !error;
    pthread_mutex_unlock(&loop->users_lock);
    return error;
}

void gr_loop_release(struct gr_loop *loop)
{
    pthread_mutex_lock(&loop->users_lock);
    if (--loop->users == 0) {
        gr_loop_lock(loop);
        loop->stopping = true;
        gr_loop_unlock(loop);
        gr_eventfd_signal(loop->wake_fd);
        pthread_join(loop->thread, NULL);
        close_descriptors(loop);
    }
    pthread_mutex_unlock(&loop->users_lock);
}
