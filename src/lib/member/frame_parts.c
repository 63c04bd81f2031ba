#include "member/frame_parts.h"

#include <inttypes.h>

#include "base/struct_size.h"
#include "frame/slot_fields.h"
#include "member/hold.h"

static struct gr_slot *slot_of(const struct gr_hold *hold)
{
    return &hold->member->control->slots[hold->take.slot];
}

/* The caller may lower the count, and only the library may raise it. */
static int check_count(const struct gr_hold *hold)
{
    if (hold->frame.parts > hold->parts)
        return gr_fail(EINVAL, "the frame's count of parts was raised: use gpuring_add_part()");
    return 0;
}

int64_t gr_hold_check_frame(const struct gr_hold *hold)
{
    const struct gpuring_frame *frame = &hold->frame;
    int error = check_count(hold);
    int64_t used = error ? error : gr_slot_fields_check(frame, &hold->member->control->shape);

    if (used >= 0 && hold->placement.has_added && frame->parts > 1 &&
        (uint64_t)used > slot_of(hold)->first_part_room)
        return gr_fail(EINVAL,
                       "the frame has grown to %" PRId64 " bytes, and its second part starts at "
                       "%" PRIu64 ": describe the frame before adding parts",
                       used, slot_of(hold)->first_part_room);
    return used;
}

static int open_table(const struct gr_hold *hold, bool to_write, struct gr_parts *parts)
{
    struct gr_part_table *tables;
    int error = check_count(hold);

    if (!error)
        error = gr_shared_files_part_tables(&hold->member->ring->files, to_write, &tables);
    if (!error)
        *parts = (struct gr_parts){&tables[hold->take.slot], slot_of(hold),
                                   &hold->member->control->shape};
    return error;
}

static int describe(const struct gr_parts *parts, const struct gpuring_frame *frame, uint32_t index,
                    struct gpuring_part *part)
{
    struct gpuring_part found;
    int error = gr_parts_read(parts, frame, index, &found);

    return error ? error : gr_struct_size_write(part, &found, sizeof found);
}

int gpuring_add_part(struct gpuring_frame *frame, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part)
{
    struct gr_hold *hold;
    struct gr_parts parts;
    int error = gr_hold_of(frame, &hold);

    if (error)
        return error;
    uint32_t role = hold->member->role;
    if (role != GPURING_PRODUCER && role != GPURING_STAGE)
        return gr_fail(EINVAL, "only producers and stages can add parts");
    error = open_table(hold, true, &parts);
    if (error)
        return error;
    bool is_blank = role == GPURING_PRODUCER && !frame->parts &&
                    frame->desc.content == GPURING_BYTES && frame->used == parts.shape->slot_size;
    int index = gr_parts_add(&parts, &hold->placement, frame, is_blank, name, desc);
    if (index < 0)
        return index;
    hold->parts = frame->parts;
    return part ? describe(&parts, frame, (uint32_t)index, part) : 0;
}

int gpuring_get_part(const struct gpuring_frame *frame, uint32_t index, struct gpuring_part *part)
{
    struct gr_hold *hold;
    struct gr_parts parts;
    int error = gr_hold_of(frame, &hold);

    if (!error && index >= frame->parts)
        return gr_fail_quickly(ENOENT, "the frame has no part with that index");
    if (!error)
        error = open_table(hold, false, &parts);
    return error ? error : describe(&parts, frame, index, part);
}

int gpuring_find_part(const struct gpuring_frame *frame, const char *name,
                      struct gpuring_part *part)
{
    struct gr_hold *hold;
    struct gr_parts parts;
    int error = name ? gr_hold_of(frame, &hold) : gr_fail(EINVAL, "the part's name is NULL");

    if (!error && frame->parts)
        error = open_table(hold, false, &parts);
    if (error)
        return error;
    uint32_t index = frame->parts ? gr_parts_find(&parts, frame, name) : 0;
    if (index == frame->parts)
        return gr_fail(ENOENT, "the frame has no part '%s'", name);
    return describe(&parts, frame, index, part);
}
