#include "wait/poller.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "base/clock.h"

/* The pollable members of one attachment. */
struct gr_poll_group {
    struct gr_handler on_signal;
    struct gr_polled *members;
};

static struct gr_loop poller = GR_LOOP("gpuring-poll");

static void forget_parents_thread(void)
{
    poller = (struct gr_loop)GR_LOOP("gpuring-poll");
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_parents_thread);
}

static void visit(void *context)
{
    struct gr_polled *polled = context;

    gr_loop_set_timer(&poller, &polled->timer, polled->look(polled->context));
}

static void visit_all(void *context)
{
    const struct gr_poll_group *group = context;

    for (struct gr_polled *polled = group->members; polled; polled = polled->next)
        visit(polled);
}

static int start_group(struct gpuring *ring)
{
    struct gr_poll_group *group = malloc(sizeof *group);

    if (!group)
        return gr_fail(ENOMEM, "out of memory");
    *group = (struct gr_poll_group){.on_signal = {visit_all, group}};
    /* By edge, and never read: every process of the ring must see each signal. */
    int error = gr_loop_add(&poller, ring->files.wake_fd, EPOLLIN | EPOLLET, &group->on_signal);
    if (error)
        free(group);
    else
        ring->poll_group = group;
    return error;
}

int gr_poller_add(struct gr_polled *polled)
{
    struct gpuring *ring = polled->ring;
    int error = gr_loop_retain(&poller);

    if (error)
        return error;
    gr_loop_lock(&poller);
    error = ring->poll_group ? 0 : start_group(ring);
    if (!error) {
        polled->next = ring->poll_group->members;
        ring->poll_group->members = polled;
        polled->timer = (struct gr_timer){.handler = {visit, polled}};
        gr_loop_set_timer(&poller, &polled->timer, gr_now());
    }
    gr_loop_unlock(&poller);
    if (error)
        gr_loop_release(&poller);
    return error;
}

void gr_poller_remove(struct gr_polled *polled)
{
    struct gpuring *ring = polled->ring;

    gr_loop_lock(&poller);
    struct gr_polled **link = &ring->poll_group->members;
    while (*link != polled)
        link = &(*link)->next;
    *link = polled->next;
    gr_loop_set_timer(&poller, &polled->timer, GR_NEVER);
    if (!ring->poll_group->members) {
        gr_loop_remove(&poller, ring->files.wake_fd);
        free(ring->poll_group);
        ring->poll_group = NULL;
    }
    gr_loop_unlock(&poller);
    gr_loop_release(&poller);
}
