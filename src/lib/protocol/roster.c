#include "protocol/roster.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "error.h"
#include "protocol/bell.h"
#include "protocol/ending.h"
#include "protocol/log.h"
#include "protocol/slot.h"
#include "steps.h"

static bool counts(const struct gr_control *control, uint32_t member)
{
    enum gr_tenancy tenancy = gr_tenancy(control, member);
    return tenancy == GR_JOINING || tenancy == GR_LIVE;
}

/* FNV-1a. A name must be one word, so that racing workers agree on a cursor with one CAS. */
static uint64_t group_key(const char *name)
{
    uint64_t key = UINT64_C(0xcbf29ce484222325);

    for (; *name; name++)
        key = (key ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    return key ? key : 1;
}

static int group_cursor(const struct gr_control *control, const char *name)
{
    uint64_t key = group_key(name);

    for (int group = 0; group < GR_MAX_GROUPS; group++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&control->header->group_keys[group], &found, key) ||
            found == key)
            return GR_GROUP_CURSORS + group;
    }
    return gr_fail(EUSERS, "the ring has used up its %d group names: reuse one of them",
                   GR_MAX_GROUPS);
}

static int take_place(const struct gr_control *control, uint64_t owner)
{
    for (int member = 0; member < GR_MAX_MEMBERS; member++) {
        uint64_t vacant = GR_VACANT;
        /* Partners: gr_roster_leave() and gr_death_bury(), after the last tenant's last use. */
        if (atomic_compare_exchange_strong(&control->header->places[member].tenancy, &vacant,
                                           owner << GR_OWNER_SHIFT | GR_CLEANING))
            return member;
    }
    return gr_fail(EUSERS, "the ring already has its limit of %d producers and consumers",
                   GR_MAX_MEMBERS);
}

static void enrol(gr_word *set, uint32_t member, bool belongs)
{
    if (belongs)
        atomic_fetch_or(set, gr_bit(member));
    else
        atomic_fetch_and(set, ~gr_bit(member));
}

/* Only the new tenant clears a dead one's bits. A survivor that did so could be stopped half-way,
 * and wake up to clear the bits of a later tenant. */
static void furnish(const struct gr_control *control, uint32_t member, uint32_t cursor,
                    const struct gr_application *application)
{
    struct gr_header *header = control->header;
    struct gr_place *place = &header->places[member];
    bool samples = gr_role_samples(application->role);

    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        if (atomic_load(&control->slots[slot].holders) & gr_bit(member))
            gr_slot_unpin(control, slot, member);
    gr_bell_reset(control, member);

    atomic_store(&place->role, application->role);
    atomic_store(&place->cursor, cursor);
    atomic_store(&place->max_holds, application->max_holds);
    atomic_store(&place->published, 0);
    atomic_store(&place->dropped, 0);
    place->pid = application->pid;
    memcpy(place->process, application->process, sizeof place->process);
    (void)snprintf(place->group, sizeof place->group, "%s",
                   application->group ? application->group : "");

    atomic_store(&header->cursors[member].position, gr_log_head(control) << GR_LOW_BITS);
    enrol(&header->sampling, member, samples);
    enrol(&header->gating, member, !samples && application->role != GPURING_PRODUCER);
}

/* The slots that a member may keep from the producers. One that is leaving takes no more. */
static uint32_t claim_on_slots(const struct gr_control *control, uint32_t member)
{
    uint32_t held = 0;

    if (counts(control, member))
        return atomic_load(&control->header->places[member].max_holds);
    if (gr_tenancy(control, member) != GR_LEAVING)
        return 0;
    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        uint64_t holders = atomic_load(&control->slots[slot].holders);
        held += ((holders | gr_slot_debtors(control, slot)) & gr_bit(member)) != 0;
    }
    return held;
}

/* Each applicant counts itself before it counts the others, so two cannot both squeeze in. */
static int check_room(const struct gr_control *control)
{
    unsigned long long sampled = 0, reserved = 0;

    for (uint32_t member = 0; member < GR_MAX_MEMBERS; member++) {
        uint32_t holds = claim_on_slots(control, member);
        if (gr_role(control, member) == GPURING_PRODUCER)
            reserved += holds;
        else if (gr_role_samples(gr_role(control, member)))
            sampled += holds;
    }
    if (reserved == 0)
        reserved = 1; /* for the producer to come */
    if (sampled == 0 || sampled + reserved + 1 <= control->shape.slots)
        return 0;
    return gr_fail(ENOSPC,
                   "too few slots: %llu held by lossy and latest readers + %llu by producers + "
                   "1 for the newest frame = %llu, and the ring has %u; add slots or lower "
                   "max_holds",
                   sampled, reserved, sampled + reserved + 1, control->shape.slots);
}

