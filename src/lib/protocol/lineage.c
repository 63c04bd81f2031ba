/* The partner of each load here is a store in gr_lineage_continue(). */
#include "protocol/lineage.h"

#include "protocol/end_of_stream.h"
#include "protocol/log.h"
#include "protocol/membership.h"

uint64_t gr_lineage_first_ring(const struct gr_control *control)
{
    uint64_t first = atomic_load(&control->header->lineage);

    return first ? first : control->shape.ring_id;
}

static uint64_t published_until_replaced(const struct gr_control *control)
{
    return atomic_load(&control->header->published_before) +
           (atomic_load(&control->header->when_replaced) >> GR_LOW_BITS);
}

uint64_t gr_lineage_crashes(const struct gr_control *control)
{
    return atomic_load(&control->header->crashes_before) + atomic_load(&control->header->crashes);
}

uint64_t gr_lineage_ended_at(const struct gr_control *control, uint64_t run)
{
    uint64_t last = gr_end_of_stream_last_before(control, run);
    struct gr_ending ending;

    if (!last || !gr_end_of_stream_next(control, &last, &ending))
        return atomic_load(&control->header->ended_before);
    return atomic_load(&control->header->published_before) + ending.head;
}

void gr_lineage_continue(const struct gr_control *next, const struct gr_control *old)
{
    uint64_t producers = __builtin_popcountll(gr_membership_live(old, GR_PRODUCERS)), none = 0;

    /* Of two replacers that race, both use the first one's figures. */
    atomic_compare_exchange_strong(&old->header->when_replaced, &none,
                                   gr_log_head(old) << GR_LOW_BITS | producers);
    atomic_store(&next->header->lineage, gr_lineage_first_ring(old));
    atomic_store(&next->header->published_before, published_until_replaced(old));
    atomic_store(&next->header->dropped_before,
                 atomic_load(&old->header->dropped_before) + atomic_load(&old->header->dropped));
    atomic_store(&next->header->ended_before,
                 gr_lineage_ended_at(old, atomic_load(&old->header->runs) + 1));
    atomic_store(&next->header->crashes_before, gr_lineage_crashes(old));
    atomic_store(&next->header->crashed_run, gr_end_of_stream_has_crash(old));
}

bool gr_lineage_is_shared(const struct gr_control *old, const struct gr_control *next)
{
    return gr_lineage_first_ring(old) == gr_lineage_first_ring(next);
}

uint64_t gr_lineage_published_between(const struct gr_control *old, const struct gr_control *next)
{
    uint64_t from = published_until_replaced(old);
    uint64_t until = atomic_load(&next->header->published_before);

    return gr_lineage_is_shared(old, next) && until > from ? until - from : 0;
}

uint64_t gr_lineage_dropped_between(const struct gr_control *old, const struct gr_control *next)
{
    uint64_t from = atomic_load(&old->header->dropped_before) + atomic_load(&old->header->dropped);
    uint64_t until = atomic_load(&next->header->dropped_before);

    return gr_lineage_is_shared(old, next) && until > from ? until - from : 0;
}

bool gr_lineage_hides_failure(const struct gr_control *old, const struct gr_control *next)
{
    return !gr_lineage_is_shared(old, next) ||
           atomic_load(&next->header->crashes_before) > gr_lineage_crashes(old);
}

uint64_t gr_lineage_producers_done(const struct gr_control *old, uint64_t after_run)
{
    uint64_t not_done = after_run + (atomic_load(&old->header->when_replaced) & GR_LOW_MASK);
    uint64_t runs = atomic_load(&old->header->runs);

    return runs > not_done ? runs - not_done : 0;
}
