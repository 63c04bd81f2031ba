/* A frame's table of parts: reading it with care, and placing new ones. */
#ifndef GR_PARTS_H
#define GR_PARTS_H

#include "protocol/layout.h"

/* One frame's view of its slot's table. */
struct gr_parts {
    struct gr_part_table *table;
    struct gr_slot *slot;
    uint64_t slot_size;
    uint64_t
        first_slot_size; /* less, if the frame began before gpuring_make_room() grew the ring */
};

/* index must be below frame->parts. Gives -EPROTO if the entry is damaged. */
int gr_parts_read(const struct gr_parts *parts, const struct gpuring_frame *frame, uint32_t index,
                  struct gpuring_part *part);

/* Gives the index of a name, or frame->parts. */
uint32_t gr_parts_find(const struct gr_parts *parts, const struct gpuring_frame *frame,
                       const char *name);

/* What a writer keeps while it holds a frame. Zero it first. */
struct gr_part_placement {
    bool has_added;
    uint64_t end; /* never lowered, as queued work may still read what a part used to be */
};

/* Where a new part of a frame that is not blank would start. */
int64_t gr_parts_next_offset(const struct gr_parts *parts, struct gr_part_placement *placement,
                             const struct gpuring_frame *frame);

/* Adds or describes anew, and gives the index. A blank frame takes the part as its first. */
int gr_parts_add(const struct gr_parts *parts, struct gr_part_placement *placement,
                 struct gpuring_frame *frame, bool is_blank, const char *name,
                 const struct gpuring_desc *desc);

#endif
