#include "protocol/writer.h"

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

enum { LIST_HEAD = GR_MAX_SLOTS, LIST_END, UNLISTED };

static void list_append(struct gr_writer *writer, uint32_t slot)
{
    if (writer->next[slot] != UNLISTED)
        return;
    writer->next[slot] = LIST_END;
    writer->next[writer->last] = (uint16_t)slot;
    writer->last = (uint16_t)slot;
}

static void list_remove_after(struct gr_writer *writer, uint32_t previous)
{
    uint32_t slot = writer->next[previous];

    writer->next[previous] = writer->next[slot];
    writer->next[slot] = UNLISTED;
    if (writer->last == slot)
        writer->last = (uint16_t)previous;
}

/* For a new producer, and one that the others have lapped. */
static void list_every_slot(struct gr_writer *writer)
{
    uint32_t slots = writer->control->shape.slots;
    uint64_t head = gr_log_head(writer->control);
    uint64_t tail = head > slots ? head - slots : 0;

    writer->tail = tail > writer->tail ? tail : writer->tail;
    for (uint32_t slot = 0; slot < slots; slot++)
        list_append(writer, slot);
}

/* Adds the oldest frame that no reader waits for. */
static bool list_one_more(struct gr_writer *writer)
{
    const struct gr_control *control = writer->control;
    uint32_t last = writer->last;

    for (uint64_t oldest_unread = gr_membership_oldest_unread(control);
         writer->last == last && writer->tail < oldest_unread;) {
        int slot = gr_log_find(control, writer->tail);
        if (slot == GR_UNPUBLISHED)
            break;
        writer->tail++;
        if (slot == GR_FORGOTTEN)
            list_every_slot(writer);
        else
            list_append(writer, slot);
    }
    return writer->last != last;
}

/* Whether the tail has yet to reach a slot's frame, and will list the slot when it does. */
static bool lies_ahead(const struct gr_writer *writer, uint32_t slot)
{
    uint64_t sequence = atomic_load(&writer->control->slots[slot].sequence);

    return sequence >= writer->tail && gr_log_find(writer->control, sequence) == (int)slot;
}

/* Load-linked and store-conditional, made of two CASes. The first pins the slot, so that no other
 * producer can reuse it while we check; any other change to the word clears GR_PROBING and fails
 * the second. Unlike a generation count, this cannot wrap while a process is stopped. */
static enum gr_outcome try_claim(const struct gr_writer *writer, uint32_t slot)
{
    const struct gr_control *control = writer->control;
    gr_word *word = &control->slots[slot].holders;
    uint64_t mine = gr_bit(writer->member);

    for (;;) {
        uint64_t holders = atomic_load(word);
        enum gr_outcome outcome = gr_slot_reusable(control, slot, holders);
        if (outcome != GR_READY)
            return outcome;

        uint64_t probing = holders | mine | GR_PROBING;
        if (!atomic_compare_exchange_strong(word, &holders, probing)) /* partner: gr_slot_unpin() */
            continue;
        GR_STEP(RESERVE_PROBING);
        if (gr_slot_reusable(control, slot, holders) == GR_READY &&
            atomic_compare_exchange_strong(word, &probing, mine | GR_EMPTY)) { /* gr_slot_pin() */
            /* Published by our unpin, like everything else that a holder writes. */
            atomic_store_explicit(&control->slots[slot].pending_members, 0, memory_order_relaxed);
            GR_STEP(RESERVE_CLAIMED);
            return GR_READY;
        }
        gr_slot_unpin(control, slot, writer->member);
        gr_wake(control, GR_PRODUCERS);
    }
}

static enum gr_outcome peek_slot(const struct gr_writer *writer, uint32_t slot)
{
    const struct gr_control *control = writer->control;

    return gr_slot_reusable(control, slot, atomic_load(&control->slots[slot].holders));
}

