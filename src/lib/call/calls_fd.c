#include "call/calls_fd.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/eventfd.h"
#include "base/fork_safe.h"

static int watch(int epoll_fd, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};

    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        return gr_fail_errno(errno, "cannot add a descriptor to epoll");
    return 0;
}

static int open_all(struct gr_calls_fd *fd, int reader_fd)
{
    gr_fd_begin();
    fd->epoll = gr_fd_end(epoll_create1(EPOLL_CLOEXEC));
    if (fd->epoll < 0)
        return gr_fail_errno(errno, "cannot open an epoll descriptor");
    gr_fd_make_selectable(&fd->epoll);
    gr_fd_begin();
    fd->timer = gr_fd_end(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    if (fd->timer < 0)
        return gr_fail_errno(errno, "cannot open a timer");
    fd->due = GR_NEVER;
    int error = gr_eventfd_open(&fd->ended);
    if (!error)
        error = watch(fd->epoll, reader_fd);
    if (!error)
        error = watch(fd->epoll, fd->ended);
    return error ? error : watch(fd->epoll, fd->timer);
}

int gr_calls_fd_open(struct gr_calls_fd *fd, const struct gr_calls *calls)
{
    if (fd->epoll >= 0)
        return 0;
    int reader_fd = gpuring_consumer_fd(calls->consumer);
    int error = reader_fd < 0 ? reader_fd : open_all(fd, reader_fd);
    if (error)
        gr_calls_fd_close(fd);
    return error;
}

void gr_calls_fd_close(struct gr_calls_fd *fd)
{
    gr_fd_close(&fd->epoll);
    gr_fd_close(&fd->ended);
    gr_fd_close(&fd->timer);
}

void gr_calls_fd_update(struct gr_calls_fd *fd, struct gr_calls *calls)
{
    if (fd->epoll < 0)
        return;
    const struct gr_call *oldest = gr_calls_find(calls, 0);
    bool has_ended = oldest && oldest->state != GR_CALL_SENT;
    if (has_ended != fd->is_raised)
        (has_ended ? gr_eventfd_signal : gr_eventfd_clear)(fd->ended);
    fd->is_raised = has_ended;

    if (fd->due == calls->deserted_at)
        return;
    struct itimerspec setting = {0};
    fd->due = calls->deserted_at;
    if (fd->due != GR_NEVER)
        setting.it_value = gr_timespec(fd->due);
    timerfd_settime(fd->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}
