/* Holds: handing a frame to the caller, and taking it back in stream order. */
#ifndef GR_HOLD_H
#define GR_HOLD_H

#include "member/member.h"

/* Finds room for one more hold. It gives 0, GR_AFTER_GPU or -ENOBUFS. */
int gr_hold_find(struct gr_member *member, struct gr_hold **result);

/* The same for a peek, to which the limit is something to wait out. */
int gr_hold_peek(struct gr_member *member);

/* Where the frame starts, whatever the caller has done to its fields. NULL without a mapping. */
static inline char *gr_hold_data(const struct gr_hold *hold)
{
    const struct gr_memory *memory = &hold->memory;

    return memory->base
               ? memory->base + hold->take.slot * memory->extent.slot_stride + hold->selection.bytes
               : NULL;
}

/* Whether the caller may change the frame. */
static inline bool gr_hold_writes(const struct gr_hold *hold)
{
    return gr_member_writes(hold->member) && !hold->is_passed_on;
}

/* Gives the frame its addresses in one generation. */
void gr_hold_place(struct gr_hold *hold, const struct gr_memory *memory);

/* The bytes that the first part may take. */
static inline uint64_t gr_hold_capacity(const struct gr_hold *hold)
{
    uint64_t room = hold->member->control->slots[hold->take.slot].first_part_room;

    if (hold->selection.parts)
        return hold->memory.extent.slot_size - hold->selection.bytes;
    return hold->frame.parts > 1 && room < hold->memory.extent.slot_size
               ? room
               : hold->memory.extent.slot_size;
}

/* Hands out the slot in hold->take, with the frame's addresses filled in. */
struct gpuring_frame *gr_hold_begin(struct gr_hold *hold);

/* Finds the hold of a frame that is held. */
int gr_hold_of(const struct gpuring_frame *frame, struct gr_hold **result);

/* Orders the end of a hold after a stream, and sets hold->fence (0 when nothing is left to wait
 * for). -EINVAL changes nothing; after -EIO the frame's contents are not to be trusted. */
int gr_hold_order(struct gr_hold *hold, gpuring_stream stream);

/* Enters a hold in the member's history, once it is ordered and before its frame is passed on. */
void gr_hold_note_end(struct gr_hold *hold, int64_t now, bool is_cancelled);

/* Ends a hold whose slot is unpinned. This may free the member. */
void gr_hold_end(struct gr_hold *hold);

#endif
