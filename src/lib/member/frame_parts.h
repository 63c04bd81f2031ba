/* The parts of a held frame. */
#ifndef GR_FRAME_PARTS_H
#define GR_FRAME_PARTS_H

#include "member/member.h"

/* As gr_hold_order(), for a producer or stage that has written its frame. It first checks all that
 * was set, and gives the bytes that the first part uses. */
int gr_hold_finish(struct gr_hold *hold, gpuring_stream stream, uint64_t *used);

#endif
