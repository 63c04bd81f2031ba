#include "stress/lane.h"

#include "stress/process.h"

void lanes_open(struct member *member)
{
    struct member_record *members = member->ledger->members;
    void *mapped;

    must_work(kit_open(settings.memory, 0, &member->kit));
    must_work(kit_register(member->kit, members, offsetof(struct ledger, last_id), &mapped));
    for (int i = 0; i < LANES; i++) {
        struct lane *lane = &member->lanes[i];

        lane->job = &member->self->jobs[i];
        lane->mapped = &((struct member_record *)mapped)[member->self - members].jobs[i];
        must_work(kit_stream_new(member->kit, &lane->stream));
    }
}

void lanes_close(struct member *member)
{
    for (int lane = 0; lane < LANES; lane++)
        kit_stream_free(member->kit, member->lanes[lane].stream);
    kit_unregister(member->kit, member->ledger->members);
    kit_close(member->kit);
}

/* A GPU's kernels are often long enough to outlive their process. */
uint64_t lane_work_ns(struct member *member)
{
    if (settings.memory == GPURING_MEMORY_HOST)
        return one_in(&member->random, 64) ? between(&member->random, 1, MS) : 0;
    if (one_in(&member->random, 16))
        return between(&member->random, 1, 30 * MS);
    return one_in(&member->random, 2) ? between(&member->random, 1, 500 * US) : 0;
}

void lane_delay(struct member *member, const struct lane *lane)
{
    uint64_t duration = lane_work_ns(member);

    if (duration)
        must_work(kit_delay(member->kit, lane->stream, duration));
}

void lane_mark_queued(struct member *member, const struct lane *lane)
{
    must_work(kit_stamp(member->kit, lane->stream, &lane->mapped->worked));
    lane->job->queued = true;
}
