/* The parts of a held frame. */
#ifndef GR_FRAME_PARTS_H
#define GR_FRAME_PARTS_H

#include "member/member.h"

/* Checks all that a producer or stage has set, and gives the bytes that the first part uses. */
int64_t gr_hold_check_frame(const struct gr_hold *hold);

#endif
