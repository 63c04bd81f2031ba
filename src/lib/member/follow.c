#include "member/follow.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "member/lifecycle.h"
#include "ring/open.h"

struct gr_follower {
    struct gr_consumer *consumer;
    struct gpuring_consumer_options options;
    char group[sizeof((struct gr_member_entry *)0)->group];
    struct gr_replacement_watch watch;
    atomic_bool started;
    bool has_thread;
    pthread_t thread;
    int giving_up;

    /* The result, once the consumer no longer awaits it. */
    int error;
    struct gr_message_copy message;
    struct gr_consumer *next_consumer;
    struct gr_follower *next;
};

static void finish(struct gr_follower *follower, int error)
{
    struct gr_member *member = &follower->consumer->member;

    follower->error = error;
    if (error) {
        gr_explain("cannot follow ring '%s' to its replacement: %s", member->ring->dir.name,
                   gpuring_error());
        gr_error_save(&follower->message);
    }
    /* Partners: has_follower_to_come() in create.c, and result_of() in acquire.c. */
    atomic_store(&member->control->header->members[member->id].yet_to_follow, 0);
    atomic_store(&follower->consumer->awaits_successor, false);
    gr_member_wake(member);
}

static int join_next_ring(struct gr_follower *follower)
{
    struct gpuring *ring;
    int error = gr_ring_reopen(follower->consumer->member.ring, &follower->giving_up, &ring);

    if (error)
        return error;
    error = gr_consumer_join(ring, &follower->options, GR_START_OLDEST, &follower->next_consumer);
    gpuring_close(ring);
    if (error)
        return error;
    error = gr_follower_new(follower->next_consumer, &follower->options, &follower->next);
    if (error)
        gr_member_close(&follower->next_consumer->member);
    return error;
}

static void *run(void *argument)
{
    struct gr_follower *follower = argument;
    const struct gpuring *old = follower->consumer->member.ring;
    int entered = 0;

    prctl(PR_SET_NAME, "gpuring-follow");
    /* The new ring must bind the same context, which the program's streams belong to. If that is
     * the primary one, it must take its own reference, and does so when none is current. */
    if (gr_ring_has_cuda(old))
        gr_context_relax_capture();
    if (gr_ring_has_cuda(old) && !old->gpu.retained)
        entered = gr_context_enter(&old->gpu);
    int error = join_next_ring(follower);
    gr_context_leave(entered);
    finish(follower, error);
    return NULL;
}

void gr_follower_start(struct gr_follower *follower)
{
    /* Partner: the same exchange, on the other of the caller's thread and the service thread. */
    if (atomic_exchange(&follower->started, true))
        return;
    int error = gr_thread_start(&follower->thread, run, follower);
    follower->has_thread = !error;
    if (error)
        finish(follower, error);
}

static void on_replacement(void *follower)
{
    gr_follower_start(follower);
}

int gr_follower_new(struct gr_consumer *consumer, const struct gpuring_consumer_options *options,
                    struct gr_follower **result)
{
    struct gr_follower *follower = calloc(1, sizeof *follower);

    if (!follower)
        return gr_fail(ENOMEM, "out of memory");
    follower->consumer = consumer;
    follower->options = *options;
    if (options->group) {
        (void)snprintf(follower->group, sizeof follower->group, "%s", options->group);
        follower->options.group = follower->group;
    }
    follower->watch.handler = (struct gr_handler){on_replacement, follower};
    gr_service_add_watch(consumer->member.ring->service, &follower->watch);
    *result = follower;
    return 0;
}

int gr_follower_result(struct gr_follower *follower, struct gr_consumer **consumer,
                       struct gr_follower **next)
{
    if (follower->error) {
        gr_error_restore(&follower->message);
        return follower->error;
    }
    *consumer = follower->next_consumer;
    *next = follower->next;
    return 0;
}

void gr_follower_free(struct gr_follower *follower, bool taken_over)
{
    for (bool owns_consumer = false; follower; owns_consumer = true) {
        gr_service_remove_watch(follower->consumer->member.ring->service, &follower->watch);
        /* Partner: gr_deadline_check(). */
        __atomic_store_n(&follower->giving_up, 1, __ATOMIC_SEQ_CST);
        if (follower->has_thread)
            pthread_join(follower->thread, NULL);
        struct gr_follower *next = taken_over ? NULL : follower->next;
        if (owns_consumer)
            gr_member_close(&follower->consumer->member);
        free(follower);
        follower = next;
    }
}
