/* How large the members' frames and parts are, and so when they make the ring grow. */
#ifndef STRESS_GROWTH_H
#define STRESS_GROWTH_H

#include "stress/member.h"

/* Reserves a slot for a frame of a random size, which it gives. It fails as gpuring_reserve(). */
int reserve_any_size(struct member *member, int64_t timeout_ns, uint32_t *size,
                     struct gpuring_frame **frame);

/* A stage sometimes adds a part to its frame, which may not fit. */
void add_own_part(struct member *member, const struct lane *lane);

/* Checks the parts that the first stages added. */
void check_parts(struct member *member, const struct lane *lane, uint32_t stages_done);

/* Notes the memory of a frame that was just taken. */
void note_memory(struct member *member, const struct gpuring_frame *frame);

/* Tells the supervisor whether this process has freed all but the newest memory. */
void report_memory(struct member *member);

#endif
