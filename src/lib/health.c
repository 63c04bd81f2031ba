#include "health.h"

#include <pthread.h>
#include <stdio.h>

#include "clock.h"
#include "protocol/death.h"

#define PERIOD (100 * GR_MS)

/* A forked child never comes here: the list is empty unless CUDA has started, and then the child
 * can get no context. Walks share the lock, so that publish never waits for one that is held up in
 * the driver. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct gr_member *members;
static _Atomic int64_t next_check; /* 0 while no ticket can be unpaid */

static cu_context context_of(const struct gr_member *member)
{
    return member->ring->gpu.context;
}

void gr_health_enrol(struct gr_member *member)
{
    if (!context_of(member))
        return;
    pthread_rwlock_wrlock(&lock);
    member->next_enrolled = members;
    members = member;
    pthread_rwlock_unlock(&lock);
}

void gr_health_withdraw(struct gr_member *member)
{
    if (!context_of(member))
        return;
    pthread_rwlock_wrlock(&lock);
    struct gr_member **link = &members;
    while (*link != member)
        link = &(*link)->next_enrolled;
    *link = member->next_enrolled;
    pthread_rwlock_unlock(&lock);
}

void gr_health_expect_ticket(void)
{
    int64_t none = 0;

    /* Partner: gr_health_watch(). Either it sees our ticket, or we see its 0. */
    if (atomic_load(&next_check) ||
        !atomic_compare_exchange_strong(&next_check, &none, gr_now() + PERIOD))
        return;
    pthread_rwlock_rdlock(&lock);
    for (const struct gr_member *member = members; member; member = member->next_enrolled)
        gr_member_nudge(member); /* which may be asleep with no time set */
    pthread_rwlock_unlock(&lock);
}

/* The lock is held. Those that have failed before may have queued a ticket since. */
static void fail_all_in(cu_context context)
{
    for (struct gr_member *member = members; member; member = member->next_enrolled) {
        if (context_of(member) != context)
            continue;
        atomic_store(&member->failed, true); /* partners: gr_member_check(), gr_loan_end() */
        gr_death_of_context(member->control, member->id);
        gr_member_nudge(member);
    }
}

/* Gives whether any ticket was unpaid. */
static bool check_debtors(void)
{
    bool unpaid = false;

    pthread_rwlock_rdlock(&lock);
    for (const struct gr_member *member = members; member; member = member->next_enrolled) {
        if (!gr_member_owes(member->control, member->id))
            continue;
        unpaid = true;
        if (gr_gpu_check_health(&member->ring->gpu))
            fail_all_in(context_of(member));
    }
    pthread_rwlock_unlock(&lock);
    return unpaid;
}

int64_t gr_health_watch(const struct gr_member *member, int64_t now)
{
    int64_t due = context_of(member) ? atomic_load(&next_check) : 0;

    if (due && now >= due) {
        if (atomic_compare_exchange_strong(&next_check, &due, 0) && check_debtors())
            gr_health_expect_ticket();
        due = atomic_load(&next_check);
    }
    return due ? due : GR_NEVER;
}

int gr_health_sort_out(const struct gr_member *member)
{
    char cause[GR_MESSAGE_SIZE / 2];

    (void)snprintf(cause, sizeof cause, "%s", gpuring_error());
    int error = gr_gpu_check_health(&member->ring->gpu);
    if (!error)
        return gr_fail(EINVAL, "cannot use this stream: %s", cause);
    pthread_rwlock_rdlock(&lock);
    fail_all_in(context_of(member));
    pthread_rwlock_unlock(&lock);
    return error;
}
