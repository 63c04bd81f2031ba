#include "member/lend.h"

#include <inttypes.h>
#include <string.h>

#include "member/hold.h"
#include "member/share.h"
#include "protocol/join.h"
#include "protocol/log.h"
#include "protocol/search.h"

#define FRAME "frame %" PRIu64 " of ring '%s' "
#define OF(loan) (loan)->origin.id.sequence, (loan)->origin.ring

/* Besides the frames since, it takes the slots that are being written, or kept for older frames. */
static int overwritten(const struct gr_control *control, struct gr_loan *loan, uint64_t age)
{
    uint64_t head = gr_log_head(control), slots = control->shape.slots;
    uint64_t needed = age + gr_room(control).for_producers;

    for (const struct gr_slot *slot = control->slots; slot < control->slots + slots; slot++) {
        uint64_t holders = atomic_load(&slot->holders);
        needed += !(holders & GR_EMPTY) && gr_slot_holders(control, holders) &&
                  atomic_load(&slot->sequence) + age < head;
    }
    loan->slots_needed = needed > slots ? needed : slots + 1;
    return gr_fail(ENODATA,
                   FRAME "is overwritten: the ring has %" PRIu64 " slots, and %" PRIu64
                         " would have kept it",
                   OF(loan), slots, loan->slots_needed);
}

/* Other readers' holds were counted against the slots when they joined. */
static int check_room(const struct gr_member *member)
{
    uint32_t found = 0;

    if (gr_role_is_nonblocking(member->role))
        return 0;
    for (const struct gr_hold *it = member->holds; it < member->holds + member->max_holds; it++)
        found += it->is_found && atomic_load(&it->users);
    if (found < gr_room(member->control).spare_holds)
        return 0;
    return gr_fail(ENOSPC, "too few slots: keeping a frame that is found would hold up the "
                           "producer; give one back, or add slots");
}

/* The log may have forgotten a frame that has been held for long. */
static int slot_of(const struct gr_member *member, uint64_t sequence)
{
    for (const struct gr_hold *it = member->holds; it < member->holds + member->max_holds; it++)
        if (it->take.sequence == sequence && atomic_load(&it->users))
            return (int)it->take.slot;
    return gr_log_find(member->control, sequence);
}

static int hold_earlier(struct gr_consumer *consumer, struct gr_take take, struct gr_hold **hold)
{
    struct gr_member *member = &consumer->member;
    int error = gr_hold_find(member, hold);

    if (!error)
        error = check_room(member);
    if (error)
        return error;
    /* Our caller saw it finished, so only a producer can have changed that. */
    if (gr_reader_pin_earlier(&consumer->reader, &take) != GR_FRAME_FINISHED)
        return -ENODATA;
    if (take.generation != member->memory.generation)
        error = gr_member_move(member, take.generation);
    if (error) {
        gr_reader_release(&consumer->reader, take.slot);
        return error;
    }
    (*hold)->take = take;
    (*hold)->span.flags = GPURING_SPAN_FOUND;
    gr_hold_begin(*hold);
    (*hold)->is_found = true;
    return 0;
}

static int lend_numbered(struct gr_consumer *consumer, struct gr_loan *loan, uint64_t sequence)
{
    struct gr_member *member = &consumer->member;
    struct gr_take take = {.sequence = sequence};
    struct gr_hold *hold;
    int slot = slot_of(member, sequence);

    if (slot < 0)
        return -ENODATA;
    take.slot = (uint32_t)slot;
    switch (gr_frame_state(member->control, take.slot, sequence, consumer->reader.stages_done,
                           &take.progress)) {
    case GR_FRAME_FINISHED:
        break;
    case GR_FRAME_ON_GPU:
        return GR_AFTER_GPU;
    case GR_FRAME_IN_STAGE:
        return GR_AFTER_WAKEUP;
    case GR_FRAME_OVERWRITTEN:
        return -ENODATA;
    default:
        return gr_fail(ENOENT, FRAME "was dropped by a stage, or lost in a crash", OF(loan));
    }
    if (gr_reader_uses(&consumer->reader, take.slot)) {
        hold = gr_hold_share(member, take.slot);
        loan->frame = hold ? &hold->frame : NULL;
        return hold ? 0 : GR_AFTER_GPU;
    }
    int error = hold_earlier(consumer, take, &hold);
    if (!error && (error = gr_describe_hold(hold)))
        gr_give_back(hold, GPURING_NO_STREAM, GR_QUEUED);
    loan->frame = error ? NULL : &hold->frame;
    return error;
}

int gr_lend(struct gr_member *member, void *request)
{
    const struct gr_control *control = member->control;
    struct gr_loan *loan = request;
    uint64_t sequence, age;
    int result = gr_member_check(member);

    if (result)
        return result;
    switch (gr_search(control, &loan->origin, &sequence, &age)) {
    case GR_SEARCH_NUMBERED:
        result = lend_numbered((struct gr_consumer *)member, loan, sequence);
        return result == -ENODATA ? overwritten(control, loan, age) : result;
    case GR_SEARCH_PASSED:
        return overwritten(control, loan, age);
    case GR_SEARCH_YET_TO_COME:
        if (gr_membership_live(control, GR_PRODUCERS))
            return GR_AFTER_WAKEUP;
        /* fall through */
    case GR_SEARCH_LEFT_OUT:
        return gr_fail(ENOENT, FRAME "was not among those replayed or imported", OF(loan));
    default:
        /* A result that was carried here may have overtaken its ring's first frame. */
        return loan->origin.source_id.ring && !gr_log_head(control) &&
                       gr_membership_live(control, GR_PRODUCERS) &&
                       strcmp(member->ring->dir.name, loan->origin.ring) == 0
                   ? GR_AFTER_WAKEUP
                   : -EXDEV;
    }
}
