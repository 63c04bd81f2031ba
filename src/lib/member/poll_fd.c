#include "member/poll_fd.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "member/wait.h"

struct gr_poll_fd {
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
static int look(struct gr_poll_fd *poll_fd)
{
    const char *message = gpuring_error();
    int result = poll_fd->member->peek(poll_fd->member);
    bool ready = !gr_must_wait(result);
    eventfd_t count;

    gr_fail_quickly(0, message); /* looking must not replace the message of the caller's call */
    if (ready && !poll_fd->raised) {
        eventfd_write(poll_fd->fd, 1);
    } else if (!ready && poll_fd->raised) {
        eventfd_read(poll_fd->fd, &count);
        pthread_cond_signal(&poll_fd->lowered);
    }
    poll_fd->raised = ready;
    return ready ? 0 : result;
}

static int attempt_on_thread(struct gr_member *member, void *argument)
{
    struct gr_poll_fd *poll_fd = argument;

    (void)member;
    pthread_mutex_lock(&poll_fd->lock);
    int result = poll_fd->awaited = poll_fd->stopping ? 0 : look(poll_fd);
    pthread_mutex_unlock(&poll_fd->lock);
    return result;
}

static void *watch(void *argument)
{
    struct gr_poll_fd *poll_fd = argument;

    prctl(PR_SET_NAME, "gpuring-fd");
    for (bool stopping = false; !stopping;) {
        gr_wait(poll_fd->member, &poll_fd->waiter, GPURING_FOREVER, attempt_on_thread, poll_fd);
        pthread_mutex_lock(&poll_fd->lock);
        while (poll_fd->raised && !poll_fd->stopping)
            pthread_cond_wait(&poll_fd->lowered, &poll_fd->lock);
        stopping = poll_fd->stopping;
        pthread_mutex_unlock(&poll_fd->lock);
    }
    return NULL;
}

int gr_poll_fd_get(struct gr_member *member)
{
    int error = gr_member_check_handle(member);

    if (error)
        return error;
    if (member->poll_fd)
        return member->poll_fd->fd;
    struct gr_poll_fd *poll_fd = calloc(1, sizeof *poll_fd);
    if (!poll_fd)
        return gr_fail(ENOMEM, "out of memory");
    poll_fd->member = member;
    poll_fd->waiter.wakeup = gr_wakeup_of(member->control, member->id, member->side, GR_POLLER);
    poll_fd->waiter.spin_policy.spin_ns = member->waiter.spin_policy.spin_ns;
    pthread_mutex_init(&poll_fd->lock, NULL);
    pthread_cond_init(&poll_fd->lowered, NULL);
    gr_fd_begin();
    poll_fd->fd = gr_fd_end(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (poll_fd->fd < 0) {
        error = gr_fail_errno(errno, "cannot open an eventfd");
    } else {
        look(poll_fd);
        error = gr_thread_start(&poll_fd->thread, watch, poll_fd);
    }
    if (error) {
        gr_poll_fd_free(poll_fd);
        return error;
    }
    member->poll_fd = poll_fd;
    return poll_fd->fd;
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
    int result = gr_wait(member, &member->waiter, timeout_ns, attempt_guarded, &guarded);
    gr_poll_fd_refresh(member->poll_fd);
    atomic_store_explicit(&member->waiting, false, memory_order_release);
    return result;
}

void gr_poll_fd_refresh(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd)
        return;
    pthread_mutex_lock(&poll_fd->lock);
    /* The thread may be asleep for good, when it should now be polling. */
    if (!poll_fd->stopping && look(poll_fd) == GR_AFTER_GPU && poll_fd->awaited == GR_AFTER_WAKEUP)
        gr_wakeup_post(&poll_fd->waiter.wakeup);
    pthread_mutex_unlock(&poll_fd->lock);
}

void gr_poll_fd_stop(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd)
        return;
    pthread_mutex_lock(&poll_fd->lock);
    poll_fd->stopping = true;
    pthread_cond_signal(&poll_fd->lowered);
    pthread_mutex_unlock(&poll_fd->lock);
    gr_wakeup_post(&poll_fd->waiter.wakeup);
    pthread_join(poll_fd->thread, NULL);
}

void gr_poll_fd_free(struct gr_poll_fd *poll_fd)
{
    if (!poll_fd)
        return;
    gr_fd_close(&poll_fd->fd);
    pthread_cond_destroy(&poll_fd->lowered);
    pthread_mutex_destroy(&poll_fd->lock);
    free(poll_fd);
}
