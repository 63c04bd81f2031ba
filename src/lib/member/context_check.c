#include "member/context_check.h"

#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "protocol/fence.h"
#include "protocol/recovery.h"

#define PERIOD (100 * GR_MS)

/* A forked child never comes here: the list is empty unless CUDA has started, and then the child
 * can get no context. Walks share the lock, so that publish never waits for one that is held up in
 * the driver. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct gr_member *members;
static _Atomic int64_t next_check; /* 0 while no fence can be pending */

static cu_context context_of(const struct gr_member *member)
{
    return member->ring->gpu.context;
}

void gr_context_check_add(struct gr_member *member)
{
    if (!context_of(member))
        return;
    pthread_rwlock_wrlock(&lock);
    member->next_checked = members;
    members = member;
    pthread_rwlock_unlock(&lock);
}

void gr_context_check_remove(struct gr_member *member)
{
    if (!context_of(member))
        return;
    pthread_rwlock_wrlock(&lock);
    struct gr_member **link = &members;
    while (*link != member)
        link = &(*link)->next_checked;
    *link = member->next_checked;
    pthread_rwlock_unlock(&lock);
}

void gr_context_check_expect_fence(void)
{
    int64_t none = 0;

    /* Partner: gr_context_check_poll(). Either it sees our fence, or we see its 0. */
    if (atomic_load(&next_check) ||
        !atomic_compare_exchange_strong(&next_check, &none, gr_now() + PERIOD))
        return;
    pthread_rwlock_rdlock(&lock);
    for (const struct gr_member *member = members; member; member = member->next_checked)
        gr_member_wake(member); /* which may be asleep with no time set */
    pthread_rwlock_unlock(&lock);
}

/* The lock is held. Those that have failed before may have queued a fence since. */
static void fail_all_in(cu_context context)
{
    for (struct gr_member *member = members; member; member = member->next_checked) {
        if (context_of(member) != context)
            continue;
        atomic_store(&member->failed, true); /* partners: gr_member_check(), gr_hold_end() */
        gr_recovery_fail_context(member->control, member->id);
        gr_member_wake(member);
    }
}

/* Gives whether any fence was pending. */
static bool check_pending_members(void)
{
    bool pending = false;

    pthread_rwlock_rdlock(&lock);
    for (const struct gr_member *member = members; member; member = member->next_checked) {
        if (!gr_fence_any_pending(member->control, member->id))
            continue;
        pending = true;
        if (gr_context_query(&member->ring->gpu))
            fail_all_in(context_of(member));
    }
    pthread_rwlock_unlock(&lock);
    return pending;
}

int64_t gr_context_check_poll(bool has_cuda, int64_t now)
{
    int64_t due = has_cuda ? atomic_load(&next_check) : 0;

    if (due && now >= due) {
        if (atomic_compare_exchange_strong(&next_check, &due, 0) && check_pending_members())
            gr_context_check_expect_fence();
        due = atomic_load(&next_check);
    }
    return due ? due : GR_NEVER;
}

int gr_context_check_after_error(const struct gr_member *member)
{
    char cause[GPURING_ERROR_SIZE / 2];

    (void)snprintf(cause, sizeof cause, "%s", gpuring_error());
    int error = gr_context_query(&member->ring->gpu);
    if (!error)
        return gr_fail(EINVAL, "cannot use this stream: %s", cause);
    pthread_rwlock_rdlock(&lock);
    fail_all_in(context_of(member));
    pthread_rwlock_unlock(&lock);
    return error;
}
