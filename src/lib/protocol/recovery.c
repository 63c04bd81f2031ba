#include "protocol/recovery.h"

#include <errno.h>

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/fence.h"
#include "protocol/group.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/slot.h"
#include "protocol/wakeup.h"

static gr_word *state_word(const struct gr_control *control, uint32_t member)
{
    return &control->header->members[member].state;
}

/* Raising counts, and not adding to them, lets any number of survivors count one crash once. */
static void note_crash(const struct gr_control *control, uint32_t member, uint64_t state)
{
    struct gr_header *header = control->header;
    uint64_t run = atomic_load(&header->runs);
    uint64_t before = atomic_load(&header->members[member].crashes_before);
    uint64_t total = 0;

    if (gr_member_state_of(state) != GR_LIVE || gr_role(control, member) != GPURING_PRODUCER ||
        atomic_load(state_word(control, member)) != state)
        return;
    /* Partners: gr_end_of_stream_record() and crash_is_due(), which follow the change of state. */
    gr_raise(&header->crashed_run, run);
    gr_raise(&header->members[member].crashes, before + 1);
    for (uint32_t other = 0; other < GPURING_MAX_MEMBERS; other++)
        total += atomic_load(&header->members[other].crashes);
    gr_raise(&header->crashes, total);
}

void gr_recovery_fail_producer(const struct gr_control *control, uint32_t member)
{
    note_crash(control, member, atomic_load(state_word(control, member)));
}

/* A producer that died while publishing leaves a number that may have gone to another frame. Once
 * the log has lapped it there is no telling, and a false alarm is the lesser harm. */
static bool may_be_published(const struct gr_control *control, uint32_t slot, uint64_t sequence)
{
    int logged = gr_log_find(control, sequence);

    return logged == (int)slot || logged == GR_FORGOTTEN;
}

static void lose_frame(const struct gr_control *control, uint32_t slot, uint64_t word)
{
    gr_word *shared = &control->slots[slot].progress;
    struct gr_progress lost = gr_progress_unpack(word), queued = lost;

    GR_STEP(RECOVERY_FRAME_JUDGED);
    lost.write_state = GR_LOST;
    queued.write_state = GR_QUEUED;
    /* Partner: gr_reader_pass_on(), on another thread of a stage whose context has failed. */
    if (!atomic_compare_exchange_strong(shared, &word, gr_progress_pack(lost)) &&
        word == gr_progress_pack(queued))
        atomic_compare_exchange_strong(shared, &word, gr_progress_pack(lost));
    GR_STEP(RECOVERY_FRAME_LOST);
}

/* Loses a quiescent member's unfinished frames and then signals its fences, which frees any stream
 * that is parked on one. Gives the number of frames that it took from its cursor and kept. */
static uint64_t force_fences(const struct gr_control *control, uint32_t member, uint64_t state)
{
    uint64_t position = gr_position(control, gr_cursor_index(control, member));
    bool is_stage = gr_role(control, member) == GPURING_STAGE;
    bool may_publish =
        gr_role(control, member) == GPURING_PRODUCER && gr_member_state_of(state) != GR_GONE;
    uint64_t kept = 0;

    for (uint32_t slot = 0; slot < control->shape.slots; slot++) {
        struct gr_slot *shared = &control->slots[slot];
        uint64_t issued = atomic_load(&control->issued[slot].member[member]);
        uint64_t holders = atomic_load(&shared->holders);
        uint64_t word = atomic_load(&shared->progress);
        uint64_t sequence = atomic_load(&shared->sequence);
        struct gr_progress progress = gr_progress_unpack(word);
        bool wrote = progress.writer == member;
        bool unfinished =
            wrote && (progress.write_state == GR_OPEN ||
                      (progress.write_state == GR_QUEUED &&
                       !gr_fence_is_signalled(control, slot, member, progress.fence)));
        bool published = unfinished && may_be_published(control, slot, sequence);

        /* Partner: take_entry(). Unless the occupant is the same, we read a successor's words. */
        if (atomic_load(state_word(control, member)) != state)
            break;
        /* Partner: gr_hold_end(), which comes back for a slot that another thread still had. */
        if (may_publish && holders & gr_bit(member))
            continue;
        if (published)
            gr_raise(&control->lost[sequence & control->log_mask], sequence + 1);
        if (unfinished)
            lose_frame(control, slot, word);
        gr_fence_signal(control, slot, member, issued); /* partner: gr_frame_state() */
        if (holders & gr_bit(member))
            kept += is_stage ? unfinished || (wrote && progress.write_state == GR_LOST)
                             : sequence < position;
    }
    return kept;
}

