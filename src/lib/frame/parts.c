#include "frame/parts.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/name.h"
#include "frame/slot_fields.h"

#define LONGEST_NAME (sizeof((struct gr_part *)0)->name - 1)

static uint64_t aligned(uint64_t size)
{
    return gr_round_up(size, GPURING_PART_ALIGN);
}

/* An empty part may start where a full slot ends. */
static bool fits(uint64_t slot_size, uint64_t offset, uint64_t used)
{
    return offset <= gr_round_up(slot_size, GR_SLOT_ALIGN) && used <= slot_size &&
           (used == 0 || offset + used <= slot_size);
}

int gr_parts_read(const struct gr_parts *parts, const struct gpuring_frame *frame, uint32_t index,
                  struct gpuring_part *part)
{
    struct gr_part entry = parts->table->part[index];

    if (index == 0) {
        int64_t used = gr_frame_used(frame);
        if (used < 0)
            return (int)used;
        entry.offset = 0;
        entry.used = (uint64_t)used;
        entry.desc = frame->desc;
    }
    gr_desc_make_safe(&entry.desc, entry.used);
    bool is_unnamed_first = index == 0 && !entry.name[0];
    if ((!is_unnamed_first && gr_name_check("part's name", entry.name, LONGEST_NAME)) ||
        entry.offset % GPURING_PART_ALIGN || !fits(parts->slot_size, entry.offset, entry.used))
        return gr_fail(EPROTO, "the control block is damaged: part %u has a bad name or place",
                       index);
    *part = (struct gpuring_part){
        .index = index,
        .data = frame->data ? (char *)frame->data + entry.offset : NULL,
        .offset = entry.offset,
        .used = entry.used,
        .desc = entry.desc,
    };
    memcpy(part->name, entry.name, strlen(entry.name));
    return 0;
}

uint32_t gr_parts_find(const struct gr_parts *parts, const struct gpuring_frame *frame,
                       const char *name)
{
    uint32_t index = 0;

    while (index < frame->parts &&
           strncmp(parts->table->part[index].name, name, LONGEST_NAME + 1) != 0)
        index++;
    return index;
}

/* Raises the end to cover the frame as it now is. A stage also inherits the other parts. */
static int survey(const struct gr_parts *parts, struct gr_part_placement *placement,
                  const struct gpuring_frame *frame)
{
    int64_t used = gr_frame_used(frame);

    if (used < 0)
        return (int)used;
    if (placement->end < (uint64_t)used)
        placement->end = (uint64_t)used;
    for (uint32_t index = 1; index < frame->parts && !placement->has_added; index++) {
        struct gpuring_part part;
        int error = gr_parts_read(parts, frame, index, &part);
        if (error)
            return error;
        if (placement->end < part.offset + part.used)
            placement->end = part.offset + part.used;
    }
    return 0;
}

int64_t gr_parts_next_offset(const struct gr_parts *parts, struct gr_part_placement *placement,
                             const struct gpuring_frame *frame)
{
    int error = survey(parts, placement, frame);

    return error ? error : (int64_t)aligned(placement->end);
}

static uint64_t choose_offset(const struct gr_parts *parts, const struct gpuring_frame *frame,
                              uint32_t index, uint64_t used, uint64_t end)
{
    struct gpuring_part old;

    if (index == 0)
        return 0;
    if (index == frame->parts || gr_parts_read(parts, frame, index, &old))
        return aligned(end);
    bool is_last = aligned(old.offset + old.used) == aligned(end);
    return is_last || used <= aligned(old.used) ? old.offset : aligned(end);
}

static int check_room(const struct gr_parts *parts, const struct gpuring_frame *frame,
                      uint32_t index, const char *name, uint64_t offset, uint64_t used)
{
    if (index == GPURING_MAX_PARTS)
        return gr_fail(ENOSPC, "part '%s' is one too many: a frame may have %d", name,
                       GPURING_MAX_PARTS);
    if (index == 0 && frame->parts > 1 && used > parts->slot->first_part_room)
        return gr_fail(ENOSPC,
                       "part '%s' is the first, so it cannot move: it needs %" PRIu64
                       " bytes, and the next part starts at %" PRIu64,
                       name, used, parts->slot->first_part_room);
    uint64_t slot_size = index ? parts->slot_size : parts->first_slot_size;
    if (!fits(slot_size, offset, used))
        return gr_fail(ENOSPC,
                       "part '%s' needs slots of %" PRIu64 " bytes, and the ring's hold %" PRIu64,
                       name, offset + used, slot_size);
    return 0;
}

static void write_entry(struct gr_part *entry, const char *name, uint64_t offset, uint64_t used,
                        const struct gpuring_desc *desc)
{
    struct gr_part fresh = {.offset = offset, .used = used, .desc = *desc};

    memcpy(fresh.name, name, strlen(name));
    gr_desc_make_safe(&fresh.desc, used);
    *entry = fresh;
}

int gr_parts_add(const struct gr_parts *parts, struct gr_part_placement *placement,
                 struct gpuring_frame *frame, bool is_blank, const char *name,
                 const struct gpuring_desc *desc)
{
    int error = gr_name_check("part's name", name, LONGEST_NAME);
    int64_t size = error ? error : gpuring_desc_size(desc);

    if (size < 0)
        return (int)size;
    error = is_blank ? 0 : survey(parts, placement, frame);
    if (error)
        return error;

    bool follows_unnamed = !is_blank && frame->parts == 0;
    uint64_t used = (uint64_t)size;
    uint32_t index = follows_unnamed ? 1 : gr_parts_find(parts, frame, name);
    uint64_t offset = follows_unnamed ? aligned(placement->end)
                                      : choose_offset(parts, frame, index, used, placement->end);
    error = check_room(parts, frame, index, name, offset, used);
    if (error)
        return error;

    if (follows_unnamed)
        parts->table->part[0] = (struct gr_part){0};
    write_entry(&parts->table->part[index], name, offset, used, desc);
    if (index == 0) {
        frame->desc = *desc;
        frame->used = used;
    }
    if (index == 1 && frame->parts < 2)
        parts->slot->first_part_room = offset;
    if (index >= frame->parts)
        frame->parts = index + 1;
    if (placement->end < offset + used)
        placement->end = offset + used;
    placement->has_added = true;
    return (int)index;
}
