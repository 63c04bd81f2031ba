#include "protocol/reader.h"

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/fence.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

static bool shares_cursor(const struct gr_reader *reader)
{
    return reader->role == GPURING_WORKER || reader->role == GPURING_STAGE;
}

static uint64_t count_join(uint64_t position)
{
    return (position & ~GR_LOW_MASK) | ((position + 1) & GR_LOW_MASK);
}

static uint64_t starting_point(const struct gr_control *control, bool at_newest)
{
    uint64_t head = gr_log_head(control);
    struct gr_progress progress;
    bool on_gpu;

    if (!at_newest || head == 0)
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

/* Moves a cursor that no live member uses to the start of a new range. */
static void restart_cursor(const struct gr_reader *reader, uint32_t index, bool at_newest)
{
    const struct gr_control *control = reader->control;
    struct gr_cursor *cursor = reader->cursor;
    uint64_t position = atomic_load(&cursor->position);
    uint64_t start;

    /* Partner: the count of joins in gr_reader_start(). It fails this CAS if a fellow worker has
     * gone live since we looked, even if no frame has been taken. */
    do {
        if (gr_membership_sharing(control, index))
            return;
        start = starting_point(control, at_newest);
        if (reader->role == GPURING_WORKER && start < position >> GR_LOW_BITS)
            start = position >> GR_LOW_BITS; /* a group never gets a frame twice */
    } while (!atomic_compare_exchange_strong(&cursor->position, &position,
                                             start << GR_LOW_BITS | (position & GR_LOW_MASK)));

    if (at_newest && !gr_role_is_nonblocking(reader->role)) {
        uint64_t placed = start << GR_LOW_BITS | (position & GR_LOW_MASK);
        uint64_t whole = secure_backlog(reader, start);
        if (atomic_compare_exchange_strong(&cursor->position, &placed,
                                           whole << GR_LOW_BITS | (position & GR_LOW_MASK)))
            start = whole;
    }
    if (reader->role == GPURING_WORKER) {
        /* A fellow worker may be counting already, so nothing is reset. */
        atomic_fetch_add(&cursor->first, start - (position >> GR_LOW_BITS));
    } else {
        atomic_store(&cursor->first, start);
        atomic_store(&cursor->skipped, 0);
        atomic_store(&cursor->lost, 0);
    }
    gr_raise(&cursor->dropped_seen, atomic_load(&control->header->dropped));
}

void gr_reader_start(struct gr_reader *reader, const struct gr_control *control, uint32_t member,
                     bool at_newest)
{
    uint32_t index = gr_cursor_index(control, member);
    uint32_t role = gr_role(control, member);

    *reader = (struct gr_reader){
        .control = control,
        .cursor = &control->header->cursors[index],
        .member = member,
        .role = role,
        .stages_done = role == GPURING_STAGE ? index - GR_STAGE_CURSORS : control->shape.stages,
    };
    if (role != GPURING_STAGE)
        restart_cursor(reader, index, at_newest);
    /* Before going live: a producer that waits for us may then finish at once. */
    reader->run = gr_end_of_stream_first_run(control, gr_position(control, index));
    gr_membership_set(control, member, GR_LIVE);
    GR_STEP(JOIN_LIVE);

    uint64_t position = atomic_load(&reader->cursor->position);
    while (
        !atomic_compare_exchange_weak(&reader->cursor->position, &position, count_join(position))) {
    }
    gr_wake(control, GR_PRODUCERS);
}

/* Moves the cursor on from *position, unless a fellow member has moved it first. */
static bool advance(const struct gr_reader *reader, uint64_t *position, uint64_t frames)
{
    uint64_t expected = *position;

    *position += frames << GR_LOW_BITS;
    /* Partner: gr_position() in a producer, which then sees the pin that came before. */
    return atomic_compare_exchange_strong(&reader->cursor->position, &expected, *position);
}

static void pass_over(struct gr_reader *reader, uint64_t *position, uint64_t frames,
                      enum gr_frame_state state)
{
    if (!advance(reader, position, frames))
        return;
    if (state == GR_FRAME_LOST) {
        atomic_fetch_add(&reader->cursor->lost, frames);
        reader->lost += frames;
    } else if (state != GR_FRAME_TAKEN) {
        atomic_fetch_add(&reader->cursor->skipped, frames);
        reader->skipped += frames;
    }
    if (!gr_role_is_nonblocking(reader->role))
        gr_wake(reader->control, GR_PRODUCERS);
}

/* A stage takes a frame by becoming its writer, so its death at any later point loses the frame.
 * Any member of the stage may then move the cursor. */
static bool become_writer(const struct gr_reader *reader, uint64_t position, struct gr_take *take)
{
    const struct gr_control *control = reader->control;
    uint64_t finished = gr_progress_pack(take->progress);

    take->progress = (struct gr_progress){
        .fence = gr_fence_issue(control, take->slot, reader->member),
        .writer = reader->member,
        .stages_done = reader->stages_done + 1,
        .write_state = GR_OPEN,
    };
    if (!atomic_compare_exchange_strong(&control->slots[take->slot].progress, &finished,
                                        gr_progress_pack(take->progress))) {
        gr_fence_signal(control, take->slot, reader->member, take->progress.fence);
        return false;
    }
    GR_STEP(ACQUIRE_STAGE_TAKEN);
    advance(reader, &position, 1);
    return true;
}

static bool consume(const struct gr_reader *reader, uint64_t position, struct gr_take *take)
{
    if (reader->role == GPURING_STAGE)
        return become_writer(reader, position, take);
    if (shares_cursor(reader))
        return advance(reader, &position, 1);
    /* Partner: gr_position(). No producer needs waking, since the slot is still pinned. */
    atomic_store_explicit(&reader->cursor->position, position + (1U << GR_LOW_BITS),
                          memory_order_release);
    return true;
}

static bool deliverable(enum gr_frame_state state, bool early)
{
    return state == GR_FRAME_FINISHED || (early && state == GR_FRAME_ON_GPU);
}

static bool try_take(struct gr_reader *reader, uint64_t position, uint32_t slot, bool early,
                     struct gr_take *take)
{
    const struct gr_control *control = reader->control;

    GR_STEP(ACQUIRE_CHOSEN);
    if (!gr_slot_pin(control, slot, reader->member))
        return false;
    GR_STEP(ACQUIRE_PINNED);
    take->slot = slot;
    take->sequence = position >> GR_LOW_BITS;
    enum gr_frame_state state =
        gr_frame_state(control, slot, take->sequence, reader->stages_done, &take->progress);
    if (!deliverable(state, early) || !consume(reader, position, take)) {
        gr_slot_unpin(control, slot, reader->member);
        gr_wake(control, GR_PRODUCERS);
        return false;
    }
    GR_STEP(ACQUIRE_ADVANCED);

    uint64_t dropped = control->slots[slot].dropped;
    uint64_t seen = gr_raise(&reader->cursor->dropped_seen, dropped);
    take->on_gpu = state == GR_FRAME_ON_GPU;
    take->dropped = dropped > seen ? dropped - seen : 0;
    take->skipped = reader->skipped;
    take->lost = reader->lost;
    reader->skipped = reader->lost = 0;
    return true;
}

/* The frame that a reader would take next. */
struct target {
    uint64_t sequence;
    int slot;    /* as from gr_log_find() */
    bool on_gpu; /* a later frame, which it would also take, is on the GPU */
};

static struct target choose(const struct gr_reader *reader, uint64_t next)
{
    const struct gr_control *control = reader->control;
    struct target target = {.sequence = next, .slot = gr_log_find(control, next)};

    if (target.slot == GR_UNPUBLISHED)
        return target;
    if (reader->role == GPURING_LATEST) {
        uint64_t newest = gr_newest(control, next, &target.on_gpu);
        if (gr_entry_end(newest) > next) {
            target.sequence = gr_entry_end(newest) - 1;
            target.slot = gr_entry_slot(control, newest);
            return target;
        }
    }
    if (target.slot == GR_FORGOTTEN) {
        /* The newest finished frame outlives its log entry when a stage drops all that follow. */
        uint64_t newest = atomic_load(&control->header->newest);
        uint64_t tail = gr_log_tail(control, gr_log_head(control));
        if (gr_entry_end(newest) > next && gr_entry_end(newest) <= tail) {
            target.sequence = gr_entry_end(newest) - 1;
            target.slot = gr_entry_slot(control, newest);
        } else if (tail > next) {
            target.sequence = tail;
            target.slot = gr_log_find(control, tail);
        }
    }
    return target;
}

/* Finds the next frame that can be delivered, or the reason that there is none. */
static enum gr_outcome find_next(struct gr_reader *reader, bool early, uint64_t *position,
                                 uint32_t *slot)
{
    const struct gr_control *control = reader->control;

    for (;;) {
        *position = atomic_load(&reader->cursor->position);
        uint64_t next = *position >> GR_LOW_BITS;
        struct target target = choose(reader, next);
        struct gr_progress progress;
        struct gr_ending ending;

        /* After choosing: an ending is recorded before any frame of the next run. */
        if (gr_end_of_stream_next(control, &reader->run, &ending) &&
            ending.head <= target.sequence) {
            if (ending.head > next) {
                pass_over(reader, position, ending.head - next, GR_FRAME_OVERWRITTEN);
                continue;
            }
            return ending.crashed ? GR_CRASHED : GR_ENDED;
        }
        if (target.sequence > next) {
            pass_over(reader, position, target.sequence - next, GR_FRAME_OVERWRITTEN);
            if (shares_cursor(reader))
                continue;
        }
        if (target.slot == GR_UNPUBLISHED)
            return GR_WAIT_WAKEUP;

        enum gr_frame_state state = target.slot == GR_FORGOTTEN
                                        ? GR_FRAME_OVERWRITTEN
                                        : gr_frame_state(control, target.slot, target.sequence,
                                                         reader->stages_done, &progress);
        if (deliverable(state, early)) {
            *slot = target.slot;
            return GR_READY;
        }
        if (state == GR_FRAME_ON_GPU || state == GR_FRAME_IN_STAGE)
            return state == GR_FRAME_ON_GPU || target.on_gpu ? GR_WAIT_GPU : GR_WAIT_WAKEUP;
        pass_over(reader, position, 1, state);
    }
}

enum gr_outcome gr_reader_next(struct gr_reader *reader, bool early, struct gr_take *take)
{
    enum gr_outcome outcome;
    uint64_t position;
    uint32_t slot;

    do
        outcome = find_next(reader, early, &position, &slot);
    while (outcome == GR_READY && !try_take(reader, position, slot, early, take));
    reader->run += outcome == GR_ENDED || outcome == GR_CRASHED;
    return outcome;
}

enum gr_outcome gr_reader_peek(struct gr_reader *reader, bool early)
{
    uint64_t position;
    uint32_t slot;

    return find_next(reader, early, &position, &slot);
}

void gr_reader_count_as_skipped(struct gr_reader *reader, const struct gr_take *take)
{
    atomic_fetch_add(&reader->cursor->skipped, 1);
    atomic_fetch_sub(&reader->cursor->dropped_seen, take->dropped);
    reader->skipped += take->skipped + 1;
    reader->lost += take->lost;
}

void gr_reader_pass_on(const struct gr_reader *reader, const struct gr_take *take,
                       enum gr_write_state write_state)
{
    uint64_t open = gr_progress_pack(take->progress);
    struct gr_progress passed = take->progress;

    /* Partner: gr_frame_state(), which then sees our changes to the record. The CAS fails only if
     * our own context failed, and the frame is already lost. */
    passed.write_state = write_state;
    atomic_compare_exchange_strong(&reader->control->slots[take->slot].progress, &open,
                                   gr_progress_pack(passed));
    GR_STEP(RELEASE_STAGE_PASSED);
    gr_wake(reader->control, GR_CONSUMERS);
}

void gr_reader_release(const struct gr_reader *reader, uint32_t slot)
{
    gr_slot_unpin(reader->control, slot, reader->member);
    GR_STEP(RELEASE_UNPINNED);
    gr_wake(reader->control, GR_PRODUCERS);
}
