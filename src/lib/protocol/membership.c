#include "protocol/membership.h"

#include <stdio.h>

void gr_membership_set(const struct gr_control *control, uint32_t member,
                       enum gr_member_state state)
{
    /* Partner: gr_member_state(), which then sees the entry as filled in. */
    atomic_store(&control->header->members[member].state,
                 gr_owner(control, member) << GR_OWNER_SHIFT | state);
}

void gr_membership_describe(const struct gr_control *control, uint32_t member, char *text,
                            size_t size)
{
    static const char *const roles[] = {
        [GPURING_LOSSLESS] = "lossless reader", [GPURING_LOSSY] = "lossy reader",
        [GPURING_LATEST] = "latest reader",     [GPURING_WORKER] = "worker",
        [GPURING_STAGE] = "stage member",       [GPURING_PRODUCER] = "producer",
    };
    const struct gr_member_entry *entry = &control->header->members[member];
    uint32_t role = gr_role(control, member);

    if (gr_member_state(control, member) == GR_DURABLE) {
        (void)snprintf(text, size, "the durable group '%.*s' (it has no member)",
                       (int)sizeof entry->group, entry->group);
        return;
    }
    (void)snprintf(text, size, "%s %u (%.*s, pid %d)",
                   role <= GPURING_PRODUCER ? roles[role] : "member", member,
                   (int)sizeof entry->label, entry->label, entry->pid);
}

uint64_t gr_membership_live(const struct gr_control *control, enum gr_side side)
{
    uint64_t live = 0;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_member_state(control, member) == GR_LIVE &&
            (gr_role(control, member) == GPURING_PRODUCER) == (side == GR_PRODUCERS))
            live |= gr_bit(member);
    return live;
}

uint32_t gr_membership_consumers(const struct gr_control *control)
{
    uint32_t count = 0;

    for (uint64_t live = gr_membership_live(control, GR_CONSUMERS); live;)
        count += !gr_member_observes(control, gr_pop_member(&live));
    return count;
}

uint64_t gr_membership_sharing(const struct gr_control *control, uint32_t cursor)
{
    uint64_t sharing = 0;

    for (uint64_t live = gr_membership_live(control, GR_CONSUMERS); live;) {
        uint32_t member = gr_pop_member(&live);
        if (gr_cursor_index(control, member) == cursor)
            sharing |= gr_bit(member);
    }
    return sharing;
}

uint64_t gr_membership_durable(const struct gr_control *control, uint32_t cursor)
{
    uint64_t durable = 0;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++)
        if (gr_member_state(control, member) == GR_DURABLE &&
            gr_cursor_index(control, member) == cursor)
            durable |= gr_bit(member);
    return durable;
}

static uint64_t scan_stages(const struct gr_control *control, uint64_t oldest_unread)
{
    for (uint32_t stage = 0; stage < control->shape.stages; stage++) {
        uint64_t position = gr_position(control, GR_STAGE_CURSORS + stage);
        oldest_unread = position < oldest_unread ? position : oldest_unread;
    }
    return oldest_unread;
}

static uint64_t scan_cursors(const struct gr_control *control)
{
    uint64_t oldest_unread = UINT64_MAX;

    /* Partner: a joiner sets its bit and then reads the head, so one that this load misses starts
     * after every frame that the caller has seen. */
    for (uint64_t blocking = atomic_load(&control->header->blocking) & GR_MEMBER_MASK; blocking;) {
        uint32_t member = gr_pop_member(&blocking);
        if (!gr_member_counts(control, member))
            continue;
        uint64_t position = gr_position(control, gr_cursor_index(control, member));
        oldest_unread = position < oldest_unread ? position : oldest_unread;
    }
    return scan_stages(control, oldest_unread);
}

uint64_t gr_membership_oldest_unread(const struct gr_control *control, bool is_live)
{
    uint64_t joins, oldest_unread;

    if (is_live)
        return scan_stages(control, UINT64_MAX);
    /* A worker inherits its group's cursor. One scan could miss both it and the last worker, if
     * the one joined and the other left meanwhile. */
    do {
        joins = atomic_load(&control->header->joins);
        oldest_unread = scan_cursors(control);
    } while (atomic_load(&control->header->joins) != joins);
    return oldest_unread;
}

bool gr_membership_is_live_source(const struct gr_control *control)
{
    uint64_t producers = gr_membership_live(control, GR_PRODUCERS);
    bool is_live = producers != 0;

    while (producers && is_live)
        is_live = atomic_load(&control->header->members[gr_pop_member(&producers)].is_live);
    return is_live;
}

bool gr_membership_has_nonblocking(const struct gr_control *control)
{
    for (uint64_t nonblocking = atomic_load(&control->header->nonblocking) & GR_MEMBER_MASK;
         nonblocking;)
        if (gr_member_counts(control, gr_pop_member(&nonblocking)))
            return true;
    return false;
}

bool gr_membership_awaits_followers(const struct gr_control *control)
{
    for (uint64_t live = gr_membership_live(control, GR_CONSUMERS); live;) {
        uint32_t member = gr_pop_member(&live);
        /* Partner: the store below, which follows the reader's joining the next ring. */
        if (atomic_load(&control->header->members[member].yet_to_follow) &&
            !gr_member_observes(control, member))
            return true;
    }
    return false;
}

void gr_membership_note_followed(const struct gr_control *control, uint32_t member)
{
    atomic_store(&control->header->members[member].yet_to_follow, 0);
}
