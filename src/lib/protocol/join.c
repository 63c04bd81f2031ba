#include "protocol/join.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/name.h"
#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/fence.h"
#include "protocol/log.h"
#include "protocol/offer.h"
#include "protocol/slot.h"
#include "protocol/wakeup.h"

/* A name must be one word, so that racing workers agree on a cursor with one CAS. */
int gr_join_group_cursor(const struct gr_control *control, const char *name)
{
    uint64_t key = gr_name_hash(name);

    for (int group = 0; group < GR_MAX_GROUPS; group++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&control->header->group_keys[group], &found, key) ||
            found == key)
            return GR_GROUP_CURSORS + group;
    }
    return gr_fail(EUSERS, "the ring has used up its %d group names: reuse one of them",
                   GR_MAX_GROUPS);
}

static int take_entry(const struct gr_control *control, uint64_t owner)
{
    for (int member = 0; member < GPURING_MAX_MEMBERS; member++) {
        uint64_t vacant = GR_VACANT;
        /* Partners: gr_leave() and gr_recovery_reclaim(), after the last occupant's last use. */
        if (atomic_compare_exchange_strong(&control->header->members[member].state, &vacant,
                                           owner << GR_OWNER_SHIFT | GR_CLEANING))
            return member;
    }
    return gr_fail(EUSERS, "the ring already has its limit of %d producers and consumers",
                   GPURING_MAX_MEMBERS);
}

static void set_bit(gr_word *set, uint32_t member, bool belongs)
{
    if (belongs)
        atomic_fetch_or(set, gr_bit(member));
    else
        atomic_fetch_and(set, ~gr_bit(member));
}

/* Only the new occupant clears a dead one's bits. A survivor that did so could be stopped half-way,
 * and wake up to clear the bits of a later occupant. */
static void init_entry(const struct gr_control *control, uint32_t member, uint32_t cursor,
                       const struct gr_join_request *request)
{
    struct gr_header *header = control->header;
    struct gr_member_entry *entry = &header->members[member];
    bool is_nonblocking = gr_role_is_nonblocking(request->role);

    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        if (atomic_load(&control->slots[slot].holders) & gr_bit(member))
            gr_slot_unpin(control, slot, member);
    gr_wakeup_reset(control, member);
    gr_standby_answer(control, member);

    atomic_store(&entry->role, request->role);
    atomic_store(&entry->cursor, cursor);
    atomic_store(&entry->max_holds, request->max_holds);
    atomic_store(&entry->published, 0);
    atomic_store(&entry->dropped, 0);
    atomic_store(&entry->crashes_before, atomic_load(&entry->crashes));
    atomic_store(&entry->yet_to_follow, request->follows);
    atomic_store(&entry->source.state, 0);
    atomic_store(&entry->uses_gpu, request->uses_gpu);
    atomic_store(&entry->is_live, request->is_live);
    entry->pid = request->pid;
    memcpy(entry->process, request->process, sizeof entry->process);
    memcpy(entry->label, request->label, sizeof entry->label);
    (void)snprintf(entry->group, sizeof entry->group, "%s", request->group ? request->group : "");

    atomic_store(&header->cursors[member].position, gr_log_head(control) << GR_LOW_BITS);
    set_bit(&header->nonblocking, member, is_nonblocking);
    set_bit(&header->blocking, member, !is_nonblocking && request->role != GPURING_PRODUCER);
}

/* The slots that a member may keep from the producers. One that is leaving takes no more. */
static uint32_t claim_on_slots(const struct gr_control *control, uint32_t member)
{
    uint32_t held = 0;

    if (gr_member_counts(control, member))
        return atomic_load(&control->header->members[member].max_holds);
    if (gr_member_state(control, member) != GR_LEAVING)
        return 0;
    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        uint64_t holders = atomic_load(&control->slots[slot].holders);
        held += ((holders | gr_fence_pending_members(control, slot)) & gr_bit(member)) != 0;
    }
    return held;
}

