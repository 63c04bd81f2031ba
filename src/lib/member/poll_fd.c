#include "member/poll_fd.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/eventfd.h"
#include "member/context_check.h"
#include "member/wait.h"
#include "wait/poller.h"

struct gr_poll_fd {
    struct gr_member *member;
    struct gr_polled polled;
    struct gr_wakeup wakeup;
    pthread_mutex_t lock; /* for the rest, and the member's private state */
    struct gr_wait_state wait;
    int fd;
    bool raised, armed, stopped;
    bool has_timer; /* the poller will look again without being woken */
};

static void set_armed(struct gr_poll_fd *poll_fd, bool armed)
{
    if (armed)
        gr_wakeup_arm(&poll_fd->wakeup);
    else if (poll_fd->armed)
        gr_wakeup_disarm(&poll_fd->wakeup);
    poll_fd->armed = armed;
}

/* Sets the descriptor to match the ring, and gives 0 or how to wait. The lock is held. */
static int update(struct gr_poll_fd *poll_fd)
{
    const char *message = gpuring_error();
    int result = poll_fd->member->peek(poll_fd->member);

    if (gr_must_wait(result) && !poll_fd->armed) {
        set_armed(poll_fd, true);
        result = poll_fd->member->peek(poll_fd->member);
    }
    gr_fail_quickly(0, message); /* a peek must not replace the message of the caller's call */
    bool ready = !gr_must_wait(result);
    if (ready)
        set_armed(poll_fd, false);
    if (ready && !poll_fd->raised)
        gr_eventfd_signal(poll_fd->fd);
    else if (!ready && poll_fd->raised)
        gr_eventfd_clear(poll_fd->fd);
    poll_fd->raised = ready;
    return ready ? 0 : result;
}

/* Gives the time at which the poller must look again, if nothing signals. The lock is held. */
static int64_t look(struct gr_poll_fd *poll_fd, int64_t now)
{
    int result = update(poll_fd);

    if (result)
        return gr_wait_step(&poll_fd->wait, poll_fd->member->ring, result == GR_AFTER_GPU,
                            GR_SHARED_THREAD, now);
    gr_wait_end(&poll_fd->wait, true, now);
    return GR_NEVER;
}

static int64_t look_on_thread(void *context)
{
    struct gr_poll_fd *poll_fd = context;
    int64_t now = gr_now();
    int64_t context_check = gr_context_check_poll(gr_ring_has_cuda(poll_fd->member->ring), now);

    pthread_mutex_lock(&poll_fd->lock);
    int64_t next_look = look(poll_fd, now);
    poll_fd->has_timer = next_look != GR_NEVER;
    pthread_mutex_unlock(&poll_fd->lock);
    return gr_earlier(context_check, next_look);
}

/* On success it owns fd. */
static int start(struct gr_member *member, int fd)
{
    struct gr_poll_fd *poll_fd = malloc(sizeof *poll_fd);

    if (!poll_fd)
        return gr_fail(ENOMEM, "out of memory");
    *poll_fd = (struct gr_poll_fd){
        .member = member,
        .polled = {.look = look_on_thread, .context = poll_fd, .ring = member->ring},
        .wakeup = gr_wakeup_of(member->control, member->id, member->side, GR_ON_EVENTFD),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wait.spin_policy.spin_ns = member->waiter.state.spin_policy.spin_ns,
        .fd = fd,
    };
    atomic_store(&member->is_polled, true); /* partner: gr_member_wake() */
    update(poll_fd);
    int error = gr_poller_add(&poll_fd->polled);
    if (error) {
        set_armed(poll_fd, false);
        free(poll_fd);
        return error;
    }
    member->poll_fd = poll_fd;
    return 0;
}

int gr_poll_fd_get(struct gr_member *member)
{
    int error = gr_member_check_handle(member), fd = -1;

    if (error)
        return error;
    if (member->poll_fd)
        return member->poll_fd->fd;
    int cancel_state = gr_cancel_disable();
    error = gr_eventfd_open(&fd);
    gr_fd_make_selectable(&fd);
    if (!error)
        error = start(member, fd);
    if (error)
        gr_fd_close(&fd);
    gr_cancel_restore(cancel_state);
    return error ? error : fd;
}

int gr_poll_fd_take_over(struct gr_member *member, struct gr_member *old)
{
    if (!old->poll_fd)
        return 0;
    gr_poll_fd_stop(old->poll_fd);
    gr_eventfd_clear(old->poll_fd->fd);
    int error = start(member, old->poll_fd->fd);
    if (error)
        gr_eventfd_signal(old->poll_fd->fd); /* so that the caller comes to try again */
    else
        old->poll_fd->fd = -1;
    return error;
}

int gr_poll_fd_attempt(struct gr_member *member, gr_attempt *attempt, void *request)
{
    if (!member->poll_fd)
        return attempt(member, request);
    pthread_mutex_lock(&member->poll_fd->lock);
    int result = attempt(member, request);
    pthread_mutex_unlock(&member->poll_fd->lock);
    return result;
}

struct guarded {
    gr_attempt *attempt;
    void *request;
};

static int attempt_guarded(struct gr_member *member, void *argument)
{
    const struct guarded *guarded = argument;

    return gr_poll_fd_attempt(member, guarded->attempt, guarded->request);
}

int gr_wait_as_caller(struct gr_member *member, int64_t timeout_ns, gr_attempt *attempt,
                      void *request)
{
    struct guarded guarded = {attempt, request};

    /* Partner: the release store below, which hands the private state to the next caller. */
    if (atomic_exchange(&member->waiting, true))
        return gr_fail(EBUSY, "another thread is already waiting on this producer or consumer");
    int result = gr_wait(member, timeout_ns, attempt_guarded, &guarded);
    gr_poll_fd_refresh(member->poll_fd);
    atomic_store_explicit(&member->waiting, false, memory_order_release);
    return result;
}

void gr_poll_fd_refresh(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd)
        return;
    pthread_mutex_lock(&poll_fd->lock);
    /* The poller may be asleep for good, when it should now be polling. */
    if (!poll_fd->stopped && look(poll_fd, gr_now()) != GR_NEVER && !poll_fd->has_timer)
        gr_eventfd_signal(poll_fd->member->control->wake_fd);
    pthread_mutex_unlock(&poll_fd->lock);
}

void gr_poll_fd_stop(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd || poll_fd->stopped)
        return;
    gr_poller_remove(&poll_fd->polled);
    pthread_mutex_lock(&poll_fd->lock);
    poll_fd->stopped = true;
    set_armed(poll_fd, false);
    pthread_mutex_unlock(&poll_fd->lock);
}

void gr_poll_fd_free(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd)
        return;
    gr_fd_close(&poll_fd->fd);
    pthread_mutex_destroy(&poll_fd->lock);
    free(poll_fd);
}
