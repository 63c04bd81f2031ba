/* Who is in the ring: questions about the member table. */
#ifndef GR_MEMBERSHIP_H
#define GR_MEMBERSHIP_H

#include "protocol/attachment_id.h"
#include "protocol/layout.h"

#define GR_OWNER_SHIFT (64 - GR_ID_BITS)

enum gr_member_state {
    GR_VACANT,   /* any occupant it had is quiescent: its bits on slots mean nothing */
    GR_CLEANING, /* a new occupant is clearing those bits, which still mean nothing */
    GR_JOINING,  /* producers wait for it, and its holds count against the slots */
    GR_LIVE,
    GR_LEAVING,     /* nobody waits for it, but its holds and fences stand */
    GR_GONE,        /* likewise: the process is dead, and its GPU work may not be */
    GR_DURABLE,     /* no process: it makes producers wait for a group, until it is removed */
    GR_STANDING_IN, /* for a reader that is yet to join: producers wait for it, for a while */
};

static inline enum gr_member_state gr_member_state_of(uint64_t word)
{
    return (enum gr_member_state)(word & ((1U << GR_OWNER_SHIFT) - 1));
}

static inline enum gr_member_state gr_member_state(const struct gr_control *control,
                                                   uint32_t member)
{
    return gr_member_state_of(atomic_load(&control->header->members[member].state));
}

/* Whether producers wait for a member, and its hold limit counts against the slots. */
static inline bool gr_member_counts(const struct gr_control *control, uint32_t member)
{
    enum gr_member_state state = gr_member_state(control, member);
    return state == GR_JOINING || state == GR_LIVE || state == GR_DURABLE ||
           state == GR_STANDING_IN;
}

/* The attachment that has an entry, or 0. */
static inline uint64_t gr_owner(const struct gr_control *control, uint32_t member)
{
    uint64_t word = atomic_load(&control->header->members[member].state);

    return gr_member_state_of(word) == GR_DURABLE ? 0 : word >> GR_OWNER_SHIFT;
}

static inline bool gr_member_observes(const struct gr_control *control, uint32_t member)
{
    return gr_attachment_kind(gr_owner(control, member)) == GR_ATTACHED_TO_OBSERVE;
}

static inline uint32_t gr_role(const struct gr_control *control, uint32_t member)
{
    return atomic_load(&control->header->members[member].role);
}

static inline bool gr_role_is_nonblocking(uint32_t role)
{
    return role == GPURING_LOSSY || role == GPURING_LATEST;
}

static inline bool gr_role_shares_cursor(uint32_t role)
{
    return role == GPURING_WORKER || role == GPURING_STAGE;
}

static inline uint32_t gr_cursor_index(const struct gr_control *control, uint32_t member)
{
    uint32_t index = atomic_load(&control->header->members[member].cursor);
    return index < GR_CURSORS ? index : member;
}

static inline uint64_t gr_position(const struct gr_control *control, uint32_t cursor)
{
    return atomic_load(&control->header->cursors[cursor].position) >> GR_LOW_BITS;
}

/* Moves the caller's own entry on. */
void gr_membership_set(const struct gr_control *control, uint32_t member,
                       enum gr_member_state state);

/* Names a member for a message, as in "worker 3 (python, pid 812)". */
void gr_membership_describe(const struct gr_control *control, uint32_t member, char *text,
                            size_t size);

/* The live members of one side. */
uint64_t gr_membership_live(const struct gr_control *control, enum gr_side side);

/* How many live consumers are not observers. */
uint32_t gr_membership_consumers(const struct gr_control *control);

/* The live consumers that read through one cursor. */
uint64_t gr_membership_sharing(const struct gr_control *control, uint32_t cursor);

/* The entries that make a group's cursor durable. There is one, but for a moment in a race. */
uint64_t gr_membership_durable(const struct gr_control *control, uint32_t cursor);

/* The oldest sequence number that a lossless reader, group or stage has yet to take. A live
 * producer waits only for stages. */
uint64_t gr_membership_oldest_unread(const struct gr_control *control, bool is_live);

/* Whether the ring has producers, all with GPURING_PRODUCER_LIVE. */
bool gr_membership_is_live_source(const struct gr_control *control);

bool gr_membership_has_nonblocking(const struct gr_control *control);

/* Whether a following reader of a replaced ring has yet to try the next one. */
bool gr_membership_awaits_followers(const struct gr_control *control);
void gr_membership_note_followed(const struct gr_control *control, uint32_t member);

static inline bool gr_is_replaced(const struct gr_control *control)
{
    return atomic_load(&control->header->replaced) != 0;
}

#endif
