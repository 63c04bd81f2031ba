#include "wait/set_wait.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/eventfd.h"
#include "base/fork_safe.h"

#define EVENTS_AT_ONCE 256
#define NO_INDEX UINT32_MAX
/* An event loop has other work, so it is never made to spin. */
#define SHORTEST_TIMER (50 * GR_US)

int gr_set_wait_open(struct gr_set_wait *wait)
{
    *wait = (struct gr_set_wait){.news_fd = -1, .timer = -1, .timer_due = GR_NEVER};
    gr_fd_begin();
    wait->epoll_fd = gr_fd_end(epoll_create1(EPOLL_CLOEXEC));
    gr_fd_make_selectable(&wait->epoll_fd);
    int error = wait->epoll_fd < 0 ? gr_fail_errno(errno, "cannot open an epoll descriptor")
                                   : gr_eventfd_open(&wait->news_fd);
    return error ? error : gr_set_wait_add(wait, wait->news_fd, NO_INDEX);
}

void gr_set_wait_close(struct gr_set_wait *wait)
{
    gr_fd_close(&wait->epoll_fd);
    gr_fd_close(&wait->news_fd);
    gr_fd_close(&wait->timer);
}

int gr_set_wait_add(const struct gr_set_wait *wait, int fd, uint32_t index)
{
    /* By edge, and never read: every process of a ring must see each signal. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = index};

    if (epoll_ctl(wait->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        return gr_fail_errno(errno, "cannot add a descriptor to epoll");
    return 0;
}

void gr_set_wait_remove(const struct gr_set_wait *wait, int fd)
{
    epoll_ctl(wait->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

/* Not epoll_wait(), whose timeout is in whole milliseconds. */
bool gr_set_wait_sleep(const struct gr_set_wait *wait, int64_t until)
{
    struct pollfd events = {.fd = wait->epoll_fd, .events = POLLIN};
    int64_t left = until - gr_now();
    struct timespec timeout = gr_timespec(left);

    return left > 0 && ppoll(&events, 1, until == GR_NEVER ? NULL : &timeout, NULL) < 0 &&
           errno == EINTR;
}

void gr_set_wait_drain(struct gr_set_wait *wait, void (*mark)(void *context, uint32_t index),
                       void *context)
{
    struct epoll_event events[EVENTS_AT_ONCE];

    for (int count = EVENTS_AT_ONCE; count == EVENTS_AT_ONCE;) {
        count = epoll_wait(wait->epoll_fd, events, EVENTS_AT_ONCE, 0);
        for (int i = 0; i < count; i++)
            if (events[i].data.u32 != NO_INDEX)
                mark(context, events[i].data.u32);
    }
    wait->raised = false;
}

int gr_set_wait_publish(struct gr_set_wait *wait)
{
    if (gr_set_wait_is_public(wait))
        return wait->epoll_fd;
    gr_fd_begin();
    wait->timer = gr_fd_end(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    int error = wait->timer < 0 ? gr_fail_errno(errno, "cannot open a timer")
                                : gr_set_wait_add(wait, wait->timer, NO_INDEX);
    if (error)
        gr_fd_close(&wait->timer);
    gr_set_wait_raise(wait);
    return error ? error : wait->epoll_fd;
}

void gr_set_wait_raise(struct gr_set_wait *wait)
{
    if (!gr_set_wait_is_public(wait) || wait->raised)
        return;
    gr_eventfd_signal(wait->news_fd);
    wait->raised = true;
}

void gr_set_wait_raise_at(struct gr_set_wait *wait, int64_t due)
{
    struct itimerspec setting = {0};

    if (!gr_set_wait_is_public(wait))
        return;
    due = gr_later(due, gr_now() + SHORTEST_TIMER);
    if (due == wait->timer_due)
        return;
    if (due != GR_NEVER)
        setting.it_value = gr_timespec(due);
    timerfd_settime(wait->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    wait->timer_due = due;
}
