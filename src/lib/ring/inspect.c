/* Views of a running ring. They pin nothing, so they never hold a producer up. */
#include <string.h>

#include "base/struct_size.h"
#include "frame/parts.h"
#include "frame/slot_fields.h"
#include "protocol/fence.h"
#include "protocol/join.h"
#include "protocol/lineage.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/reader.h"
#include "protocol/stall.h"
#include "ring/ring.h"

int gpuring_get_status(struct gpuring *ring, struct gpuring_status *status)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    struct gr_stall stall = gr_stall_of_producers(control);
    struct gr_room room = gr_room(control);
    struct gpuring_status found = {
        .stages = control->shape.stages,
        .member_ids = GPURING_MAX_MEMBERS,
        .producers = __builtin_popcountll(gr_membership_live(control, GR_PRODUCERS)),
        .consumers = gr_membership_consumers(control),
        .replaced = gr_is_replaced(control),
        .full = stall.stalled,
        .absent_stage = stall.absent_stage,
        .published = gr_log_head(control),
        .dropped = atomic_load(&control->header->dropped),
        .control_size = control->size,
        .origin = ring->origin,
        .unix_group = ring->service ? gr_service_group(ring->service) : UINT32_MAX,
        .spare_holds = room.spare_holds,
        .spare_members = room.spare_members,
        .abandoned = gr_ring_is_abandoned(ring),
        .id = control->shape.ring_id,
        .lineage = gr_lineage_first_ring(control),
        .published_before = atomic_load(&control->header->published_before),
        .dropped_before = atomic_load(&control->header->dropped_before),
        .crashes = gr_lineage_crashes(control),
    };
    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        found.held_slots += !!gr_slot_holders(control, atomic_load(&control->slots[slot].holders));
    memcpy(found.gpu_name, control->shape.gpu_name, sizeof found.gpu_name);
    return gr_struct_size_write(status, &found, sizeof found);
}

static void read_counts(struct gpuring_member_info *info, const struct gr_control *control)
{
    uint32_t index = gr_cursor_index(control, info->id);
    const struct gr_cursor *cursor = &control->header->cursors[index];

    /* The position last: it moves before the counts do. */
    info->first = atomic_load(&cursor->first);
    info->skipped = atomic_load(&cursor->skipped);
    info->lost = atomic_load(&cursor->lost);
    info->next = gr_position(control, index);
    uint64_t passed = info->first + info->skipped + info->lost;
    info->received = info->next > passed ? info->next - passed : 0;
    info->skipped += atomic_load(&cursor->inherited_skipped);
    uint64_t dropped_first = atomic_load(&cursor->dropped_first),
             dropped = gr_cursor_dropped(cursor);
    info->source_dropped = dropped > dropped_first ? dropped - dropped_first : 0;
    info->source_dropped += atomic_load(&cursor->inherited_dropped);
    if (index >= GR_STAGE_CURSORS && index < GR_GROUP_CURSORS)
        info->stage = index - GR_STAGE_CURSORS;
}

int gpuring_get_member(struct gpuring *ring, uint32_t id, struct gpuring_member_info *info)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    enum gr_member_state state =
        id < GPURING_MAX_MEMBERS ? gr_member_state(control, id) : GR_VACANT;
    if (state <= GR_CLEANING || state == GR_STANDING_IN ||
        gr_role(control, id) > GPURING_PRODUCER ||
        (state == GR_DURABLE && gr_membership_sharing(control, gr_cursor_index(control, id))))
        return gr_fail_quickly(ENOENT, "no member has this id");

    const struct gr_member_entry *entry = &control->header->members[id];
    struct gpuring_member_info found = {
        .id = id,
        .role = gr_role(control, id) % (GPURING_PRODUCER + 1),
        .pid = entry->pid,
        .leaving = state == GR_LEAVING || state == GR_GONE,
        .durable = gr_membership_durable(control, gr_cursor_index(control, id)) != 0,
        .observer = gr_member_observes(control, id),
        .absent = state == GR_DURABLE,
        .blocking = (gr_stall_of_producers(control).members & gr_bit(id)) != 0,
        .max_holds = atomic_load(&entry->max_holds),
        .published = atomic_load(&entry->published),
        .dropped = atomic_load(&entry->dropped),
    };
    memcpy(found.process, entry->process, sizeof found.process - 1);
    memcpy(found.label, entry->label, sizeof found.label - 1);
    memcpy(found.group, entry->group, sizeof found.group - 1);
    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        found.holds += (atomic_load(&control->slots[slot].holders) & gr_bit(id)) != 0;
    if (found.role != GPURING_PRODUCER)
        read_counts(&found, control);
    return gr_struct_size_write(info, &found, sizeof found);
}

