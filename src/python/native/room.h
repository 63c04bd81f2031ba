/* Finding room in a slot for what a writer describes, and growing the ring where there is none. */
#ifndef GPURING_NATIVE_ROOM_H
#define GPURING_NATIVE_ROOM_H

#include "base.h"

/* With a size of 0, the frame starts as all the slot's bytes. Needs no GIL. */
static inline int room_reserve(struct gpuring_producer *producer, uint64_t size, int64_t timeout_ns,
                               struct gpuring_frame **frame)
{
    return size ? gpuring_reserve_size(producer, size, timeout_ns, frame)
                : gpuring_reserve(producer, timeout_ns, frame);
}

/* The next two keep the GIL even while the ring grows, since threads may share a frame. */

/* Whether the frame itself can be size bytes. may_move says that nothing can have been written. */
bool room_for_first_part(struct gpuring_frame *frame, uint64_t size, bool may_move);

/* As gpuring_add_part(). is_described says that the frame has content, which stays its first. */
bool room_add_part(struct gpuring_frame *frame, bool is_described, const char *name,
                   const struct gpuring_desc *desc, struct gpuring_part *part);

#endif
