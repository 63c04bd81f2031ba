#include "member/lifecycle.h"

#include <stdlib.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "member/context_check.h"
#include "member/poll_fd.h"
#include "member/wait.h"
#include "protocol/fence.h"
#include "protocol/recovery.h"

int gr_member_join(struct gr_member *member, struct gpuring *ring, struct gr_join_request *request,
                   int64_t spin_ns)
{
    const struct gr_control *control = &ring->files.control;
    uint32_t role = request->role;

    if (request->max_holds > control->shape.slots)
        return gr_fail(ENOSPC, "max_holds is %u, and the ring has only %u slots",
                       request->max_holds, control->shape.slots);
    if (ring->flags & GPURING_OBSERVE && !gr_role_is_nonblocking(role))
        return gr_fail(EINVAL, "an observer may have only lossy and latest readers");
    int error = gr_ring_has_cuda(ring) ? gr_context_query(&ring->gpu) : 0;
    request->uses_gpu = gr_ring_has_cuda(ring);
    member->ring = ring;
    member->role = role;
    if (!error)
        error = gr_memory_use(ring, GR_USUAL_GENERATION, gr_member_writes(member), &member->memory);
    if (error)
        return error;
    member->holds = calloc(request->max_holds, sizeof *member->holds);
    if (!member->holds)
        return gr_fail(ENOMEM, "out of memory");

    int id = gr_join(control, request);
    if (id < 0) {
        free(member->holds);
        return id;
    }
    gr_ring_retain(ring);
    member->control = control;
    member->id = id;
    void *history;
    gr_shared_files_history(&ring->files, member->id, true, &history); /* or do without */
    gr_history_start(&member->history, history, control, member->id);
    member->max_holds = request->max_holds;
    member->side = role == GPURING_PRODUCER ? GR_PRODUCERS : GR_CONSUMERS;
    member->waiter.wakeup = gr_wakeup_of(control, id, member->side, GR_ON_SEMAPHORE);
    member->waiter.state.spin_policy.spin_ns = spin_ns == GPURING_FOREVER ? GR_NEVER : spin_ns;
    atomic_init(&member->references, 1);
    for (uint32_t i = member->max_holds; i-- > 0;) {
        member->holds[i].member = member;
        member->holds[i].span.index = i;
        member->holds[i].next = member->unused;
        member->unused = &member->holds[i];
    }
    return 0;
}

static int all_signalled(struct gr_member *member, void *unused)
{
    (void)unused;
    return gr_fence_any_pending(member->control, member->id) ? GR_AFTER_GPU : 0;
}

static void leave(struct gr_member *member)
{
    /* Not interruptible: the entry and the mappings must outlast the GPU work that uses them. A
     * producer's end is clean only if that work finishes, so it retires afterwards. */
    while (gr_wait(member, GPURING_FOREVER, all_signalled, NULL) == -EINTR) {
    }
    gr_context_check_remove(member);
    if (atomic_load(&member->ends_failed)) /* partner: gpuring_producer_fail() */
        gr_recovery_fail_producer(member->control, member->id);
    gr_retire(member->control, member->id);
    gr_poll_fd_free(member->poll_fd);
    gr_leave(member->control, member->id);
    gpuring_close(member->ring);
    free(member->holds);
    free(member);
}

static void leave_in_background(void *context)
{
    struct gr_member *member = context;

    if (gr_ring_has_cuda(member->ring))
        gr_context_relax_capture();
    leave(member);
}

void gr_member_unref(struct gr_member *member)
{
    /* Partner: the other decrements, so that the last one follows all their uses. */
    if (atomic_fetch_sub(&member->references, 1) > 1)
        return;
    struct gr_background *background = member->leaves_in;
    int cancel_state = gr_cancel_disable();
    if (!background || gr_background_run(background, GR_LEAVING_THREAD,
                                         (struct gr_handler){leave_in_background, member}))
        leave(member);
    gr_background_release(background);
    gr_cancel_restore(cancel_state);
}

void gr_member_stop(struct gr_member *member)
{
    int cancel_state = gr_cancel_disable();

    gr_poll_fd_stop(member->poll_fd);
    gr_cancel_restore(cancel_state);
    /* A producer stays live while it has frames, or they would follow the end of the stream. */
    if (member->side == GR_CONSUMERS)
        gr_retire(member->control, member->id);
}

void gr_member_close(struct gr_member *member)
{
    if (!member || gr_ring_is_inherited(member->ring))
        return;
    gr_member_stop(member);
    gr_member_unref(member);
}
