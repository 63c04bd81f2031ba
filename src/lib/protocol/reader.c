#include "protocol/reader.h"

#include "base/clock.h"
#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/fence.h"
#include "protocol/growth.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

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
    if (reader->role == GPURING_WORKER)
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

static uint64_t take_untold(gr_word *count)
{
    /* Partners: gr_group_count_lost() and gr_group_inherit(). */
    return atomic_load(count) ? atomic_exchange(count, 0) : 0;
}

void gr_reader_take_untold(struct gr_reader *reader, uint64_t dropped, struct gr_take *take)
{
    uint64_t seen = gr_raise(&reader->cursor->dropped_seen, dropped);

    take->dropped = dropped > seen ? dropped - seen : 0;
    take->skipped = reader->skipped;
    take->lost = reader->lost;
    reader->skipped = reader->lost = 0;
    if (reader->role == GPURING_WORKER) {
        take->skipped += take_untold(&reader->cursor->untold_skipped);
        take->lost += take_untold(&reader->cursor->untold_lost);
        take->dropped += take_untold(&reader->cursor->untold_dropped);
    }
}

bool gr_reader_uses(const struct gr_reader *reader, uint32_t slot)
{
    /* In this order. Partner: a release on another thread, which issues its fence and then unpins.
     */
    return atomic_load(&reader->control->slots[slot].holders) & gr_bit(reader->member) ||
           gr_fence_pending_members(reader->control, slot) & gr_bit(reader->member);
}

enum gr_frame_state gr_reader_pin_earlier(struct gr_reader *reader, struct gr_take *take)
{
    const struct gr_control *control = reader->control;

    reader->has_found = true;
    if (!gr_slot_pin(control, take->slot, reader->member))
        return GR_FRAME_OVERWRITTEN;
    enum gr_frame_state state =
        gr_frame_state(control, take->slot, take->sequence, reader->stages_done, &take->progress);
    take->generation = gr_slot_generation(control, take->slot);
    if (state != GR_FRAME_FINISHED)
        gr_reader_release(reader, take->slot);
    return state;
}

void gr_reader_take_again(struct gr_reader *reader, struct gr_take *take)
{
    consume(reader, atomic_load(&reader->cursor->position), take);
    gr_reader_take_untold(reader, reader->control->slots[take->slot].dropped, take);
}

