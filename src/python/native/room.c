#include "room.h"

/* What does not fit is a ValueError. */
static bool check(int result)
{
    if (result < 0)
        raise_error(result == -ENOSPC ? -EINVAL : result, gpuring_error());
    return result == 0;
}

static bool spares_other_parts(const struct gpuring_frame *frame, uint64_t size)
{
    struct gpuring_part part = {.struct_size = sizeof part};

    for (uint32_t index = 1; index < frame->parts; index++) {
        if (!check(gpuring_get_part(frame, index, &part)))
            return false;
        if (size > part.offset) {
            PyErr_Format(PyExc_ValueError,
                         "a frame of %lu bytes would overwrite its part '%s', which starts at %lu: "
                         "add the result as a new part, or call drop_parts() first",
                         size, part.name, part.offset);
            return false;
        }
    }
    return true;
}

/* A blank frame moves to larger memory with its first part, and is then made plain again. */
static bool move_blank_frame(struct gpuring_frame *frame, uint64_t size)
{
    struct gpuring_part part = {.struct_size = sizeof part};
    struct gpuring_desc desc;

    if (!check(gpuring_make_room(frame, size)) ||
        !check(gpuring_desc_tensor(&desc, GPURING_UINT, 8, 1, &(int64_t){(int64_t)size})) ||
        !check(gpuring_add_part(frame, "whole", &desc, &part)))
        return false;
    frame->parts = 0;
    return true;
}

bool room_for_first_part(struct gpuring_frame *frame, uint64_t size, bool may_move)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};

    if (!spares_other_parts(frame, size))
        return false;
    if (size <= frame->capacity)
        return true;
    if (may_move && !frame->parts)
        return move_blank_frame(frame, size);
    /* A stage's capacity stays as it was when the other parts are dropped. */
    if (!check(gpuring_frame_memory(frame, &memory)))
        return false;
    if (size > memory.slot_size)
        PyErr_Format(PyExc_ValueError,
                     "the frame needs %lu bytes, but lies in a slot of %lu and cannot move: give "
                     "reserve() its description, add a new part, or start with a larger slot_size",
                     size, memory.slot_size);
    return size <= memory.slot_size;
}

/* Larger slots are of no use to a first part, which cannot move, or to one part too many. */
static bool growing_helps(const struct gpuring_frame *frame, const char *name)
{
    struct gpuring_memory memory = {.struct_size = sizeof memory};
    struct gpuring_part part = {.struct_size = sizeof part};

    if (gpuring_frame_memory(frame, &memory) < 0 || !memory.grows)
        return false;
    return gpuring_find_part(frame, name, &part) == 0 ? part.index > 0
                                                      : frame->parts < GPURING_MAX_PARTS;
}

static int add_or_grow(struct gpuring_frame *frame, const char *name,
                       const struct gpuring_desc *desc, struct gpuring_part *part)
{
    int result = gpuring_add_part(frame, name, desc, part);

    if (result != -ENOSPC)
        return result;
    result = growing_helps(frame, name) ? gpuring_make_room(frame, gpuring_desc_size(desc)) : 0;
    return result < 0 ? result : gpuring_add_part(frame, name, desc, part);
}

bool room_add_part(struct gpuring_frame *frame, bool is_described, const char *name,
                   const struct gpuring_desc *desc, struct gpuring_part *part)
{
    if (!is_described || frame->parts || frame->desc.content != GPURING_BYTES)
        return check(add_or_grow(frame, name, desc, part));

    /* The library takes as many plain bytes as were reserved for a blank frame, which the part
     * would overwrite. So they pass for a tensor meanwhile. */
    gpuring_desc_tensor(&frame->desc, GPURING_UINT, 8, 1, &(int64_t){(int64_t)frame->used});
    int result = add_or_grow(frame, name, desc, part);
    frame->desc = (struct gpuring_desc){0};
    return check(result);
}
