#include "protocol/reader_start.h"

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/lineage.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

static uint64_t count_join(uint64_t position)
{
    return (position & ~GR_LOW_MASK) | ((position + 1) & GR_LOW_MASK);
}

static uint64_t starting_point(const struct gr_control *control, enum gr_start from)
{
    uint64_t head = gr_log_head(control);
    struct gr_progress progress;
    bool on_gpu;

    if (from == GR_START_OLDEST)
        return gr_log_tail(control, head);
    if (from == GR_START_NEXT || head == 0)
        return head;
    uint64_t newest = gr_newest(control, 0, &on_gpu);
    int slot = gr_entry_slot(control, newest);
    if (newest && slot >= 0 &&
        gr_frame_state(control, slot, gr_entry_end(newest) - 1, control->shape.stages, &progress) ==
            GR_FRAME_FINISHED)
        return gr_entry_end(newest) - 1;
    return head - 1; /* nothing is finished, so wait for the last one published */
}

/* Frames from before the join were nobody's to wait for, so a producer may have taken some, or be
 * about to. Gives the sequence number from which none is missing, now or later. */
static uint64_t secure_backlog(const struct gr_reader *reader, uint64_t start)
{
    const struct gr_control *control = reader->control;
    struct gr_progress progress;

    for (uint64_t end = gr_log_head(control); end > start; end--) {
        int slot = gr_log_find(control, end - 1);
        /* Partner: try_claim(). The pin fails a claim that looked before our cursor moved. */
        if (slot < 0 || !gr_slot_pin(control, slot, reader->member))
            return end;
        enum gr_frame_state state =
            gr_frame_state(control, slot, end - 1, reader->stages_done, &progress);
        gr_slot_unpin(control, slot, reader->member);
        if (state == GR_FRAME_OVERWRITTEN)
            return end;
    }
    return start;
}

static void set_dropped(struct gr_cursor *cursor, uint64_t dropped)
{
    atomic_store(&cursor->dropped_first, dropped);
    atomic_store(&cursor->dropped_seen, dropped);
    atomic_store(&cursor->dropped_passed, dropped);
}

/* Accounts for a cursor's jump to start, from a position word. */
static void count_jump(struct gr_reader *reader, uint64_t position, uint64_t start,
                       enum gr_start from)
{
    struct gr_cursor *cursor = reader->cursor;
    bool is_worker = reader->role == GPURING_WORKER;
    uint64_t jump = is_worker ? start - (position >> GR_LOW_BITS) : start;
    /* A group that has had a member was already reading, as was a reader that follows. */
    bool was_reading = from == GR_START_OLDEST || (is_worker && position);

    reader->skipped = was_reading ? jump : 0;
    if (is_worker) {
        /* A fellow worker may be counting already, so nothing is reset. */
        atomic_fetch_add(was_reading ? &cursor->skipped : &cursor->first, jump);
    } else {
        atomic_store(&cursor->first, jump - reader->skipped);
        atomic_store(&cursor->skipped, reader->skipped);
        atomic_store(&cursor->lost, 0);
        atomic_store(&cursor->last_ended_run, 0);
    }
    if (!was_reading || !is_worker)
        set_dropped(cursor, was_reading ? 0 : atomic_load(&reader->control->header->dropped));
}

/* Moves a cursor that no live member or durable group uses. */
static void restart_cursor(struct gr_reader *reader, uint32_t index, enum gr_start from)
{
    const struct gr_control *control = reader->control;
    struct gr_cursor *cursor = reader->cursor;
    uint64_t position = atomic_load(&cursor->position);
    uint64_t start;

    /* Partner: the count of joins in gr_reader_start(). It fails this CAS if a fellow worker has
     * gone live since we looked, even if no frame has been taken. The durable entry is looked for
     * second, because a worker makes it before it leaves. */
    do {
        if (gr_membership_sharing(control, index) || gr_membership_durable(control, index))
            return;
        start = starting_point(control, from);
        if (reader->role == GPURING_WORKER && start < position >> GR_LOW_BITS)
            start = position >> GR_LOW_BITS; /* a group never gets a frame twice */
    } while (!atomic_compare_exchange_strong(&cursor->position, &position,
                                             start << GR_LOW_BITS | (position & GR_LOW_MASK)));

    if (from != GR_START_NEXT && !gr_role_is_nonblocking(reader->role)) {
        uint64_t placed = start << GR_LOW_BITS | (position & GR_LOW_MASK);
        uint64_t whole = secure_backlog(reader, start);
        if (atomic_compare_exchange_strong(&cursor->position, &placed,
                                           whole << GR_LOW_BITS | (position & GR_LOW_MASK)))
            start = whole;
    }
    count_jump(reader, position, start, from);
    if (from != GR_START_OLDEST)
        gr_raise(&cursor->last_ended_run,
                 gr_end_of_stream_last_before(control, gr_end_of_stream_first_run(control, start)));
}