void gr_writer_start(struct gr_writer *writer, const struct gr_control *control, uint32_t member)
{
    writer->control = control;
    writer->member = member;
    writer->tail = 0;
    writer->last = LIST_HEAD;
    writer->next[LIST_HEAD] = LIST_END;
    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        writer->next[slot] = UNLISTED;
    list_every_slot(writer);

    gr_end_of_stream_record(control); /* in case the last producer has not got round to it */
    gr_membership_set(control, member, GR_LIVE);
    GR_STEP(JOIN_LIVE);
    gr_end_of_stream_start_run(control);
}

typedef enum gr_outcome slot_test(const struct gr_writer *writer, uint32_t slot);

static inline enum gr_outcome find_slot(struct gr_writer *writer, slot_test *test, uint32_t *slot)
{
    enum gr_outcome wait = GR_WAIT_WAKEUP;
    uint32_t previous = LIST_HEAD;

    while (writer->next[previous] != LIST_END || list_one_more(writer)) {
        uint32_t candidate = writer->next[previous];
        if (lies_ahead(writer, candidate)) {
            list_remove_after(writer, previous);
            continue;
        }
        /* A claimed slot stays listed until it shows in the log, since it may be cancelled. */
        enum gr_outcome outcome = test(writer, candidate);
        if (outcome == GR_READY) {
            *slot = candidate;
            return GR_READY;
        }
        if (outcome == GR_WAIT_GPU)
            wait = GR_WAIT_GPU;
        previous = candidate;
    }
    return wait;
}

enum gr_outcome gr_writer_claim(struct gr_writer *writer, uint32_t *slot)
{
    return find_slot(writer, try_claim, slot);
}

enum gr_outcome gr_writer_peek(struct gr_writer *writer)
{
    uint32_t slot;

    return find_slot(writer, peek_slot, &slot);
}

/* Partner: gr_log_find(). This CAS is the moment of publishing. */
static bool append(const struct gr_control *control, uint64_t sequence, uint32_t slot)
{
    gr_word *word = &control->log[sequence & control->log_mask];
    uint64_t entry = atomic_load(word);

    return gr_entry_end(entry) <= sequence &&
           atomic_compare_exchange_strong(word, &entry, gr_entry(sequence, slot));
}

void gr_writer_publish(const struct gr_writer *writer, uint32_t slot, uint64_t fence)
{
    const struct gr_control *control = writer->control;
    struct gr_slot *shared = &control->slots[slot];
    struct gr_progress progress = {.fence = fence, .writer = writer->member};
    uint64_t sequence = gr_log_head(control);

    GR_STEP(PUBLISH_RECORDED);
    /* Partner of all three: gr_frame_state(). The slot must be readable before it is logged, or a
     * producer stopped in between would block the readers. The number comes first, or
     * force_fences() could take the slot's last frame for the unfinished one. */
    atomic_store_explicit(&shared->sequence, sequence, memory_order_release);
    GR_STEP(PUBLISH_NUMBERED);
    atomic_store_explicit(&shared->progress, gr_progress_pack(progress), memory_order_release);
    atomic_fetch_and(&shared->holders, ~(GR_EMPTY | GR_PROBING));
    GR_STEP(PUBLISH_READABLE);
    while (!append(control, sequence, slot)) {
        sequence = gr_log_head(control);
        atomic_store_explicit(&shared->sequence, sequence, memory_order_release);
    }
    GR_STEP(PUBLISH_LOGGED);
    gr_slot_unpin(control, slot, writer->member);
    GR_STEP(PUBLISH_UNPINNED);
    /* Partner: gr_log_head(), which repairs a stale hint. */
    atomic_store_explicit(&control->header->head, sequence + 1, memory_order_release);
    gr_wake_all(control);
    atomic_fetch_add(&control->header->members[writer->member].published, 1);
}

void gr_writer_cancel(const struct gr_writer *writer, uint32_t slot)
{
    gr_slot_unpin(writer->control, slot, writer->member);
    gr_wake(writer->control, GR_PRODUCERS);
}
