/* The origin that a held frame gives to its results. */
#ifndef GR_ORIGIN_H
#define GR_ORIGIN_H

#include "member/member.h"

/* All zero for a producer's frame, which has no id yet. */
void gr_hold_origin(const struct gr_hold *hold, struct gpuring_frame_origin *origin);

#endif
