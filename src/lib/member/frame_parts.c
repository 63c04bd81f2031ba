#include "member/frame_parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/struct_size.h"
#include "frame/slot_fields.h"
#include "member/context_check.h"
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

static int64_t check_frame(const struct gr_hold *hold)
{
    int error = check_count(hold);
    int64_t used = error ? error
                         : gr_slot_fields_check(&hold->frame, &hold->member->control->shape,
                                                hold->memory.extent.slot_size);

    if (used >= 0 && (uint64_t)used > gr_hold_capacity(hold))
        return gr_fail(EINVAL,
                       "the frame has grown to %" PRId64 " bytes, and its second part starts at "
                       "%" PRIu64 ": describe the frame before adding parts, or drop them",
                       used, gr_hold_capacity(hold));
    return used;
}

static bool is_split(const struct gr_hold *hold)
{
    return hold->generations & (hold->generations - 1);
}

/* The first of a frame's generations whose slots reach an offset, or else its last, from one on. */
static int memory_reaching(const struct gr_hold *hold, uint32_t from, uint64_t end,
                           struct gr_memory *memory)
{
    uint64_t later = hold->generations & (hold->generations - 1);
    int error = 0;

    for (*memory = hold->memory;
         later && !error && (memory->generation < from || memory->extent.slot_size < end);)
        error = gr_memory_map(hold->member->ring, gr_pop_member(&later), memory);
    return error;
}

static char *address_in(const struct gr_memory *memory, const struct gr_hold *hold, uint64_t offset)
{
    return memory->base + hold->take.slot * memory->extent.slot_stride + offset;
}

static int open_table(const struct gr_hold *hold, bool to_write, struct gr_parts *parts)
{
    struct gr_part_table *tables;
    struct gr_memory last;
    int error = check_count(hold);

    if (!error)
        error = gr_shared_files_part_tables(&hold->member->ring->files, to_write, &tables);
    if (!error)
        error = memory_reaching(hold, 0, UINT64_MAX, &last);
    if (!error)
        *parts = (struct gr_parts){&tables[hold->take.slot], slot_of(hold), last.extent.slot_size,
                                   hold->memory.extent.slot_size};
    return error;
}

static int read_selected_part(const struct gr_parts *parts, const struct gr_hold *hold,
                              uint32_t index, struct gpuring_part *part)
{
    const struct gr_selection *selection = &hold->selection;
    int error = gr_parts_read(parts, &hold->frame, selection->parts + index, part);

    if (error)
        return error;
    size_t length = strlen(part->name);
    if (part->offset < selection->bytes || length < selection->prefix_length)
        return gr_fail(EINVAL, "part '%s' lies before the first of those selected", part->name);
    memmove(part->name, part->name + selection->prefix_length,
            length - selection->prefix_length + 1);
    part->index = index;
    part->offset -= selection->bytes;
    part->data = gr_hold_data(hold) ? gr_hold_data(hold) + part->offset : NULL;
    return 0;
}

static int read_part(const struct gr_parts *parts, const struct gr_hold *hold, uint32_t index,
                     struct gpuring_part *part)
{
    struct gr_memory memory;

    if (hold->selection.parts)
        return read_selected_part(parts, hold, index, part);
    int error = gr_parts_read(parts, &hold->frame, index, part);

    if (error || !is_split(hold))
        return error;
    error = memory_reaching(hold, hold->generation_of[index], part->offset + part->used, &memory);
    part->data = address_in(&memory, hold, part->offset);
    return error;
}

static int describe(const struct gr_parts *parts, const struct gr_hold *hold, uint32_t index,
                    struct gpuring_part *part)
{
    struct gpuring_part found;
    int error = read_part(parts, hold, index, &found);

    return error ? error : gr_struct_size_write(part, &found, sizeof found);
}

/* Copies the parts that lie in older memory to the last generation. */
static int gather(const struct gr_hold *hold, uint64_t used, gpuring_stream stream)
{
    struct gpuring *ring = hold->member->ring;
    struct gr_memory last;
    struct gr_parts parts;
    int error = open_table(hold, false, &parts);

    if (!error)
        error = memory_reaching(hold, 0, UINT64_MAX, &last);
    if (!error && gr_ring_has_cuda(ring) && stream != GPURING_NO_STREAM) {
        /* This also refuses a stream that is capturing, before anything is queued there. */
        error = gpuring_stream_order(ring, stream, ring->gpu.follower);
        stream = stream == GPURING_ALL_STREAMS ? ring->gpu.follower : stream;
    }
    if (!error)
        error =
            gpuring_buffer_copy(ring, address_in(&last, hold, 0), gr_hold_data(hold), used, stream);
    for (uint32_t index = 1; index < hold->frame.parts && !error; index++) {
        struct gpuring_part part;
        error = read_part(&parts, hold, index, &part);
        if (!error && part.data != address_in(&last, hold, part.offset))
            error = gpuring_buffer_copy(ring, address_in(&last, hold, part.offset), part.data,
                                        part.used, stream);
    }
    return error;
}

int gr_hold_finish(struct gr_hold *hold, gpuring_stream stream, uint64_t *used)
{
    int64_t size = check_frame(hold);
    int error = size < 0 ? (int)size : gr_ring_check_stream(hold->member->ring, &stream);

    *used = (uint64_t)size;
    if (error)
        return error;
    error = is_split(hold) ? gather(hold, *used, stream) : 0;
    if (error && (!gr_ring_has_cuda(hold->member->ring) || error == -EINVAL ||
                  gr_context_check_after_error(hold->member) == -EINVAL))
        return -EINVAL;
    return gr_hold_order(hold, stream);
}

