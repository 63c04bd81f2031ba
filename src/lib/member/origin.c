#include "member/origin.h"

#include <string.h>

#include "member/hold.h"

void gr_hold_origin(const struct gr_hold *hold, struct gpuring_frame_origin *origin)
{
    const struct gpuring_frame *frame = &hold->frame;

    if (hold->member->role == GPURING_PRODUCER) {
        *origin = (struct gpuring_frame_origin){0};
        return;
    }
    if (frame->origin.id.ring) {
        *origin = frame->origin;
    } else {
        const char *name = hold->member->ring->dir.name;

        *origin = (struct gpuring_frame_origin){0};
        origin->id = frame->id;
        origin->source_id = frame->source_id;
        origin->publish_time_ns = frame->publish_time_ns;
        origin->capture_time_ns = frame->capture_time_ns;
        origin->capture_clock = frame->capture_clock;
        memcpy(origin->ring, name, strnlen(name, GPURING_MAX_NAME));
    }
    origin->parent = frame->id;
}

int gpuring_origin_of(const struct gpuring_frame *frame, struct gpuring_frame_origin *origin)
{
    struct gr_hold *hold;
    int error =
        origin ? gr_hold_of(frame, &hold) : gr_fail(EINVAL, "the pointer for the result is NULL");

    if (error)
        return error;
    if (hold->member->role == GPURING_PRODUCER)
        return gr_fail(EINVAL, "a reserved frame cannot be an origin: it has no id until it is "
                               "published");
    gr_hold_origin(hold, origin);
    return 0;
}
