/* A producer's part in starting the graphs that wait for its frame. */
#ifndef GR_FIRE_TRIGGERS_H
#define GR_FIRE_TRIGGERS_H

#include "member/member.h"

/* Offers a frame that has just been logged, and whose fence, if any, was queued on stream. */
void gr_fire_triggers(const struct gr_hold *hold, uint64_t sequence, gpuring_stream stream);

#endif
