/* Views of the members' histories. Like those of inspect.c, they hold nobody up. */
#include "base/struct_size.h"
#include "history/history_reader.h"
#include "protocol/fence.h"
#include "protocol/membership.h"
#include "ring/ring.h"

static uint64_t members_with_history(const struct gpuring *ring)
{
    /* Partner: gr_history_start(), after the history's pages were made. */
    return atomic_load(&ring->files.control.header->histories) & GR_MEMBER_MASK;
}

static int open_history(struct gpuring *ring, uint32_t member, struct gr_history_reader *reader)
{
    void *history;
    int error = gr_shared_files_history(&ring->files, member, false, &history);

    *reader = (struct gr_history_reader){&ring->files.control, history, member};
    return error;
}

int gpuring_get_activity(struct gpuring *ring, uint32_t id, struct gpuring_activity *activity)
{
    struct gr_history_reader reader;
    struct gpuring_activity found;
    int error = gr_ring_check(ring);

    if (error)
        return error;
    bool has_history = id < GPURING_MAX_MEMBERS && members_with_history(ring) & gr_bit(id);
    if (has_history && (error = open_history(ring, id, &reader)))
        return error;
    if (!has_history || gr_member_state(reader.control, id) == GR_STANDING_IN ||
        gr_owner(reader.control, id) != reader.history->author.owner)
        return gr_fail_quickly(ENOENT, "no member with this id keeps its activity");
    gr_history_read_activity(&reader, &found);
    return gr_struct_size_write(activity, &found, sizeof found);
}

int gpuring_list_spans(struct gpuring *ring,
                       int (*visit)(const struct gpuring_span *span, void *context), void *context)
{
    struct gr_history_reader reader;
    int result = visit ? gr_ring_check(ring) : gr_fail(EINVAL, "visit is NULL");

    for (uint64_t members = result ? 0 : members_with_history(ring); members && !result;) {
        result = open_history(ring, gr_pop_member(&members), &reader);
        if (!result)
            result = gr_history_list(&reader, visit, context);
    }
    return result;
}

int gpuring_next_span(struct gpuring *ring, struct gpuring_span_cursor *cursor,
                      struct gpuring_span *span)
{
    struct gr_history_reader reader;
    struct gpuring_span found;
    int error = cursor ? gr_ring_check(ring) : gr_fail(EINVAL, "the cursor is NULL");

    if (error)
        return error;
    /* Members take turns, so that a busy one hides no other. */
    uint64_t all = members_with_history(ring), later = all & UINT64_MAX << (cursor->turn % 64);
    for (uint64_t earlier = all ^ later; later | earlier;) {
        uint32_t member = gr_pop_member(later ? &later : &earlier);
        error = open_history(ring, member, &reader);
        if (error)
            return error;
        if (gr_history_read_next(&reader, &cursor->next[member], &cursor->missed, &found)) {
            cursor->turn = member + 1;
            return gr_struct_size_write(span, &found, sizeof found);
        }
    }
    return gr_fail_quickly(EAGAIN, "there is no new span");
}

int gpuring_verify_span(struct gpuring *ring, const struct gpuring_span *span)
{
    int error = span ? gr_ring_check(ring) : gr_fail(EINVAL, "the span is NULL");

    if (error)
        return error;
    const struct gr_control *control = &ring->files.control;
    if (span->slot >= control->shape.slots || span->member >= GPURING_MAX_MEMBERS)
        return gr_fail(EINVAL, "the span is not one of this ring's");
    return gr_fence_is_signalled(control, span->slot, span->member, span->fence)
               ? 0
               : gr_fail_quickly(EINPROGRESS, "the span's GPU work has not finished");
}
