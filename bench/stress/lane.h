/* A member's streams, and the work that makes them run late. */
#ifndef STRESS_LANE_H
#define STRESS_LANE_H

#include "stress/member.h"

/* Opens the kit, and makes a stream for each lane. */
void lanes_open(struct member *member);
void lanes_close(struct member *member);

/* Sometimes makes a stream busy, so that the work behind it runs late. */
void lane_delay(struct member *member, const struct lane *lane);
uint64_t lane_work_ns(struct member *member);

/* Marks the end of a lane's kernels. */
void lane_mark_queued(struct member *member, const struct lane *lane);

#endif
