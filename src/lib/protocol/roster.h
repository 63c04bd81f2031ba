/* Who is in the ring: taking and leaving one of its places. */
#ifndef GR_ROSTER_H
#define GR_ROSTER_H

#include "protocol/layout.h"

#define GR_OWNER_SHIFT 8

enum gr_tenancy {
    GR_VACANT,   /* any tenant it had is quiescent: its bits on slots mean nothing */
    GR_CLEANING, /* a new tenant is clearing those bits, which still mean nothing */
    GR_JOINING,  /* producers wait for it, and its holds count against the slots */
    GR_LIVE,
    GR_LEAVING, /* nobody waits for it, but its holds and tickets stand */
    GR_GONE,    /* likewise: the process is dead, and its GPU work may not be */
};

struct gr_application {
    uint64_t owner; /* the attachment: 56 bits that no other ever has */
    uint32_t role, max_holds, stage;
    const char *group;
    int32_t pid;
    char process[16];
};

static inline enum gr_tenancy gr_tenancy_of(uint64_t word)
{
    return (enum gr_tenancy)(word & ((1U << GR_OWNER_SHIFT) - 1));
}

static inline enum gr_tenancy gr_tenancy(const struct gr_control *control, uint32_t member)
{
    return gr_tenancy_of(atomic_load(&control->header->places[member].tenancy));
}

/* The attachment that has a place, or 0. */
static inline uint64_t gr_owner(const struct gr_control *control, uint32_t member)
{
    return atomic_load(&control->header->places[member].tenancy) >> GR_OWNER_SHIFT;
}

static inline uint32_t gr_role(const struct gr_control *control, uint32_t member)
{
    return atomic_load(&control->header->places[member].role);
}

static inline bool gr_role_samples(uint32_t role)
{
    return role == GPURING_LOSSY || role == GPURING_LATEST;
}

static inline uint32_t gr_cursor_index(const struct gr_control *control, uint32_t member)
{
    uint32_t index = atomic_load(&control->header->places[member].cursor);
    return index < GR_CURSORS ? index : member;
}

static inline uint64_t gr_position(const struct gr_control *control, uint32_t cursor)
{
    return atomic_load(&control->header->cursors[cursor].position) >> GR_LOW_BITS;
}

/* Takes a place and leaves it GR_JOINING. Gives the member's id, or an error with a message. */
int gr_roster_join(const struct gr_control *control, const struct gr_application *application);

/* Moves the caller's own place on. */
void gr_roster_set(const struct gr_control *control, uint32_t member, enum gr_tenancy tenancy);

/* Stops producers waiting for the caller, or readers expecting frames from it. */
void gr_roster_retire(const struct gr_control *control, uint32_t member);

/* Frees a retired place, whose holds have ended and whose tickets have landed. */
void gr_roster_leave(const struct gr_control *control, uint32_t member);

/* The live members of one side. */
uint64_t gr_roster_live(const struct gr_control *control, enum gr_side side);

/* The live consumers that read through one cursor. */
uint64_t gr_roster_sharing(const struct gr_control *control, uint32_t cursor);

/* The oldest sequence number that a lossless reader, group or stage has yet to take. */
uint64_t gr_roster_gate(const struct gr_control *control);

bool gr_roster_has_samplers(const struct gr_control *control);

/* Tells every member that another ring has the name. */
void gr_roster_supersede(const struct gr_control *control);

static inline bool gr_superseded(const struct gr_control *control)
{
    return atomic_load(&control->header->replaced) != 0;
}

#endif