void gr_recovery_mark_gone(const struct gr_control *control, uint64_t owner)
{
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        uint64_t state = atomic_load(state_word(control, member));
        if (state >> GR_OWNER_SHIFT != owner || gr_member_state_of(state) == GR_GONE)
            continue;
        /* One that died cleaning has no work of its own, and the bits left are not its holds. */
        uint64_t gone = gr_member_state_of(state) == GR_CLEANING
                            ? GR_VACANT
                            : owner << GR_OWNER_SHIFT | GR_GONE;
        note_crash(control, member, state);
        atomic_compare_exchange_strong(state_word(control, member), &state, gone);
        GR_STEP(RECOVERY_MARKED);
    }
    gr_end_of_stream_record(control);
    gr_wake_all(control);
}

void gr_recovery_reclaim(const struct gr_control *control, uint64_t owner)
{
    const uint64_t gone = owner << GR_OWNER_SHIFT | GR_GONE;

    gr_recovery_mark_gone(control, owner);
    for (uint32_t member = 0; member < GPURING_MAX_MEMBERS; member++) {
        uint64_t state = atomic_load(state_word(control, member));
        if (state != gone)
            continue;
        uint32_t cursor = gr_cursor_index(control, member);
        uint64_t kept = force_fences(control, member, gone);
        GR_STEP(RECOVERY_FENCES_FORCED);
        /* Partner: take_entry(). Only the survivor that wins counts the loss. */
        if (atomic_compare_exchange_strong(state_word(control, member), &state, GR_VACANT) &&
            cursor >= GR_STAGE_CURSORS)
            gr_group_count_lost(control, cursor, kept);
    }
    gr_wake_all(control);
}

void gr_recovery_fail_context(const struct gr_control *control, uint32_t member)
{
    gr_recovery_fail_producer(control, member);
    gr_retire(control, member);
    force_fences(control, member, atomic_load(state_word(control, member)));
    gr_wake_all(control);
}

static enum gr_frame_state find_frame(const struct gr_control *control, uint64_t sequence)
{
    enum gr_frame_state state = GR_FRAME_OVERWRITTEN;
    uint32_t stages = control->shape.stages;
    int logged = gr_log_find(control, sequence);
    struct gr_progress progress;

    if (logged >= 0)
        return gr_frame_state(control, logged, sequence, stages, &progress);
    for (uint32_t slot = 0; slot < control->shape.slots && state == GR_FRAME_OVERWRITTEN; slot++)
        state = gr_frame_state(control, slot, sequence, stages, &progress);
    return state;
}

int gr_recovery_verify(const struct gr_control *control, uint64_t sequence)
{
    enum gr_frame_state state = find_frame(control, sequence);

    if (state == GR_FRAME_ON_GPU || state == GR_FRAME_IN_STAGE)
        return -EINPROGRESS;
    if (state == GR_FRAME_FINISHED)
        return 0;
    /* Partner: force_fences(), which records the loss before the slot can be reused. */
    uint64_t lost = atomic_load(&control->lost[sequence & control->log_mask]);
    if (state == GR_FRAME_LOST || lost == sequence + 1)
        return -EOWNERDEAD;
    return lost > sequence ? -ENODATA : 0;
}
