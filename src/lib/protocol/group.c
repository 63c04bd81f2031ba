#include "protocol/group.h"

#include <string.h>

#include "base/test_steps.h"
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

int gr_group_make_durable(const struct gr_control *control, uint32_t worker,
                          const struct gr_join_request *request)
{
    struct gr_join_request nobody = {
        .owner = request->owner, .role = GPURING_WORKER, .group = request->group};
    uint32_t cursor = gr_cursor_index(control, worker);

    if (gr_membership_durable(control, cursor))
        return 0;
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
        remove_if_named(control, gr_pop_member(&spares), request->group);
    return 0;
}

bool gr_group_remove(const struct gr_control *control, const char *name)
{
    bool removed = false;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        removed |= remove_if_named(control, member, name);
    gr_wake(control, GR_PRODUCERS);
    return removed;
}