int gpuring_get_source(struct gpuring *ring, uint32_t id, struct gpuring_source_info *info)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    if (id >= GPURING_MAX_MEMBERS || gr_member_state(control, id) != GR_LIVE ||
        !atomic_load(&control->header->members[id].source.state))
        return gr_fail_quickly(ENOENT, "no producer with this id has described its source");

    const struct gr_source *source = &control->header->members[id].source;
    struct gpuring_source_info found = {
        .state = atomic_load(&source->state),
        .decoder = atomic_load(&source->decoder),
        .decoder_api = atomic_load(&source->decoder_api),
        .width = atomic_load(&source->width),
        .height = atomic_load(&source->height),
        .reconnections = atomic_load(&source->reconnections),
        .rate = atomic_load(&source->millihertz) / 1e3,
    };
    return gr_struct_size_write(info, &found, sizeof found);
}

static enum gpuring_slot_state state_of(const struct gr_control *control, uint32_t slot,
                                        const struct gpuring_slot_info *info)
{
    int logged = gr_log_find(control, info->sequence);
    struct gr_progress progress;

    switch (gr_frame_state(control, slot, info->sequence, control->shape.stages, &progress)) {
    case GR_FRAME_ON_GPU:
    case GR_FRAME_IN_STAGE:
        return GPURING_SLOT_PENDING;
    case GR_FRAME_FINISHED:
        if (logged == (int)slot && info->sequence >= gr_membership_oldest_unread(control, false))
            return GPURING_SLOT_UNREAD;
        if (logged == (int)slot || logged == GR_FORGOTTEN)
            return info->holders ? GPURING_SLOT_HELD : GPURING_SLOT_FREE;
        break;
    default:
        break;
    }
    return info->holders ? GPURING_SLOT_WRITING : GPURING_SLOT_EMPTY;
}

int gpuring_get_slot(struct gpuring *ring, uint32_t slot, struct gpuring_slot_info *info)
{
    int error = gr_ring_check(ring);

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    if (slot >= control->shape.slots)
        return gr_fail(EINVAL, "there is no slot %u: the ring has %u", slot, control->shape.slots);

    const struct gr_slot *shared = &control->slots[slot];
    struct gpuring_slot_info found = {.sequence = atomic_load(&shared->sequence)};
    struct gpuring_frame frame = {0};
    bool is_damaged = gr_slot_fields_read(&frame, control, slot, control->shape.max_slot_size);
    found.publish_time_ns = frame.publish_time_ns;
    found.used = frame.used;
    found.desc = frame.desc;
    found.holders = gr_slot_holders(control, atomic_load(&shared->holders)) |
                    gr_fence_pending_members(control, slot);
    /* This reads the sequence number again, and so catches a producer that came in between. */
    found.state = state_of(control, slot, &found);
    if (found.state <= GPURING_SLOT_WRITING || is_damaged)
        found = (struct gpuring_slot_info){.state = found.state, .holders = found.holders};
    return gr_struct_size_write(info, &found, sizeof found);
}

int gpuring_get_slot_part(struct gpuring *ring, uint32_t slot, uint32_t index,
                          struct gpuring_part *part)
{
    struct gpuring_slot_info info = {.struct_size = sizeof info};
    struct gr_part_table *tables;
    struct gpuring_part found;
    int error = gpuring_get_slot(ring, slot, &info);

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    struct gpuring_frame frame = {.used = info.used, .desc = info.desc};
    if (info.state > GPURING_SLOT_WRITING)
        frame.parts = gr_slot_fields_read_parts(&control->slots[slot]);
    if (index >= frame.parts)
        return gr_fail(ENOENT, "the frame in slot %u has no part with the index %u", slot, index);
    error = gr_shared_files_part_tables(&ring->files, false, &tables);
    if (error)
        return error;
    /* Nobody holds the slot for us, so an entry that looks damaged is one being written. */
    if (gr_parts_read(&(struct gr_parts){&tables[slot], &control->slots[slot],
                                         control->shape.max_slot_size,
                                         control->shape.max_slot_size},
                      &frame, index, &found))
        return gr_fail(ENOENT, "the parts in slot %u are being rewritten", slot);
    return gr_struct_size_write(part, &found, sizeof found);
}
