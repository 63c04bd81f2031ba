/* A control block that is damaged before or during use may give wrong answers, but never an access
 * outside it, a slot or size out of range, or a call that does not return.
 *
 * The input is a shape and then a series of actions: members' steps, and damage in between. The
 * semaphores are spared, since they belong to the C library, which trusts them. */
#include "frame/slot_fields.h"
#include "fuzz.h"
#include "protocol/fence.h"
#include "protocol/join.h"
#include "protocol/reader_start.h"
#include "protocol/recovery.h"
#include "protocol/writer.h"
#include "ring/ring.h"

#define MEMBERS 4
#define WORD sizeof(uint64_t)

enum action { DAMAGE, JOIN, STEP, LEAVE, DIE, INSPECT, REBIND, ACTIONS };

struct member {
    bool joined, holding;
    uint32_t id, role, slot;
    struct gr_writer writer;
    struct gr_reader reader;
    struct gr_take take;
};

static struct member members[MEMBERS];
static struct gpuring ring;
static struct gr_control *const control = &ring.files.control;

/* Aims at the words that are in use, which are few among many. */
static void *pick_word(struct input *input)
{
    struct gr_header *header = control->header;
    uint8_t part = take_byte(input), index = take_byte(input), word = take_byte(input);
    uint32_t slot = index % control->shape.slots, member = index % MEMBERS;
    const uint32_t cursors[] = {member, GR_STAGE_CURSORS + member % 2, GR_GROUP_CURSORS};
    const struct {
        void *start;
        size_t size;
    } parts[] = {
        {header, offsetof(struct gr_header, endings) + 4 * WORD},
        {header->group_keys, 2 * WORD},
        {&header->members[member], offsetof(struct gr_member_entry, semaphore)},
        {&header->cursors[cursors[index / MEMBERS % 3]], sizeof(struct gr_cursor)},
        {control->log, (control->log_mask + 1) * WORD},
        {control->lost, (control->log_mask + 1) * WORD},
        {&control->slots[slot], offsetof(struct gr_slot, desc)},
        {&control->slots[slot].desc, sizeof(struct gpuring_desc)},
        {&control->issued[slot], MEMBERS * WORD},
        {&control->signalled[slot], MEMBERS * WORD},
    };

    part %= sizeof(parts) / sizeof(parts[0]);
    return (char *)parts[part].start + word * WORD % parts[part].size;
}

static void damage(struct input *input)
{
    void *target = pick_word(input);
    uint8_t how = take_byte(input);
    uint64_t word;

    memcpy(&word, target, WORD);
    if (how < 128)
        word ^= UINT64_C(1) << how % 64;
    else
        word = how < 160 ? UINT64_MAX >> (how - 128) : take_word(input);
    memcpy(target, &word, WORD);
}

static void join(struct member *member, uint8_t choice)
{
    struct gr_join_request request = {
        .owner = (uint64_t)(member - members) + 1,
        .role = choice % (GPURING_PRODUCER + 1),
        .max_holds = 1,
        .group = "group",
    };
    int id;

    if (request.role == GPURING_STAGE && !control->shape.stages)
        request.role = GPURING_PRODUCER;
    id = gr_join(control, &request);
    if (id < 0)
        return;
    REQUIRE(id < GPURING_MAX_MEMBERS);
    member->joined = true;
    member->holding = false;
    member->id = (uint32_t)id;
    member->role = request.role;
    if (member->role == GPURING_PRODUCER)
        gr_writer_start(&member->writer, control, member->id);
    else
        gr_reader_start(&member->reader, control, member->id, (choice >> 6) % (GR_START_OLDEST + 1),
                        choice >> 5 & 1);
}

static void produce(struct member *member, uint8_t choice)
{
    uint64_t fence = 0;

    if (!member->holding) {
        member->holding = gr_writer_claim(&member->writer, &member->slot) == GR_READY;
        REQUIRE(!member->holding || member->slot < control->shape.slots);
        return;
    }
    member->holding = false;
    if (choice & 1)
        fence = gr_fence_issue(control, member->slot, member->id);
    if (choice & 2)
        gr_fence_signal(control, member->slot, member->id, fence);
    if (choice < 224)
        gr_writer_announce(&member->writer, member->slot,
                           gr_writer_publish(&member->writer, member->slot, fence));
    else
        gr_writer_cancel(&member->writer, member->slot);
}

