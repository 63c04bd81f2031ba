/* A consumer of any role. It checks every byte that it gets, and records what it went without. */
#include "stress/member.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Whether the user asked for this defect, and the witness should show it now. */
static bool misbehaves(struct member *member, enum defect defect)
{
    return settings.defect == defect && member->spec->witness && one_in(&member->random, 4);
}

static uint32_t stages_before(const struct member *member)
{
    return member->spec->role == GPURING_STAGE ? (uint32_t)member->spec->team
                                               : member->plan->stages;
}

static struct gpuring_member_info own_info(const struct member *member)
{
    struct gpuring_member_info info = {.struct_size = sizeof(info)};

    MUST(gpuring_consumer_info(member->consumer, &info));
    return info;
}

void consumer_start(struct member *member)
{
    member->tally = (struct tally){.next = own_info(member).next};
}

/* A frame has one sequence number, and a sequence number one frame, whoever looks. */
static void pair(struct entry *entry, uint64_t index, uint64_t partner, const char *what)
{
    uint32_t known = 0;

    if (!atomic_compare_exchange_strong(&entry[index].partner, &known, (uint32_t)partner + 1) &&
        known != partner + 1)
        fault("duplicate: %s %" PRIu64 " goes with both %" PRIu32 " and %" PRIu64, what, index,
              known - 1, partner);
}

/* Records the sequence numbers that have gone by since this member's last frame. */
static void record_gap(struct member *member, uint64_t end)
{
    const struct member_spec *spec = member->spec;
    uint32_t mark = spec->team != NO_TEAM ? DUE_TO(spec->team) : PASSED_BY;

    if (role_is_non_blocking(spec->role))
        return;
    for (uint64_t sequence = member->tally.next; sequence < end; sequence++)
        member->ledger->sequences[sequence].marks |= mark;
}

static void record(struct member *member, const struct gpuring_frame *frame)
{
    struct ledger *ledger = member->ledger;
    struct tally *tally = &member->tally;
    uint64_t id = frame->source_number, sequence = frame->sequence;
    int team = member->spec->team;

    if (id >= MAX_FRAMES || sequence >= MAX_FRAMES || !(ledger->frames[id].marks & PUBLISHING))
        fault("sequence %" PRIu64 " is frame %" PRIu64 ", which nobody published", sequence, id);
    if (sequence < tally->next)
        fault("duplicate: sequence %" PRIu64 " came after %" PRIu64, sequence, tally->next - 1);
    pair(ledger->frames, id, sequence, "frame");
    pair(ledger->sequences, sequence, id, "sequence");
    if (team != NO_TEAM &&
        atomic_fetch_or(&ledger->sequences[sequence].marks, TAKEN_BY(team)) & TAKEN_BY(team))
        fault("duplicate: sequence %" PRIu64 " went to two members of one team", sequence);
    if (team == NO_TEAM && sequence - tally->next != frame->skipped + frame->lost)
        fault("missed: %" PRIu64 " frames before sequence %" PRIu64 ", but it reports %" PRIu64
              " skipped and %" PRIu64 " lost",
              sequence - tally->next, sequence, frame->skipped, frame->lost);
    if (member->spec->role != GPURING_STAGE && !(member->spec->flags & GPURING_EARLY))
        ledger->sequences[sequence].marks |= DELIVERED;
    record_gap(member, sequence);
    *tally = (struct tally){sequence + 1, tally->received + 1, tally->skipped + frame->skipped,
                            tally->lost + frame->lost};
}

static void check(struct member *member, const struct lane *lane)
{
    const struct gpuring_frame *frame = lane->held;
    uint64_t id = lane->job->id, seed = frame_seed(member->plan, id, stages_before(member));

    if (frame->used != frame_size(member->plan, id, stages_before(member)) ||
        frame->metadata_used != frame_metadata_size(member->plan, id) ||
        kit_cpu_check(frame->metadata, frame->metadata_used, seed))
        fault("torn: sequence %" PRIu64 " has the wrong size or metadata", lane->sequence);
    lane_delay(member, lane);
    must_work(kit_check(member->kit, lane->stream, frame->data, frame->used, seed,
                        &lane->mapped->mismatches));
}

