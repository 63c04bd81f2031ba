#include "stress/growth.h"

#include "stress/leaks.h"
#include "stress/process.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static struct gpuring_memory newest_memory(const struct member *member)
{
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};

    MUST(gpuring_describe_memory(member->ring, &memory));
    return memory;
}

/* Where stages add parts, those and the first part have half of the room each. */
static uint64_t room_for_part(const struct member *member)
{
    uint64_t room = plan_room(member->plan, member->ledger->doublings);

    return member->plan->doublings && member->plan->stages ? room / 2 : room;
}

int reserve_any_size(struct member *member, int64_t timeout_ns, uint32_t *size,
                     struct gpuring_frame **frame)
{
    uint64_t room = room_for_part(member);
    int result = -ETIMEDOUT;

    *size = (uint32_t)between(&member->random, room / 2, room);
    if (*size > newest_memory(member).slot_size) {
        member->self->growing = true;
        result = gpuring_reserve_size(member->producer, *size, 0, frame);
        member->self->growing = false;
    }
    if (result != -ETIMEDOUT)
        return result;
    return one_in(&member->random, 2)
               ? gpuring_reserve(member->producer, timeout_ns, frame)
               : gpuring_reserve_size(member->producer, *size, timeout_ns, frame);
}

static uint64_t part_seed(const struct member *member, const struct lane *lane, uint32_t stage)
{
    return scramble(frame_seed(member->plan, lane->job->id, 0), stage);
}

void add_own_part(struct member *member, const struct lane *lane)
{
    struct gpuring_frame *frame = lane->held;
    struct gpuring_part part = {.struct_size = sizeof(part)};
    struct gpuring_desc desc;
    uint32_t stage = (uint32_t)member->spec->team;
    uint32_t *parts = member->ledger->sizes[lane->job->id].parts;
    const char name[] = {(char)('0' + stage), '\0'};

    if (!member->plan->doublings || one_in(&member->random, 4))
        return;
    uint64_t size = between(&member->random, 1, room_for_part(member) / member->plan->stages);
    uint64_t total = frame->used + size;

    for (uint32_t earlier = 0; earlier < stage; earlier++)
        total += parts[earlier];
    member->self->growing = total > newest_memory(member).slot_size;
    MUST(gpuring_make_room(frame, size));
    member->self->growing = false;
    MUST(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &(int64_t){(int64_t)size}));
    MUST(gpuring_add_part(frame, name, &desc, &part));
    parts[stage] = (uint32_t)size;
    totals->parts_elsewhere += part.data != (char *)frame->data + part.offset;
    must_work(kit_fill(member->kit, lane->stream, part.data, size, part_seed(member, lane, stage)));
}

void check_parts(struct member *member, const struct lane *lane, uint32_t stages_done)
{
    for (uint32_t stage = 0; stage < stages_done; stage++) {
        struct gpuring_part part = {.struct_size = sizeof(part)};
        const char name[] = {(char)('0' + stage), '\0'};
        int result = gpuring_find_part(lane->held, name, &part);

        if (result != -ENOENT)
            must(result, "finding a part");
        if (part.used != member->ledger->sizes[lane->job->id].parts[stage])
            fault("torn: part %s of sequence %" PRIu64 " has the wrong size", name, lane->sequence);
        if (part.used)
            must_work(kit_check(member->kit, lane->stream, part.data, part.used,
                                part_seed(member, lane, stage), &lane->mapped->mismatches));
    }
}

void note_memory(struct member *member, const struct gpuring_frame *frame)
{
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};

    if (!member->plan->doublings)
        return;
    MUST(gpuring_frame_memory(frame, &memory));
    const char *base = role_writes(member->spec->role) ? memory.writable_base : memory.base;

    if (memory.generation != frame->generation || base + frame->offset != frame->data)
        fault("torn: a frame is not in the memory of its generation, %u", frame->generation);
    if (base == member->labelled_base)
        return;
    label_slot_memory(&memory);
    member->labelled_base = base;
    if (settings.defect == HOARD && member->spec->witness && dup(memory.fd) < 0)
        fault("no descriptor to keep");
}

void report_memory(struct member *member)
{
    if (member->ledger->awaits_freeing && !has_old_slot_memory(newest_memory(member).generation))
        member->self->has_freed = true;
}
