#include "stress/tally.h"

#include "stress/process.h"

#include <inttypes.h>

static struct gpuring_member_info own_info(const struct member *member)
{
    struct gpuring_member_info info = {.struct_size = sizeof(info)};

    MUST(gpuring_consumer_info(member->consumer, &info));
    return info;
}

/* Records sequence numbers that have gone by. */
static void record_gap(struct member *member, uint64_t start, uint64_t end)
{
    const struct member_spec *spec = member->spec;
    struct entry *places = &member->ledger->places[place_of(member->self->ring_number, 0)];
    uint32_t mark = spec->team != NO_TEAM ? DUE_TO(spec->team) : PASSED_BY;

    if (role_is_non_blocking(spec->role))
        return;
    for (uint64_t sequence = start; sequence < end; sequence++)
        places[sequence].marks |= mark;
}

/* A durable group also answers for the frames that were published while it had no member. */
static void enter_ring(struct member *member)
{
    uint64_t next = member->tally.next = own_info(member).next;

    if (member->spec->flags & GPURING_DURABLE) {
        _Atomic uint64_t *last =
            &member->ledger->rings[member->self->ring_number].durable_next[member->spec->team];
        uint64_t known = *last;

        if (known)
            record_gap(member, known - 1, next);
        *last = next + 1;
    }
}

void tally_start(struct member *member)
{
    member->tally = (struct tally){.crashes_before = member->ledger->crashes_begun,
                                   .untold = own_info(member).skipped};
    enter_ring(member);
    if (!member->spec->witness) /* which answers for the whole round */
        member->self->first_place = place_of(member->self->ring_number, own_info(member).first);
}

/* A frame has one place, and a place one frame, whoever looks. */
static void pair(struct entry *entry, uint64_t index, uint64_t partner, const char *what)
{
    uint32_t known = 0;

    if (!atomic_compare_exchange_strong(&entry[index].partner, &known, (uint32_t)partner + 1) &&
        known != partner + 1)
        fault("duplicate: %s %" PRIu64 " goes with both %" PRIu32 " and %" PRIu64, what, index,
              known - 1, partner);
}

void tally_frame(struct member *member, const struct gpuring_frame *frame)
{
    struct ledger *ledger = member->ledger;
    struct tally *tally = &member->tally;
    uint64_t id = frame->source_number, sequence = frame->sequence;
    uint64_t place = place_of(member->self->ring_number, sequence);
    uint64_t gap = sequence - tally->next + tally->untold, reported = frame->skipped + frame->lost;
    int team = member->spec->team;

    if (id >= MAX_FRAMES || sequence >= MAX_FRAMES || !(ledger->frames[id].marks & PUBLISHING))
        fault("sequence %" PRIu64 " is frame %" PRIu64 ", which nobody published", sequence, id);
    if (sequence < tally->next)
        fault("duplicate: sequence %" PRIu64 " came after %" PRIu64, sequence, tally->next - 1);
    pair(ledger->frames, id, place, "frame");
    pair(ledger->places, place, id, "place");
    if (team != NO_TEAM &&
        atomic_fetch_or(&ledger->places[place].marks, TAKEN_BY(team)) & TAKEN_BY(team))
        fault("duplicate: sequence %" PRIu64 " went to two members of one team", sequence);
    /* A follower is also told of an old ring's frames. The audit checks the sum. */
    if (team == NO_TEAM && (tally->has_moved ? reported < gap : reported != gap))
        fault("missed: %" PRIu64 " frames before sequence %" PRIu64 ", but it reports %" PRIu64
              " skipped and %" PRIu64 " lost",
              gap, sequence, frame->skipped, frame->lost);
    if (member->spec->role != GPURING_STAGE && !(member->spec->flags & GPURING_EARLY))
        ledger->places[place].marks |= DELIVERED;
    record_gap(member, tally->next, sequence);
    tally->next = sequence + 1;
    tally->untold = 0;
    tally->last_id = id;
    tally->received++;
    tally->skipped += frame->skipped;
    tally->lost += frame->lost;
}

bool tally_move(struct member *member)
{
    uint32_t old_number = member->self->ring_number, new_number;

    if (old_number == member->ledger->last_ring)
        fault("it was told that its ring was replaced, and nobody had replaced it");
    record_gap(member, member->tally.next, member->ledger->rings[old_number].head_when_replaced);
    if (!(spec_flags(member->spec) & GPURING_FOLLOW))
        return false;
    gpuring_close(member->ring);
    MUST(gpuring_consumer_ring(member->consumer, &member->ring));
    new_number = plan_ring_number(member->plan, member->ring);
    if (new_number != old_number + 1)
        fault("it followed from ring %u to ring %u", old_number, new_number);
    member->self->ring_number = new_number;
    member->tally.has_moved = true;
    enter_ring(member);
    if (member->spec->witness)
        member->ledger->witness_was_late += member->tally.next;
    totals->moves++;
    return true;
}

/* With no producer left, the second look at the head is final. */
static bool is_at_end(const struct member *member, uint64_t next)
{
    struct gpuring_status status = {.struct_size = sizeof(status)};

    if (!member->ledger->closing)
        return false;
    MUST(gpuring_get_status(member->ring, &status));
    if (status.producers)
        return false;
    MUST(gpuring_get_status(member->ring, &status));
    return next == status.published;
}

bool tally_reconcile(struct member *member)
{
    struct gpuring_member_info info = own_info(member);
    const struct tally *tally = &member->tally;
    uint64_t gap = info.next - tally->next + tally->untold;
    uint64_t counted = info.received + info.skipped + info.lost;
    bool at_end = is_at_end(member, info.next);
    /* Until the end, a follower may have an old ring's frames still to report. */
    bool adds_up = (tally->has_moved && !at_end) ||
                   info.skipped + info.lost == tally->skipped + tally->lost + gap;

    /* A team's counts are shared, so the audit checks them when all is quiet. */
    if (member->spec->team == NO_TEAM &&
        (info.received != tally->received || info.skipped < tally->skipped ||
         info.lost < tally->lost || !adds_up ||
         (!tally->has_moved && counted != info.next - info.first)))
        fault("miscount: the library has %" PRIu64 " received, %" PRIu64 " skipped and %" PRIu64
              " lost; the tally has %" PRIu64 ", %" PRIu64 " and %" PRIu64
              ", then a gap of %" PRIu64,
              info.received, info.skipped, info.lost, tally->received, tally->skipped, tally->lost,
              gap);
    record_gap(member, tally->next, info.next);
    if (member->self->drained)
        return at_end;
    member->self->counted = counted;
    if (member->spec->witness)
        member->ledger->witness = info;
    return at_end;
}
