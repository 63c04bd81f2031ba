/* Who is being waited for. The answers are for people: they may be out of date at once. */
#ifndef GR_STALL_H
#define GR_STALL_H

#include "protocol/layout.h"

struct gr_stall {
    bool stalled;
    uint64_t members;
    bool on_gpu;      /* it is their streams that are behind */
    int absent_stage; /* or -1 */
};

/* Why producers find no free slot. */
struct gr_stall gr_stall_of_producers(const struct gr_control *control);

/* Whether a reader holds some slots, and only workers hold the rest. Other readers that wait with
 * their last frame all hold the same slot, but workers hold one each. */
bool gr_stall_is_own_holds(const struct gr_control *control, uint32_t reader);

/* Why a reader that comes after a number of stages cannot have a frame. */
struct gr_stall gr_stall_of_frame(const struct gr_control *control, uint64_t sequence,
                                  uint32_t stages_done);

#endif