int gr_roster_join(const struct gr_control *control, const struct gr_application *application)
{
    uint32_t role = application->role;
    int cursor = 0;

    if (role == GPURING_STAGE)
        cursor = GR_STAGE_CURSORS + (int)application->stage;
    else if (role == GPURING_WORKER)
        cursor = group_cursor(control, application->group);
    if (cursor < 0)
        return cursor;

    int member = take_place(control, application->owner);
    if (member < 0)
        return member;
    GR_STEP(JOIN_PLACE_TAKEN);
    furnish(control, member, cursor ? cursor : member, application);
    gr_roster_set(control, member, GR_JOINING);
    atomic_fetch_add(&control->header->joins, 1); /* partner: gr_roster_gate() */
    GR_STEP(JOIN_COUNTED);

    int error = role == GPURING_PRODUCER || gr_role_samples(role) ? check_room(control) : 0;
    if (error) {
        gr_roster_leave(control, member);
        return error;
    }
    return member;
}

void gr_roster_set(const struct gr_control *control, uint32_t member, enum gr_tenancy tenancy)
{
    /* Partner: gr_tenancy(), which then sees the place as furnished. */
    atomic_store(&control->header->places[member].tenancy,
                 gr_owner(control, member) << GR_OWNER_SHIFT | tenancy);
}

void gr_roster_retire(const struct gr_control *control, uint32_t member)
{
    gr_roster_set(control, member, GR_LEAVING);
    GR_STEP(LEAVE_RETIRED);
    gr_ending_note(control);
    gr_wake_all(control);
}

void gr_roster_leave(const struct gr_control *control, uint32_t member)
{
    enrol(&control->header->gating, member, false);
    enrol(&control->header->sampling, member, false);
    atomic_store(&control->header->places[member].tenancy, GR_VACANT); /* partner: take_place() */
    gr_wake(control, GR_PRODUCERS);
}

uint64_t gr_roster_live(const struct gr_control *control, enum gr_side side)
{
    uint64_t live = 0;

    for (uint32_t member = 0; member < GR_MAX_MEMBERS; member++)
        if (gr_tenancy(control, member) == GR_LIVE &&
            (gr_role(control, member) == GPURING_PRODUCER) == (side == GR_PRODUCERS))
            live |= gr_bit(member);
    return live;
}

uint64_t gr_roster_sharing(const struct gr_control *control, uint32_t cursor)
{
    uint64_t sharing = 0;

    for (uint64_t live = gr_roster_live(control, GR_CONSUMERS); live;) {
        uint32_t member = gr_pop_member(&live);
        if (gr_cursor_index(control, member) == cursor)
            sharing |= gr_bit(member);
    }
    return sharing;
}

static uint64_t scan_cursors(const struct gr_control *control)
{
    uint64_t gate = UINT64_MAX;

    /* Partner: a joiner enrols and then reads the head, so one that this load misses starts after
     * every frame that the caller has seen. */
    for (uint64_t gating = atomic_load(&control->header->gating) & GR_MEMBER_MASK; gating;) {
        uint32_t member = gr_pop_member(&gating);
        if (!counts(control, member))
            continue;
        uint64_t position = gr_position(control, gr_cursor_index(control, member));
        gate = position < gate ? position : gate;
    }
    for (uint32_t stage = 0; stage < control->shape.stages; stage++) {
        uint64_t position = gr_position(control, GR_STAGE_CURSORS + stage);
        gate = position < gate ? position : gate;
    }
    return gate;
}

uint64_t gr_roster_gate(const struct gr_control *control)
{
    uint64_t joins, gate;

    /* A worker inherits its group's cursor. One scan could miss both it and the last worker, if
     * the one joined and the other left meanwhile. */
    do {
        joins = atomic_load(&control->header->joins);
        gate = scan_cursors(control);
    } while (atomic_load(&control->header->joins) != joins);
    return gate;
}

bool gr_roster_has_samplers(const struct gr_control *control)
{
    for (uint64_t sampling = atomic_load(&control->header->sampling) & GR_MEMBER_MASK; sampling;)
        if (counts(control, gr_pop_member(&sampling)))
            return true;
    return false;
}

void gr_roster_supersede(const struct gr_control *control)
{
    atomic_store(&control->header->replaced, 1); /* partner: gr_superseded() */
    gr_wake_all(control);
}