/* A durable group hears of a crash that came while it had no worker, even with no frame before it.
 */
static void take_up_crashes(struct gr_reader *reader)
{
    uint64_t run =
        gr_end_of_stream_last_crash(reader->control, reader->last_ended_run, reader->run);

    reader->run = run ? run : reader->run;
    /* Partners: gr_group_inherit(), and gr_reader_pass_ending(). */
    reader->has_missed_crash = atomic_load(&reader->cursor->inherited_crash);
}

void gr_reader_start(struct gr_reader *reader, const struct gr_control *control, uint32_t member,
                     enum gr_start start, uint32_t producers)
{
    uint32_t index = gr_cursor_index(control, member);
    uint32_t role = gr_role(control, member);
    bool wants_all = start == GR_START_OLDEST;

    *reader = (struct gr_reader){
        .control = control,
        .cursor = &control->header->cursors[index],
        .member = member,
        .role = role,
        .stages_done = role == GPURING_STAGE ? index - GR_STAGE_CURSORS : control->shape.stages,
        .producers = producers,
        .crashes_told = wants_all ? 0 : atomic_load(&control->header->crashes),
    };
    if (role != GPURING_STAGE)
        restart_cursor(reader, index, start);
    if (role == GPURING_WORKER && wants_all) {
        /* A fresh worker may have formed the group here, with no care for the frames before it. */
        uint64_t before = atomic_exchange(&reader->cursor->first, 0);
        atomic_fetch_add(&reader->cursor->skipped, before);
        reader->skipped += before;
    }
    /* Before going live: a producer that waits for us may then finish at once. */
    reader->run = wants_all ? 1 : gr_end_of_stream_first_run(control, gr_position(control, index));
    /* A cursor keeps the count of producers while its members come and go. Partner: the raise in
     * gr_reader_pass_ending(). */
    reader->last_ended_run = wants_all ? 0 : atomic_load(&reader->cursor->last_ended_run);
    if (producers)
        reader->run = reader->last_ended_run + 1;
    if (role == GPURING_WORKER && gr_membership_durable(control, index))
        take_up_crashes(reader);
    gr_membership_set(control, member, GR_LIVE);
    GR_STEP(JOIN_LIVE);

    uint64_t position = atomic_load(&reader->cursor->position);
    while (
        !atomic_compare_exchange_weak(&reader->cursor->position, &position, count_join(position))) {
    }
    gr_wake(control, GR_PRODUCERS);
}

struct gr_reader_place gr_reader_place(const struct gr_reader *reader)
{
    return (struct gr_reader_place){
        .ring_id = reader->control->shape.ring_id,
        .next = atomic_load(&reader->cursor->position) >> GR_LOW_BITS,
        .dropped = gr_cursor_dropped(reader->cursor),
        .run = reader->run,
        .last_ended_run = reader->last_ended_run,
        .crashes_told = reader->crashes_told,
    };
}

void gr_reader_resume(struct gr_reader *reader, const struct gr_reader_place *place)
{
    struct gr_cursor *cursor = reader->cursor;
    uint64_t position = atomic_load(&cursor->position);
    uint64_t start = position >> GR_LOW_BITS;

    if (place->ring_id != reader->control->shape.ring_id)
        return;
    reader->run = place->run;
    reader->last_ended_run = place->last_ended_run;
    reader->crashes_told = place->crashes_told;
    if (gr_role_shares_cursor(reader->role))
        return;              /* which keeps its own place */
    if (start < place->next) /* partner: gr_position() in a producer */
        atomic_store(&cursor->position, place->next << GR_LOW_BITS | (position & GR_LOW_MASK));
    reader->skipped = start > place->next ? start - place->next : 0;
    atomic_store(&cursor->first, place->next);
    atomic_store(&cursor->skipped, reader->skipped);
    set_dropped(cursor, place->dropped);
    gr_wake(reader->control, GR_PRODUCERS);
}

void gr_reader_follow(struct gr_reader *reader, const struct gr_reader *old)
{
    reader->done_in_earlier_rings =
        old->done_in_earlier_rings + gr_lineage_producers_done(old->control, old->last_ended_run);
}
