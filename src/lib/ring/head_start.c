#include "ring/head_start.h"

#include "base/clock.h"
#include "discovery/service_thread.h"
#include "protocol/join.h"

#define TIME_TO_JOIN (2 * GR_SECOND)

void gr_head_start_begin(struct gpuring *ring)
{
    const struct gr_control *control = &ring->files.control;
    struct gr_join_request request = gr_join_request(ring->listener.id, GPURING_LOSSLESS, 0);
    int member = gr_join(control, &request);

    /* Stand-ins must not take the ids that their readers will need. One protects them all. */
    if (member >= 0 && gr_room(control).spare_members < GPURING_MAX_MEMBERS / 2)
        gr_leave(control, member);
    else if (member >= 0)
        ring->stand_in = member;
}

/* The service thread's lock is held. */
static void dismiss(void *context)
{
    struct gpuring *ring = context;

    gr_loop_set_timer(&gr_service_thread, &ring->stand_in_timer, GR_NEVER);
    if (ring->stand_in >= 0)
        gr_leave(&ring->files.control, ring->stand_in);
    ring->stand_in = -1;
}

void gr_head_start_limit(struct gpuring *ring)
{
    ring->stand_in_timer.handler = (struct gr_handler){dismiss, ring};
    gr_loop_lock(&gr_service_thread);
    gr_loop_set_timer(&gr_service_thread, &ring->stand_in_timer, gr_now() + TIME_TO_JOIN);
    gr_loop_unlock(&gr_service_thread);
}

void gr_head_start_end(struct gpuring *ring)
{
    gr_loop_lock(&gr_service_thread);
    dismiss(ring);
    gr_loop_unlock(&gr_service_thread);
}
