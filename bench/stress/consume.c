#include "stress/consume.h"

#include "stress/growth.h"
#include "stress/lane.h"
#include "stress/process.h"
#include "stress/tally.h"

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

static void check(struct member *member, const struct lane *lane)
{
    const struct gpuring_frame *frame = lane->held;
    uint64_t id = lane->job->id, seed = frame_seed(member->plan, id, stages_before(member));

    if (frame->used != frame_size(member->ledger, id, stages_before(member)) ||
        frame->metadata_used != frame_metadata_size(member->plan, id) ||
        kit_cpu_check(frame->metadata, frame->metadata_used, seed))
        fault("torn: sequence %" PRIu64 " has the wrong size or metadata", lane->sequence);
    lane_delay(member, lane);
    must_work(kit_check(member->kit, lane->stream, frame->data, frame->used, seed,
                        &lane->mapped->mismatches));
    check_parts(member, lane, stages_before(member));
}

static void transform(struct member *member, const struct lane *lane)
{
    struct gpuring_frame *frame = lane->held;
    uint64_t id = lane->job->id;
    uint32_t stages_done = stages_before(member);
    uint64_t from = frame_seed(member->plan, id, stages_done);
    uint64_t to = frame_seed(member->plan, id, stages_done + 1);

    frame->used = frame_size(member->ledger, id, stages_done + 1);
    kit_cpu_transform(frame->metadata, frame->metadata_used, from, to);
    must_work(kit_transform(member->kit, lane->stream, frame->data, frame->used, from, to));
    add_own_part(member, lane);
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
        tally_frame(member, frame);
        if (misbehaves(member, DUPLICATE))
            tally_frame(member, frame);
        lane->held = frame;
        lane->sequence = frame->sequence;
        lane->ring_number = member->self->ring_number;
        lane->job->id = frame->source_number;
    }
    member->self->acquiring = false;
    if (!result)
        note_memory(member, frame);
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
    if (stages_before(member) + 1 == member->plan->stages)
        note_if_in_time(member->ledger, lane->job->id, lane->ring_number);
}

void consumer_judge(struct member *member, const struct lane *lane)
{
    struct entry *entry = &member->ledger->places[place_of(lane->ring_number, lane->sequence)];
    size_t size = frame_size(member->ledger, lane->job->id, stages_before(member));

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