static void transform(struct member *member, const struct lane *lane)
{
    struct gpuring_frame *frame = lane->held;
    uint64_t id = lane->job->id;
    uint32_t stages_done = stages_before(member);
    uint64_t from = frame_seed(member->plan, id, stages_done);
    uint64_t to = frame_seed(member->plan, id, stages_done + 1);

    frame->used = frame_size(member->plan, id, stages_done + 1);
    kit_cpu_transform(frame->metadata, frame->metadata_used, from, to);
    must_work(kit_transform(member->kit, lane->stream, frame->data, frame->used, from, to));
    lane_mark_queued(member, lane);
}

int consumer_take(struct member *member, struct lane *lane, int64_t timeout_ns)
{
    struct gpuring_frame *frame;
    int result;

    if (misbehaves(member, HANG))
        for (;;)
            pause();
    if (misbehaves(member, MISSED) && !gpuring_acquire(member->consumer, NULL, 0, &frame))
        MUST(gpuring_release(frame, NULL));

    member->self->acquiring = true;
    result = gpuring_acquire(member->consumer, lane->stream, timeout_ns, &frame);
    if (!result) {
        record(member, frame);
        if (misbehaves(member, DUPLICATE))
            record(member, frame);
        lane->held = frame;
        lane->sequence = frame->sequence;
        lane->job->id = frame->source_number;
    }
    member->self->acquiring = false;
    if (!result && member->spec->role == GPURING_STAGE) {
        check(member, lane);
        transform(member, lane);
    }
    return result;
}

/* A reader checks as late as it can, since the frame must last for the whole hold. */
void consumer_give(struct member *member, struct lane *lane)
{
    struct entry *entry = &member->ledger->frames[lane->job->id];

    if (member->spec->role != GPURING_STAGE) {
        check(member, lane);
        lane_mark_queued(member, lane);
    } else if (one_in(&member->random, 32)) {
        entry->marks |= DROPPING;
        MUST(gpuring_cancel(lane->held, lane->stream));
        entry->marks |= DROPPED;
        return;
    }
    MUST(gpuring_release(lane->held, lane->stream));
}

void consumer_judge(struct member *member, const struct lane *lane)
{
    struct entry *entry = &member->ledger->sequences[lane->sequence];
    size_t size = frame_size(member->plan, lane->job->id, stages_before(member));

    if (member->spec->flags & GPURING_EARLY) {
        int write_state = gpuring_consumer_verify(member->consumer, lane->sequence);

        if (write_state == -EOWNERDEAD) {
            entry->marks |= WRITER_CRASHED;
            totals->verified_lost++;
        }
        if (write_state == -EOWNERDEAD || write_state == -ENODATA)
            return;
        must(write_state, "verifying a frame whose stream has run");
        entry->marks |= DELIVERED;
    }
    if (lane->job->mismatches)
        fault("torn: %" PRIu64 " of the %zu bytes of sequence %" PRIu64 " are wrong",
              lane->job->mismatches, size, lane->sequence);
    totals->checked++;
    totals->checked_bytes += size;
}

bool consumer_reconcile(struct member *member)
{
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_member_info info = own_info(member);
    const struct tally *tally = &member->tally;
    uint64_t gap = info.next - tally->next;

    /* A team's counts are shared, so the audit checks them when all is quiet. */
    if (member->spec->team == NO_TEAM &&
        (info.received != tally->received || info.skipped < tally->skipped ||
         info.lost < tally->lost ||
         info.skipped + info.lost != tally->skipped + tally->lost + gap ||
         info.received + info.skipped + info.lost != info.next - info.first))
        fault("miscount: the library has %" PRIu64 " received, %" PRIu64 " skipped and %" PRIu64
              " lost; the tally has %" PRIu64 ", %" PRIu64 " and %" PRIu64
              ", then a gap of %" PRIu64,
              info.received, info.skipped, info.lost, tally->received, tally->skipped, tally->lost,
              gap);
    record_gap(member, info.next);
    if (member->spec->witness && !member->self->drained)
        member->ledger->witness = info;

    /* With no producer left, the second look at the head is final. */
    MUST(gpuring_get_status(member->ring, &status));
    if (!member->ledger->closing || status.producers)
        return false;
    MUST(gpuring_get_status(member->ring, &status));
    return info.next == status.published;
}
