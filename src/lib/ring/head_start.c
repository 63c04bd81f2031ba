#include "ring/head_start.h"

#include "base/clock.h"
#include "discovery/service_thread.h"
#include "history/label.h"
#include "protocol/join.h"
#include "protocol/wakeup.h"

/* For a program to make its reader, once its ring is open. */
#define TIME_TO_JOIN (2 * GR_SECOND)
/* Producers wait no longer for one that is stopped, or slow to start CUDA. */
#define LONGEST_HEAD_START (10 * GR_SECOND)

void gr_head_start_begin(struct gpuring *ring)
{
    const struct gr_control *control = &ring->files.control;
    struct gr_join_request request = gr_join_request(ring->listener.id, GPURING_LOSSLESS, 0);
    gr_label_choose(request.label, NULL);
    int member = gr_join(control, &request);

    /* Stand-ins must not take the ids that their readers will need. One protects them all. */
    if (member >= 0 && gr_room(control).spare_members < GPURING_MAX_MEMBERS / 2)
        gr_leave(control, member);
    else if (member >= 0)
        gr_membership_set(control, member, GR_STANDING_IN);
}

/* Removes the stand-in of one attachment, or with 0 of all. Gives whether any other is left. */
static bool dismiss(const struct gr_control *control, uint64_t owner)
{
    bool is_any_left = false;

    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        gr_word *state = &control->header->members[member].state;
        uint64_t word = atomic_load(state);
        if (gr_member_state_of(word) != GR_STANDING_IN)
            continue;
        /* Partner: take_entry(). An attachment stands in once, so a late CAS frees nobody else. */
        if (owner && word >> GR_OWNER_SHIFT != owner)
            is_any_left = true;
        else if (atomic_compare_exchange_strong(state, &word, GR_VACANT))
            gr_wake(control, GR_PRODUCERS);
    }
    return is_any_left;
}

static void dismiss_own(void *context)
{
    const struct gpuring *ring = context;

    dismiss(&ring->files.control, ring->listener.id);
}

static void dismiss_all(void *ring)
{
    dismiss(&((struct gpuring *)ring)->files.control, 0);
}

static void set_timer(struct gpuring *ring, void (*run)(void *ring), int64_t due)
{
    gr_loop_lock(&gr_service_thread);
    ring->head_start.handler = (struct gr_handler){run, ring};
    gr_loop_set_timer(&gr_service_thread, &ring->head_start, due);
    gr_loop_unlock(&gr_service_thread);
}

void gr_head_start_limit(struct gpuring *ring)
{
    set_timer(ring, dismiss_own, gr_now() + TIME_TO_JOIN);
}

void gr_head_start_end(struct gpuring *ring)
{
    set_timer(ring, NULL, GR_NEVER);
    dismiss_own(ring);
}

void gr_head_start_grant(struct gpuring *ring)
{
    if (dismiss(&ring->files.control, ring->listener.id))
        set_timer(ring, dismiss_all, gr_now() + LONGEST_HEAD_START);
}
