#include "stress/produce.h"

#include "stress/growth.h"
#include "stress/lane.h"
#include "stress/process.h"

static void write_frame(struct member *member, const struct lane *lane, void *data)
{
    uint64_t id = lane->job->id, seed = frame_seed(member->plan, id, 0);
    size_t size = frame_size(member->ledger, id, 0);

    /* Junk comes first and lasts, so that reading too soon, or a write that outlives this process,
     * spoils a frame. */
    must_work(
        kit_keep_filling(member->kit, lane->stream, data, size, ~seed, lane_work_ns(member), NULL));
    must_work(kit_fill(member->kit, lane->stream, data, size, seed));
    lane_mark_queued(member, lane);
}

int producer_take(struct member *member, struct lane *lane, int64_t timeout_ns)
{
    struct gpuring_frame *frame;
    uint64_t id;
    uint32_t size;
    int result;

    if (one_in(&member->random, 32)) {
        member->ledger->drops_begun++;
        MUST(gpuring_producer_drop(member->producer));
        member->ledger->drops_done++;
    }
    result = reserve_any_size(member, timeout_ns, &size, &frame);
    if (result)
        return result;
    id = ++member->ledger->last_id;
    if (id >= MAX_FRAMES)
        fault("the ledger is full");
    lane->held = frame;
    lane->ring_number = member->self->ring_number;
    lane->job->id = id;
    frame->source_number = id;
    frame->used = member->ledger->sizes[id].first = size;
    frame->metadata_used = frame_metadata_size(member->plan, id);
    kit_cpu_fill(frame->metadata, frame->metadata_used, frame_seed(member->plan, id, 0));
    note_memory(member, frame);
    if (settings.defect != TORN)
        write_frame(member, lane, frame->data);
    return 0;
}

void producer_give(struct member *member, struct lane *lane)
{
    struct entry *entry = &member->ledger->frames[lane->job->id];
    void *data = lane->held->data;

    if (one_in(&member->random, 16)) {
        MUST(gpuring_cancel(lane->held, lane->stream));
        return;
    }
    entry->marks |= PUBLISHING | lane->ring_number << RING_SHIFT;
    MUST(gpuring_publish(lane->held, lane->stream));
    entry->marks |= PUBLISHED;
    if (!member->plan->stages)
        note_if_in_time(member->ledger, lane->job->id, lane->ring_number);
    if (settings.defect == TORN)
        write_frame(member, lane, data);
}
