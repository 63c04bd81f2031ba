#include "follow/find.h"

#include <inttypes.h>
#include <string.h>

#include "base/cancel.h"
#include "discovery/service_thread.h"
#include "member/lifecycle.h"

int gr_find_begin(struct gr_loan *loan, uint32_t role, const struct gpuring_frame_origin *origin,
                  struct gpuring_frame **frame, uint64_t *slots_needed)
{
    if (!frame)
        return gr_fail(EINVAL, "the pointer for the result is NULL");
    *frame = NULL;
    if (slots_needed)
        *slots_needed = 0;
    if (!origin || !origin->id.ring)
        return gr_fail(EINVAL, "there is no origin to find: the result was published without one");
    if (gr_role_shares_cursor(role))
        return gr_fail(EINVAL, "a stage or a worker cannot find frames: use a latest reader");
    *loan = (struct gr_loan){.origin = *origin};
    loan->origin.ring[GPURING_MAX_NAME] = '\0';
    return 0;
}

/* Whether the frame may be in a ring that is yet to be joined. The service thread's lock is held.
 */
static bool may_be_joining(const struct gr_joiner *joiner,
                           const struct gpuring_frame_origin *origin)
{
    if (joiner->newest && !gr_is_replaced(&joiner->newest->ring->files.control))
        return false;
    if (strcmp(joiner->dir.name, origin->ring) == 0)
        return !joiner->error || joiner->is_opening;
    return !joiner->error && origin->source_id.ring; /* which may lie under any name */
}

/* The joiner may close a ring of its queue at any time, so the member comes with a reference. */
static struct gr_member *queued_member(struct gr_joiner *joiner, uint32_t index,
                                       const struct gr_loan *loan, bool *is_joining)
{
    struct gr_member *member = NULL;

    gr_loop_lock(&gr_service_thread);
    const struct gr_joined *joined = joiner->queue;
    for (; joined && index > 0; index--)
        joined = joined->next;
    if (joined && joined->consumer) {
        member = &joined->consumer->member;
        atomic_fetch_add(&member->references, 1); /* partner: gr_member_unref() */
    }
    *is_joining = may_be_joining(joiner, &loan->origin);
    gr_loop_unlock(&gr_service_thread);
    return member;
}

static int find_in_queue(struct gr_joiner *joiner, struct gr_loan *loan)
{
    struct gr_member *member;
    bool is_joining;
    int result = -EXDEV;

    for (uint32_t i = 0; result == -EXDEV && (member = queued_member(joiner, i, loan, &is_joining));
         i++) {
        result = gr_lend(member, loan);
        gr_member_unref(member);
    }
    /* Only the present ring wakes the caller, who must therefore poll. */
    if (gr_must_wait(result) || (result == -EXDEV && is_joining))
        return GR_AFTER_GPU;
    return result;
}

int gr_follower_find(struct gr_follower *follower, struct gr_loan *loan)
{
    struct gr_consumer *consumer = gr_follower_consumer(follower);
    int result = consumer ? gr_lend(&consumer->member, loan) : -EXDEV;

    if (result != -EXDEV || !follower->joiner ||
        (consumer && !gr_is_replaced(consumer->member.control)))
        return result;
    int cancel_state = gr_cancel_disable();
    result = find_in_queue(follower->joiner, loan);
    gr_cancel_restore(cancel_state);
    return result;
}

int gr_find_end(const struct gr_loan *loan, int result, struct gpuring_frame **frame,
                uint64_t *slots_needed)
{
    const struct gpuring_frame_origin *origin = &loan->origin;

    *frame = loan->frame;
    if (result == -ENODATA && slots_needed)
        *slots_needed = loan->slots_needed;
    if (result == -ETIMEDOUT)
        return gr_fail(ETIMEDOUT,
                       "timed out: frame %" PRIu64 " of ring '%s' is still on its way, in a stage "
                       "or on the GPU",
                       origin->id.sequence, origin->ring);
    if (result == -EXDEV)
        return gr_fail(ENOENT,
                       "frame %" PRIu64 " of ring '%s' is in no ring that this reads: it is of "
                       "another name, or of a ring that has gone",
                       origin->id.sequence, origin->ring);
    return result;
}
