/* A frame's fields, between the caller's struct and its slot in shared memory. */
#ifndef GR_SLOT_FIELDS_H
#define GR_SLOT_FIELDS_H

#include "protocol/layout.h"

/* Gives the bytes that the frame uses, by its description if it has one. */
int64_t gr_frame_used(const struct gpuring_frame *frame);

/* Checks what a producer or stage has set, and gives the bytes that the frame uses. */
int64_t gr_slot_fields_check(const struct gpuring_frame *frame, const struct gr_shape *shape,
                             uint64_t slot_size);

/* Stores every field of a slot, for a producer. */
void gr_slot_fields_publish(const struct gr_control *control, uint32_t index,
                            const struct gpuring_frame *frame, uint64_t used, uint32_t producer);

/* Stores the fields that a stage may change. */
void gr_slot_fields_rewrite(const struct gr_control *control, uint32_t index,
                            const struct gpuring_frame *frame, uint64_t used);

/* Fills in a frame, which is zero or was filled in before. Gives -EPROTO if the slot claims more
 * than it holds. */
int gr_slot_fields_read(struct gpuring_frame *frame, const struct gr_control *control,
                        uint32_t index, uint64_t slot_size);

/* On this process's clock. */
int64_t gr_slot_fields_publish_time(const struct gr_control *control, uint32_t index);

/* How many parts the frame in a slot has. */
uint32_t gr_slot_fields_read_parts(const struct gr_slot *slot);

/* Clears the reserved bytes of a private copy, or all of it if it does not span used bytes. */
void gr_desc_make_safe(struct gpuring_desc *desc, uint64_t used);

#endif
