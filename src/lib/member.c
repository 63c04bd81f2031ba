#include "member.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "health.h"
#include "protocol/ending.h"
#include "wait.h"
#include "watcher.h"

int gr_member_join(struct gr_member *member, struct gpuring *ring,
                   struct gr_application *application, int64_t spin_ns)
{
    const struct gr_control *control = &ring->store.control;
    uint32_t role = application->role;
    void *base = ring->base;

    if (application->max_holds > control->shape.slots)
        return gr_fail(ENOSPC, "max_holds is %u, and the ring has only %u slots",
                       application->max_holds, control->shape.slots);
    int error = gr_ring_has_cuda(ring) ? gr_gpu_check_health(&ring->gpu) : 0;
    if (!error && (role == GPURING_PRODUCER || role == GPURING_STAGE))
        error = gr_ring_map_writable(ring, &base);
    if (error)
        return error;
    member->loans = calloc(application->max_holds, sizeof *member->loans);
    if (!member->loans)
        return gr_fail(ENOMEM, "out of memory");

    application->owner = ring->door.id;
    application->pid = getpid();
    (void)snprintf(application->process, sizeof application->process, "%s",
                   program_invocation_short_name);
    int id = gr_roster_join(control, application);
    if (id < 0) {
        free(member->loans);
        return id;
    }
    gr_ring_retain(ring);
    member->ring = ring;
    member->control = control;
    member->id = id;
    member->role = role;
    member->max_holds = application->max_holds;
    member->side = role == GPURING_PRODUCER ? GR_PRODUCERS : GR_CONSUMERS;
    member->base = base;
    member->waiter.bell = gr_bell_of(control, id, member->side, GR_CALLER);
    member->waiter.pacing.spin_ns = spin_ns;
    atomic_init(&member->references, 1);
    for (uint32_t i = 0; i < member->max_holds; i++)
        member->loans[i].member = member;
    return 0;
}

static int all_paid(struct gr_member *member, void *unused)
{
    (void)unused;
    return gr_member_owes(member->control, member->id) ? GR_WAIT_GPU : GR_READY;
}

void gr_member_unref(struct gr_member *member)
{
    /* Partner: the other decrements, so that the last one follows all their uses. */
    if (atomic_fetch_sub(&member->references, 1) > 1)
        return;
    /* Not interruptible: the place and the mappings must outlast the GPU work that uses them. A
     * producer's end is clean only if that work finishes, so it retires afterwards. */
    gr_wait(member, &member->waiter, GPURING_FOREVER, all_paid, NULL);
    gr_health_withdraw(member);
    if (member->side == GR_PRODUCERS && !atomic_load(&member->failed))
        gr_ending_absolve(member->control);
    gr_roster_retire(member->control, member->id);
    gr_watcher_free(member->watcher);
    gr_roster_leave(member->control, member->id);
    gpuring_close(member->ring);
    free(member->loans);
    free(member);
}

void gr_member_close(struct gr_member *member)
{
    if (!member || gr_ring_is_inherited(member->ring))
        return;
    gr_watcher_stop(member->watcher);
    /* A producer stays live while it has frames, or they would follow the end of the stream. */
    if (member->side == GR_CONSUMERS)
        gr_roster_retire(member->control, member->id);
    gr_member_unref(member);
}

int gr_member_check(const struct gr_member *member)
{
    if (atomic_load(&member->interrupted)) /* partner: gr_member_interrupt() */
        return gr_fail_quickly(ECANCELED, "interrupted");
    if (atomic_load(&member->failed)) /* partner: fail_all_in() */
        return gr_fail_quickly(EIO, GR_CONTEXT_FAILED);
    return 0;
}

void gr_member_nudge(const struct gr_member *member)
{
    for (int thread = 0; thread < GR_THREADS; thread++) {
        struct gr_bell bell = gr_bell_of(member->control, member->id, member->side, thread);
        gr_bell_ring(&bell);
    }
}

void gr_member_interrupt(struct gr_member *member, int on)
{
    int saved = errno;

    if (!member || gr_ring_is_inherited(member->ring))
        return;
    atomic_store(&member->interrupted, on != 0);
    if (on)
        gr_member_nudge(member);
    errno = saved;
}

int gr_member_info(const struct gr_member *member, struct gpuring_member_info *info)
{
    int error = gr_member_check_handle(member);

    return error ? error : gpuring_get_member(member->ring, member->id, info);
}
