#include "wait/step.h"

#include "base/clock.h"

/* A failure here shows in the caller's own next call. */
static void warm_driver(struct gpuring *ring)
{
    if (!ring->fences.host)
        return;
    int entered = gr_context_enter(&ring->gpu);
    if (entered >= 0)
        gr_fence_table_touch(&ring->fences, &ring->gpu);
    gr_context_leave(entered);
}

int64_t gr_wait_step(struct gr_wait_state *state, struct gpuring *ring, bool on_gpu, uint32_t rings,
                     int64_t now)
{
    struct gr_spin_policy *spin_policy = &state->spin_policy;
    int64_t pause = GR_NEVER;

    state->is_waiting = true;
    if (state->is_queued_ahead && !on_gpu)
        return GR_NEVER;
    if (on_gpu || rings == 1 || spin_policy->spin_ns > 0)
        pause = gr_spin_policy_pause(spin_policy, on_gpu, now);
    else
        gr_spin_policy_end(spin_policy, false, now);
    if (rings != GR_SHARED_THREAD && spin_policy->spin_ns == 0) {
        bool was_spinning = gr_cadence_is_spinning(&state->cadence);
        pause = gr_earlier(pause, gr_cadence_pause(&state->cadence, rings, now));
        if (!was_spinning && gr_cadence_is_spinning(&state->cadence))
            warm_driver(ring);
    }
    return gr_time_after(now, pause);
}

void gr_wait_end(struct gr_wait_state *state, bool succeeded, int64_t now)
{
    if (!state->is_waiting)
        return;
    gr_spin_policy_end(&state->spin_policy, succeeded, now);
    state->is_waiting = false;
    state->ended_ns = succeeded ? now : 0;
}

void gr_wait_note_frame(struct gr_wait_state *state, int64_t published)
{
    gr_cadence_note(&state->cadence, published, state->ended_ns);
    state->ended_ns = 0;
}
