#include "protocol/group.h"

#include <string.h>

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/log.h"
#include "protocol/wakeup.h"

/* Partner of the CAS: take_entry(). The word is unique, so a late CAS frees nobody else's entry. */
static bool remove_if_named(const struct gr_control *control, uint32_t member, const char *name)
{
    struct gr_member_entry *entry = &control->header->members[member];
    uint64_t word = atomic_load(&entry->state);

    return gr_member_state_of(word) == GR_DURABLE &&
           strncmp(entry->group, name, sizeof entry->group) == 0 &&
           atomic_compare_exchange_strong(&entry->state, &word, GR_VACANT);
}

int gr_group_make_durable(const struct gr_control *control, uint64_t owner, const char *name)
{
    struct gr_join_request nobody = {.owner = owner, .role = GPURING_WORKER, .group = name};
    int cursor = gr_join_group_cursor(control, name);

    if (cursor < 0 || gr_membership_durable(control, cursor))
        return cursor;
    /* The entry is ours until it is complete, so that survivors free it if we die first. */
    int member = gr_join(control, &nobody);
    if (member < 0)
        return member;
    uint64_t unique = atomic_fetch_add(&control->header->joins, 1);
    /* Partner: gr_membership_durable(). Of two workers that race, one at least sees both entries.
     */
    atomic_store(&control->header->members[member].state, unique << GR_OWNER_SHIFT | GR_DURABLE);
    GR_STEP(JOIN_MADE_DURABLE);

    uint64_t spares = gr_membership_durable(control, cursor);
    for (spares &= spares - 1; spares;)
        remove_if_named(control, gr_pop_member(&spares), name);
    return cursor;
}

static void inherit_untold(struct gr_cursor *after, const struct gr_control *old, uint32_t from)
{
    const struct gr_cursor *before = &old->header->cursors[from];
    uint64_t position = gr_position(old, from), head = gr_log_head(old);
    uint64_t queue = (head > position ? head - position : 0) + atomic_load(&before->untold_skipped);
    uint64_t dropped = atomic_load(&old->header->dropped) - atomic_load(&before->dropped_seen) +
                       atomic_load(&before->untold_dropped);

    atomic_store(&after->inherited_skipped, queue);
    atomic_store(&after->untold_skipped, queue);
    atomic_store(&after->inherited_dropped, dropped);
    atomic_store(&after->untold_dropped, dropped);
    atomic_store(&after->untold_lost, atomic_load(&before->untold_lost));
    atomic_store(&after->inherited_crash,
                 atomic_load(&before->inherited_crash) ||
                     gr_end_of_stream_last_crash(old, atomic_load(&before->last_ended_run),
                                                 atomic_load(&old->header->runs) + 1));
}

void gr_group_inherit(const struct gr_control *next, const struct gr_control *old, uint64_t owner)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        char name[GPURING_MAX_GROUP_NAME + 1] = "";
        uint32_t from = gr_cursor_index(old, member);

        memcpy(name, old->header->members[member].group, sizeof name - 1);
        int to = gr_member_state(old, member) == GR_DURABLE
                     ? gr_group_make_durable(next, owner, name)
                     : -1;
        if (to < 0 || gr_membership_sharing(old, from))
            continue; /* its workers finish the queue */
        inherit_untold(&next->header->cursors[to], old, from);
    }
}

void gr_group_count_lost(const struct gr_control *control, uint32_t cursor, uint64_t frames)
{
    atomic_fetch_add(&control->header->cursors[cursor].lost, frames);
    if (cursor >= GR_GROUP_CURSORS) /* partner: take_untold() in reader.c */
        atomic_fetch_add(&control->header->cursors[cursor].untold_lost, frames);
}

bool gr_group_remove(const struct gr_control *control, const char *name)
{
    bool removed = false;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        removed |= remove_if_named(control, member, name);
    gr_wake(control, GR_PRODUCERS);
    return removed;
}