static bool is_blank(const struct gr_hold *hold)
{
    return hold->member->role == GPURING_PRODUCER && !hold->frame.parts &&
           hold->frame.desc.content == GPURING_BYTES && hold->frame.used == hold->blank_size;
}

static int open_to_write(struct gpuring_frame *frame, struct gr_hold **hold, struct gr_parts *parts)
{
    int error = gr_hold_of(frame, hold);

    if (!error && !gr_hold_writes(*hold))
        return gr_fail(EINVAL, "only producers and stages can add parts");
    return error ? error : open_table(*hold, true, parts);
}

int gpuring_make_room(struct gpuring_frame *frame, uint64_t size)
{
    struct gr_hold *hold;
    struct gr_parts parts = {0};
    struct gr_memory memory;
    uint32_t left;
    int64_t offset = open_to_write(frame, &hold, &parts);

    if (!offset && !is_blank(hold))
        offset = gr_parts_next_offset(&parts, &hold->placement, frame);
    if (offset < 0)
        return (int)offset;
    uint64_t end = size > UINT64_MAX - (uint64_t)offset ? UINT64_MAX : (uint64_t)offset + size;
    if (end <= parts.slot_size)
        return 0;
    struct gpuring *ring = hold->member->ring;
    int error = gr_memory_grow(ring, end);
    if (error)
        return error;
    uint32_t used = atomic_load(&slot_of(hold)->generations); /* which only we change */
    uint32_t generation = gr_growth_move_slot(&ring->files.control, hold->take.slot, used, &left);
    error = gr_memory_map(ring, generation, &memory);
    if (error) {
        gr_growth_put_back(&ring->files.control, hold->take.slot, used);
        left |= UINT32_C(1) << generation;
    } else {
        if (!is_split(hold))
            memset(hold->generation_of, 0, sizeof hold->generation_of);
        hold->generations |= UINT32_C(1) << generation;
    }
    if (left)
        gr_memory_note_slot_left(ring, left);
    return error;
}

/* A first part that needs the room that was made takes the frame there, with nothing to copy. */
static int move_if_blank(struct gr_hold *hold, const struct gpuring_desc *desc)
{
    struct gr_memory last;

    if (!is_split(hold) || !is_blank(hold) ||
        gpuring_desc_size(desc) <= (int64_t)hold->memory.extent.slot_size)
        return 0;
    int error = memory_reaching(hold, 0, UINT64_MAX, &last);
    if (!error && (uint64_t)gpuring_desc_size(desc) <= last.extent.slot_size)
        gr_hold_place(hold, &last);
    return error;
}

int gpuring_add_part(struct gpuring_frame *frame, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part)
{
    struct gr_hold *hold;
    struct gr_parts parts;
    int error = open_to_write(frame, &hold, &parts);

    if (!error)
        error = move_if_blank(hold, desc);
    if (error)
        return error;
    parts.first_slot_size = hold->memory.extent.slot_size;
    int index = gr_parts_add(&parts, &hold->placement, frame, is_blank(hold), name, desc);
    if (index < 0)
        return index;
    hold->parts = frame->parts;
    if (is_split(hold)) { /* so that a part which is described smaller stays with its bytes */
        const struct gr_part *entry = &parts.table->part[index];
        struct gr_memory memory;
        memory_reaching(hold, hold->generation_of[index], entry->offset + entry->used, &memory);
        hold->generation_of[index] = (uint8_t)memory.generation;
    }
    return part ? describe(&parts, hold, (uint32_t)index, part) : 0;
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
    return error ? error : describe(&parts, hold, index, part);
}

/* Gives the count of parts if there is none. */
static uint32_t find(const struct gr_parts *parts, const struct gr_hold *hold, const char *name)
{
    struct gpuring_part part;
    uint32_t index = 0;

    if (!hold->selection.parts)
        return gr_parts_find(parts, &hold->frame, name);
    while (index < hold->frame.parts && !read_part(parts, hold, index, &part) &&
           strcmp(part.name, name) != 0)
        index++;
    return index;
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
    uint32_t index = frame->parts ? find(&parts, hold, name) : 0;
    if (index == frame->parts)
        return gr_fail(ENOENT, "the frame has no part '%s'", name);
    return describe(&parts, hold, index, part);
}

int gpuring_select_parts(struct gpuring_frame *frame, const char *prefix)
{
    struct gpuring_part first = {0};
    struct gr_hold *hold;
    struct gr_parts parts;
    int error = prefix ? gr_hold_of(frame, &hold) : gr_fail(EINVAL, "the prefix is NULL");

    if (!error && (gr_member_writes(hold->member) || hold->selection.parts))
        return gr_fail(EINVAL, "only a reader can select parts, and only once for each frame");
    if (!error && frame->parts)
        error = open_table(hold, false, &parts);
    if (error)
        return error;
    size_t length = strlen(prefix);
    uint32_t count = frame->parts ? frame->parts : 1, index = count;
    for (; index > 1; index--) {
        struct gpuring_part part;
        error = read_part(&parts, hold, index - 1, &part);
        if (error)
            return error;
        if (strncmp(part.name, prefix, length) != 0)
            break;
        first = part;
    }
    uint64_t bytes =
        first.offset < hold->memory.extent.slot_size ? first.offset : hold->memory.extent.slot_size;
    hold->selection = (struct gr_selection){index, (uint32_t)length, bytes};
    hold->parts = frame->parts = count - index == 1 && !first.name[length] ? 0 : count - index;
    frame->data = gr_hold_data(hold);
    frame->offset += bytes;
    frame->capacity = gr_hold_capacity(hold);
    frame->desc = first.desc;
    frame->used = first.used;
    return 0;
}