/* Gives GR_READY, GR_OTHER_MEMORY, GR_OWN_SLOT, or GR_WAIT_WAKEUP if the frame has gone. */
static enum gr_outcome try_take(struct gr_reader *reader, uint64_t position, uint32_t slot,
                                bool early, struct gr_take *take)
{
    const struct gr_control *control = reader->control;

    GR_STEP(ACQUIRE_CHOSEN);
    take->slot = slot;
    if (reader->has_found && gr_reader_uses(reader, slot))
        return GR_OWN_SLOT;
    if (!gr_slot_pin(control, slot, reader->member))
        return GR_WAIT_WAKEUP;
    GR_STEP(ACQUIRE_PINNED);
    take->sequence = position >> GR_LOW_BITS;
    enum gr_frame_state state =
        gr_frame_state(control, slot, take->sequence, reader->stages_done, &take->progress);
    take->generation = gr_slot_generation(control, slot);
    bool is_elsewhere = deliverable(state, early) && take->generation != reader->generation;
    if (!deliverable(state, early) || is_elsewhere || !consume(reader, position, take)) {
        gr_slot_unpin(control, slot, reader->member);
        gr_wake(control, GR_PRODUCERS);
        return is_elsewhere ? GR_OTHER_MEMORY : GR_WAIT_WAKEUP;
    }
    GR_STEP(ACQUIRE_ADVANCED);
    take->on_gpu = state == GR_FRAME_ON_GPU;
    take->on_gpu_ns = reader->on_gpu_ns;
    gr_reader_take_untold(reader, control->slots[slot].dropped, take);
    return GR_READY;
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

/* Finds the next ending that the reader is to be told of. */
static bool next_ending(struct gr_reader *reader, struct gr_ending *ending)
{
    uint64_t first = reader->run ? reader->run : 1;
    bool is_found;

    while ((is_found = gr_end_of_stream_next(reader->control, &reader->run, ending)) &&
           reader->run + reader->done_in_earlier_rings < reader->last_ended_run + reader->producers)
        reader->run++;
    if (reader->run > first && !reader->producers)
        reader->has_missed_crash |=
            gr_end_of_stream_last_crash(reader->control, first - 1, reader->run) != 0;
    return is_found;
}

/* A crash is told after the frames that were published when the reader first saw it. */
static bool crash_is_due(struct gr_reader *reader, uint64_t next, bool at_ending)
{
    const struct gr_control *control = reader->control;

    /* Partner: note_crash(), which comes before the ending that the caller has read. */
    if (!reader->producers || atomic_load(&control->header->crashes) <= reader->crashes_told)
        return false;
    if (!reader->crash_before)
        reader->crash_before = gr_log_head(control) + 1;
    return at_ending || next + 1 >= reader->crash_before;
}

/* No new member can find a replaced ring, so a frame that waits for an absent stage never comes. */
static bool waits_for_absent_stage(const struct gr_control *control, struct gr_progress progress)
{
    return progress.write_state != GR_OPEN &&
           !gr_membership_sharing(control, GR_STAGE_CURSORS + progress.stages_done);
}

static bool is_unchanged(const struct gr_control *control, uint32_t slot, struct gr_progress seen)
{
    return atomic_load(&control->slots[slot].progress) == gr_progress_pack(seen);
}

/* Finds the next frame that can be delivered, or the reason that there is none. */
static enum gr_outcome find_next(struct gr_reader *reader, bool early, uint64_t *position,
                                 uint32_t *slot)
{
    const struct gr_control *control = reader->control;
    /* Read first, so that every frame from before the replacement is delivered. */
    bool replaced = gr_is_replaced(control);

    for (;;) {
        *position = atomic_load(&reader->cursor->position);
        uint64_t next = *position >> GR_LOW_BITS;
        struct target target = choose(reader, next);
        struct gr_progress progress;
        struct gr_ending ending;

        /* After choosing: an ending is recorded before any frame of the next run. */
        bool ends = next_ending(reader, &ending) && ending.head <= target.sequence;
        if (reader->has_missed_crash || crash_is_due(reader, next, ends && ending.head <= next))
            return GR_CRASHED;
        if (ends) {
            if (ending.head > next) {
                pass_over(reader, position, ending.head - next, GR_FRAME_OVERWRITTEN);
                continue;
            }
            return ending.crashed && !reader->producers ? GR_CRASHED : GR_ENDED;
        }
        if (target.sequence > next) {
            pass_over(reader, position, target.sequence - next, GR_FRAME_OVERWRITTEN);
            if (gr_role_shares_cursor(reader->role))
                continue;
        }
        if (target.slot == GR_UNPUBLISHED && replaced)
            gr_raise(&reader->cursor->dropped_passed, atomic_load(&control->header->dropped));
        if (target.slot == GR_UNPUBLISHED)
            return replaced ? GR_STALE : GR_WAIT_WAKEUP;

        /* Partner: skip_to() in consumer.c, which then wakes the reader. */
        bool is_unwanted = target.sequence < atomic_load(&reader->first_wanted);
        enum gr_frame_state state = target.slot == GR_FORGOTTEN || is_unwanted
                                        ? GR_FRAME_OVERWRITTEN
                                        : gr_frame_state(control, target.slot, target.sequence,
                                                         reader->stages_done, &progress);
        if (deliverable(state, early)) {
            *slot = target.slot;
            /* A member has one fence on a slot, which two streams must not signal out of order. */
            return reader->has_found &&
                           gr_fence_pending_members(control, *slot) & gr_bit(reader->member)
                       ? GR_WAIT_GPU
                       : GR_READY;
        }
        /* The second look: the stage may have passed the frame on, and only then left. */
        if (replaced && state == GR_FRAME_IN_STAGE && waits_for_absent_stage(control, progress) &&
            is_unchanged(control, target.slot, progress))
            state = GR_FRAME_DROPPED;
        if (state == GR_FRAME_ON_GPU)
            reader->on_gpu_ns = gr_now();
        if (state == GR_FRAME_ON_GPU || state == GR_FRAME_IN_STAGE)
            return state == GR_FRAME_ON_GPU || target.on_gpu ? GR_WAIT_GPU : GR_WAIT_WAKEUP;
        pass_over(reader, position, 1, state);
    }
}

void gr_reader_pass_ending(struct gr_reader *reader, enum gr_outcome ending)
{
    if (reader->has_missed_crash) {
        reader->has_missed_crash = false;
        atomic_store(&reader->cursor->inherited_crash, 0); /* partner: gr_reader_start() */
    } else if (ending == GR_CRASHED && reader->producers) {
        reader->crashes_told++;
        reader->crash_before = 0;
    } else {
        struct gr_ending passed;
        uint64_t run = reader->run;
        if (gr_end_of_stream_next(reader->control, &run, &passed) && run == reader->run)
            gr_raise(&reader->cursor->dropped_passed, passed.dropped);
        reader->last_ended_run = reader->run++;
        reader->done_in_earlier_rings = 0;
        gr_raise(&reader->cursor->last_ended_run, reader->last_ended_run);
    }
}

enum gr_outcome gr_reader_next(struct gr_reader *reader, bool early, struct gr_take *take)
{
    enum gr_outcome outcome;
    uint64_t position;
    uint32_t slot;

    while ((outcome = find_next(reader, early, &position, &slot)) == GR_READY) {
        outcome = try_take(reader, position, slot, early, take);
        if (outcome != GR_WAIT_WAKEUP)
            return outcome;
    }
    if (outcome == GR_ENDED || outcome == GR_CRASHED)
        gr_reader_pass_ending(reader, outcome);
    return outcome;
}

enum gr_outcome gr_reader_take_offer(struct gr_reader *reader, uint32_t slot, struct gr_take *take)
{
    uint64_t position = atomic_load(&reader->cursor->position);

    if (gr_frame_state(reader->control, slot, position >> GR_LOW_BITS, reader->stages_done,
                       &take->progress) == GR_FRAME_ON_GPU)
        return GR_WAIT_GPU;
    return try_take(reader, position, slot, false, take);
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
    gr_wake_for_frame(reader->control);
}

void gr_reader_release(const struct gr_reader *reader, uint32_t slot)
{
    gr_slot_unpin(reader->control, slot, reader->member);
    GR_STEP(RELEASE_UNPINNED);
    gr_wake(reader->control, GR_PRODUCERS);
}