static void check_record(uint32_t slot)
{
    struct gpuring_frame frame = {0};

    REQUIRE(slot < control->shape.slots);
    if (gr_slot_fields_read(&frame, control, slot, GR_SLOT_ALIGN))
        return;
    REQUIRE(frame.used <= GR_SLOT_ALIGN);
    REQUIRE(frame.metadata_used <= control->shape.metadata_size);
    REQUIRE(frame.desc.content == GPURING_BYTES ||
            gpuring_desc_size(&frame.desc) == (int64_t)frame.used);
}

static void consume(struct member *member, uint8_t choice)
{
    struct gr_take *take = &member->take;

    if (!member->holding) {
        member->holding = gr_reader_next(&member->reader, choice & 1, take) == GR_READY;
        if (member->holding) {
            check_record(take->slot);
            REQUIRE(take->progress.writer < GPURING_MAX_MEMBERS);
            gr_recovery_verify(control, take->sequence);
        }
        return;
    }
    member->holding = false;
    if (member->role == GPURING_STAGE) {
        gr_fence_signal(control, take->slot, member->id, take->progress.fence);
        gr_reader_pass_on(&member->reader, take, choice & 1 ? GR_DROPPED : GR_QUEUED);
    }
    gr_reader_release(&member->reader, take->slot);
}

static void inspect(uint8_t choice)
{
    struct gpuring_status status = {.struct_size = sizeof(status)};
    struct gpuring_member_info member = {.struct_size = sizeof(member)};
    struct gpuring_slot_info slot = {.struct_size = sizeof(slot)};

    REQUIRE(!gpuring_get_status(&ring, &status));
    REQUIRE(status.absent_stage < (int32_t)control->shape.stages);
    if (!gpuring_get_member(&ring, choice % MEMBERS, &member)) {
        REQUIRE(member.role <= GPURING_PRODUCER);
        REQUIRE(memchr(member.process, '\0', sizeof(member.process)));
        REQUIRE(memchr(member.group, '\0', sizeof(member.group)));
    }
    REQUIRE(!gpuring_get_slot(&ring, choice % control->shape.slots, &slot));
    REQUIRE(slot.state <= GPURING_SLOT_FREE && slot.used <= control->shape.max_slot_size);
}

/* What a newcomer would make of the block, perhaps cut short. */
static void rebind(uint8_t choice)
{
    size_t size = choice < 128 ? control->size : control->size >> choice % 20;
    struct gr_control view;

    if (gr_control_bind(&view, control->header, size)) {
        REQUIRE(*gpuring_error());
        return;
    }
    REQUIRE(view.size <= size && view.shape.slots >= 1 && view.shape.stages <= GPURING_MAX_STAGES);
    REQUIRE((char *)&view.signalled[view.shape.slots] <= (char *)control->header + size);
    REQUIRE(view.metadata + view.shape.slots * view.metadata_stride <=
            (unsigned char *)view.signalled);
    struct gr_extent extent = gr_growth_extent(&view, gr_growth_latest(&view));
    REQUIRE(gr_extent_check(&view.shape, extent) ||
            extent.slot_size <= extent.size / view.shape.slots);
}

static void act(struct input *input)
{
    uint8_t what = take_byte(input);
    enum action action = what % ACTIONS;
    struct member *member = &members[what / ACTIONS % MEMBERS];

    if (action == DAMAGE) {
        damage(input);
    } else if (action == INSPECT) {
        inspect(take_byte(input));
    } else if (action == REBIND) {
        rebind(take_byte(input));
    } else if (!member->joined) {
        join(member, take_byte(input));
    } else if (action == LEAVE) {
        gr_retire(control, member->id);
        gr_leave(control, member->id);
        member->joined = false;
    } else if (action == DIE) {
        gr_recovery_reclaim(control, (uint64_t)(member - members) + 1);
        member->joined = false;
    } else {
        (member->role == GPURING_PRODUCER ? produce : consume)(member, take_byte(input));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    uint8_t choice = take_byte(&input);
    struct gr_shape shape = {
        .max_slot_size = GR_SLOT_ALIGN,
        .slots = choice % 5 + 1,
        .stages = choice / 5 % 3,
        .metadata_size = GR_LINE,
        .memory_kind = GPURING_MEMORY_HOST,
    };
    size_t block_size = gr_control_size(&shape);
    void *block = aligned_alloc(GR_LINE, block_size);

    REQUIRE(block);
    gr_control_format(memset(block, 0, block_size), &shape);
    REQUIRE(!gr_control_bind(control, block, block_size));
    gr_growth_complete(control, 0, gr_extent_of(&shape, GR_SLOT_ALIGN));
    ring.generation = gr_process_generation;
    for (int i = 0; i < MEMBERS; i++)
        members[i].joined = false;
    while (input.size)
        act(&input);
    free(block);
    return 0;
}
