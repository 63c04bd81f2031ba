#include "member/share.h"

struct gr_hold *gr_hold_share(struct gr_member *member, uint32_t slot)
{
    for (struct gr_hold *hold = member->holds; hold < member->holds + member->max_holds; hold++) {
        unsigned users = hold->take.slot == slot ? atomic_load(&hold->users) : 0;

        /* Partner: gr_hold_unshare(), on any thread. */
        while (users)
            if (atomic_compare_exchange_weak(&hold->users, &users, users + 1))
                return hold;
    }
    return NULL;
}

int gr_hold_unshare(struct gr_hold *hold, gpuring_stream *stream)
{
    unsigned users = atomic_load(&hold->users);

    do {
        int error = users > 1 ? gr_ring_check_stream(hold->member->ring, stream) : 0;
        if (error)
            return error;
        if (users > 1 && *stream != GPURING_NO_STREAM)
            atomic_store(&hold->has_other_streams, true); /* partner: the last user's load */
    } while (!atomic_compare_exchange_weak(&hold->users, &users, users - 1));
    if (users == 1 && atomic_load(&hold->has_other_streams))
        *stream = GPURING_ALL_STREAMS;
    return users == 1;
}

bool gr_hold_unshare_if_alone(struct gr_hold *hold)
{
    if (!atomic_compare_exchange_strong(&hold->users, &(unsigned){1}, 0))
        return false;
    if (!atomic_load(&hold->has_other_streams)) /* partner: gr_hold_unshare() */
        return true;
    gr_hold_keep(hold);
    return false;
}
