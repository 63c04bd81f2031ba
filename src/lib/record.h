/* A frame's fields, between the caller's struct and the slot's record in shared memory. */
#ifndef GR_RECORD_H
#define GR_RECORD_H

#include "protocol/layout.h"

/* Checks what a producer or stage has set, and gives the bytes that the frame uses. */
int64_t gr_record_check(const struct gpuring_frame *frame, const struct gr_shape *shape);

/* Stores the fields that a stage may change too. */
void gr_record_write(struct gr_slot *slot, const struct gpuring_frame *frame, uint64_t used);

/* Fills in a frame. Gives -EPROTO if the record claims more than a slot holds. */
int gr_record_read(struct gpuring_frame *frame, const struct gr_slot *slot,
                   const struct gr_shape *shape);

#endif
