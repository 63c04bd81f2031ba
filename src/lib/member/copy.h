/* Planning a copy between a frame and memory outside it. */
#ifndef GR_COPY_H
#define GR_COPY_H

#include "member/member.h"

/* Rows of bytes that lie differently in the slot and outside it. */
struct gr_copy_block {
    uint64_t slot_offset, slot_pitch, outer_offset, outer_pitch;
    uint64_t row_size, rows;
};

struct gr_copy_plan {
    struct gr_copy_block blocks[GPURING_MAX_PLANES];
    int count;
    uint64_t outer_size;
};

/* Fills a zeroed plan. frame is the hold's, as the copy should see it, and layout is as for
 * gpuring_copy_in(). */
int gr_copy_plan(struct gr_copy_plan *plan, const struct gpuring_frame *frame,
                 const struct gr_hold *hold, const struct gpuring_image *layout);

#endif