struct gr_room gr_room(const struct gr_control *control)
{
    struct gr_room room = {0};

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        uint32_t holds = claim_on_slots(control, member);
        if (gr_role(control, member) == GPURING_PRODUCER)
            room.for_producers += holds;
        else if (gr_role_is_nonblocking(gr_role(control, member)))
            room.for_readers += holds;
        else
            room.for_blocking += holds;
        room.spare_members += gr_member_state(control, member) == GR_VACANT;
    }
    if (room.for_producers == 0)
        room.for_producers = 1; /* for the one to come */
    room.needed = room.for_readers + room.for_producers + 1;
    if (room.needed < control->shape.slots)
        room.spare_holds = (uint32_t)(control->shape.slots - room.needed);
    return room;
}

/* Each joiner counts itself before it counts the others, so two cannot both squeeze in. */
static int check_room(const struct gr_control *control)
{
    struct gr_room room = gr_room(control);

    if (room.for_readers == 0 || room.needed <= control->shape.slots)
        return 0;
    return gr_fail(ENOSPC,
                   "too few slots: %llu held by lossy and latest readers + %llu by producers + "
                   "1 for the newest frame = %llu, and the ring has %u; add slots or lower "
                   "max_holds",
                   room.for_readers, room.for_producers, room.needed, control->shape.slots);
}

/* Likewise, of two producers that race, one at least sees the other. */
static int check_alone(const struct gr_control *control, uint32_t self)
{
    char other[120];

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        if (member != self && gr_member_counts(control, member) &&
            gr_role(control, member) == GPURING_PRODUCER) {
            gr_membership_describe(control, member, other, sizeof other);
            return gr_fail(EBUSY, "the ring already has %s: stop it, or use another name", other);
        }
    }
    return 0;
}

struct gr_join_request gr_join_request(uint64_t owner, uint32_t role, uint32_t max_holds)
{
    struct gr_join_request request = {
        .owner = owner, .role = role, .max_holds = max_holds, .pid = getpid()};

    (void)snprintf(request.process, sizeof request.process, "%s", program_invocation_short_name);
    return request;
}

int gr_join(const struct gr_control *control, const struct gr_join_request *request)
{
    uint32_t role = request->role;
    int cursor = 0;

    if (role == GPURING_STAGE)
        cursor = GR_STAGE_CURSORS + (int)request->stage;
    else if (role == GPURING_WORKER)
        cursor = gr_join_group_cursor(control, request->group);
    if (cursor < 0)
        return cursor;

    int member = take_entry(control, request->owner);
    if (member < 0)
        return member;
    GR_STEP(JOIN_ENTRY_TAKEN);
    init_entry(control, member, cursor ? cursor : member, request);
    gr_membership_set(control, member, GR_JOINING);
    atomic_fetch_add(&control->header->joins, 1); /* partner: gr_membership_oldest_unread() */
    GR_STEP(JOIN_COUNTED);

    int error = request->is_alone ? check_alone(control, member) : 0;
    if (!error && (role == GPURING_PRODUCER || gr_role_is_nonblocking(role)))
        error = check_room(control);
    if (error) {
        gr_leave(control, member);
        return error;
    }
    return member;
}

void gr_retire(const struct gr_control *control, uint32_t member)
{
    gr_membership_set(control, member, GR_LEAVING);
    GR_STEP(LEAVE_RETIRED);
    gr_end_of_stream_record(control);
    gr_wake_all(control);
}

void gr_leave(const struct gr_control *control, uint32_t member)
{
    set_bit(&control->header->blocking, member, false);
    set_bit(&control->header->nonblocking, member, false);
    atomic_store(&control->header->members[member].state, GR_VACANT); /* partner: take_entry() */
    gr_wake(control, GR_PRODUCERS);
}

void gr_mark_replaced(const struct gr_control *control)
{
    atomic_store(&control->header->replaced, 1); /* partner: gr_is_replaced() */
    gr_wake_all(control);
}
