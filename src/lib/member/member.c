#include "member/member.h"

#include "base/eventfd.h"

int gr_result_of(enum gr_outcome outcome)
{
    switch (outcome) {
    case GR_WAIT_WAKEUP:
        return GR_AFTER_WAKEUP;
    case GR_WAIT_GPU:
    case GR_OWN_SLOT:
        return GR_AFTER_GPU;
    case GR_ENDED:
        return gr_fail_quickly(EPIPE, "end of stream");
    case GR_CRASHED:
        return gr_fail_quickly(EOWNERDEAD, "the producer crashed or failed");
    case GR_STALE:
        return gr_fail_quickly(
            ESTALE, "another ring has taken this name: close this one, and open the name again");
    default:
        return 0;
    }
}

int gr_member_check(const struct gr_member *member)
{
    if (atomic_load(&member->interrupted)) /* partner: gr_member_interrupt() */
        return gr_fail_quickly(ECANCELED, "interrupted");
    if (atomic_load(&member->failed)) /* partner: fail_all_in() */
        return gr_fail_quickly(EIO, GR_CONTEXT_FAILED);
    return 0;
}

void gr_member_wake(const struct gr_member *member)
{
    gr_wakeup_post(&member->waiter.wakeup);
    if (atomic_load(&member->is_polled)) /* partner: the store before a poller's first look */
        gr_eventfd_signal(member->control->wake_fd);
}

void gr_member_interrupt(struct gr_member *member, int on)
{
    int saved = errno;

    if (!member || gr_ring_is_inherited(member->ring))
        return;
    atomic_store(&member->interrupted, on != 0);
    if (on)
        gr_member_wake(member);
    errno = saved;
}

int gr_member_move(struct gr_member *member, uint32_t generation)
{
    int error = gr_memory_use(member->ring, generation, gr_member_writes(member), &member->memory);

    if (error || !gr_memory_must_tell(member->ring))
        return error;
    return gr_fail_quickly(ESTALE,
                           "the ring has grown, and the next frame is in other memory: call "
                           "gpuring_get_memory() again, and carry on");
}

int gr_member_info(const struct gr_member *member, struct gpuring_member_info *info)
{
    int error = gr_member_check_handle(member);

    return error ? error : gpuring_get_member(member->ring, member->id, info);
}
