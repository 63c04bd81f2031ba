#include "protocol/writer.h"

#include "base/test_steps.h"
#include "protocol/end_of_stream.h"
#include "protocol/log.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

/* The list is a circle through LIST_HEAD. */
enum { LIST_HEAD = GPURING_MAX_SLOTS, UNLISTED };

/* A claim tries this many of the oldest slots that it has stepped over, and this many of the rest,
 * before it takes a newer one. So slots that are held for long do not add to each frame's cost. */
enum { OLDEST_TO_TRY = 8, OTHERS_TO_TRY = 2 };

static void list_remove(struct gr_writer *writer, uint32_t slot)
{
    uint16_t previous = writer->list[slot].previous, next = writer->list[slot].next;

    writer->list[previous].next = next;
    writer->list[next].previous = previous;
    writer->list[slot].next = UNLISTED;
    if (writer->resume == slot)
        writer->resume = previous;
}

static void list_append(struct gr_writer *writer, uint32_t slot)
{
    uint16_t last = writer->list[LIST_HEAD].previous;

    if (writer->list[slot].next != UNLISTED)
        return;
    writer->list[slot].previous = last;
    writer->list[slot].next = LIST_HEAD;
    writer->list[last].next = writer->list[LIST_HEAD].previous = (uint16_t)slot;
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

/* Lists the slot of the oldest frame that no reader waits for, as the last. Gives that slot, or
 * LIST_HEAD if there is none or the log has forgotten it. */
static uint32_t list_one_more(struct gr_writer *writer)
{
    const struct gr_control *control = writer->control;

    if (writer->tail >= gr_membership_oldest_unread(control, writer->is_live))
        return LIST_HEAD;
    int slot = gr_log_find(control, writer->tail);
    if (slot == GR_UNPUBLISHED)
        return LIST_HEAD;
    writer->tail++;
    if (slot == GR_FORGOTTEN) {
        list_every_slot(writer);
        return LIST_HEAD;
    }
    if (writer->list[slot].next != UNLISTED)
        list_remove(writer, slot);
    list_append(writer, slot);
    return slot;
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
        enum gr_outcome outcome = gr_slot_reusable(control, slot, holders, writer->is_live);
        if (outcome != GR_READY)
            return outcome;

        uint64_t probing = holders | mine | GR_PROBING;
        if (!atomic_compare_exchange_strong(word, &holders, probing)) /* partner: gr_slot_unpin() */
            continue;
        GR_STEP(RESERVE_PROBING);
        if (gr_slot_reusable(control, slot, holders, writer->is_live) == GR_READY &&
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

    return gr_slot_reusable(control, slot, atomic_load(&control->slots[slot].holders),
                            writer->is_live);
}

void gr_writer_start(struct gr_writer *writer, const struct gr_control *control, uint32_t member)
{
    writer->control = control;
    writer->member = member;
    writer->is_live = atomic_load(&control->header->members[member].is_live);
    writer->tail = 0;
    writer->resume = writer->list[LIST_HEAD].previous = writer->list[LIST_HEAD].next = LIST_HEAD;
    for (uint32_t slot = 0; slot < control->shape.slots; slot++)
        writer->list[slot].next = UNLISTED;
    list_every_slot(writer);

    gr_end_of_stream_record(control); /* in case the last producer has not got round to it */
    gr_membership_set(control, member, GR_LIVE);
    GR_STEP(JOIN_LIVE);
    gr_end_of_stream_start_run(control);
}

typedef enum gr_outcome slot_test(const struct gr_writer *writer, uint32_t slot);

struct search {
    struct gr_writer *writer;
    slot_test *test;
    enum gr_outcome outcome;
    uint32_t slot;
};

/* A claimed slot stays listed until it shows in the log, since it may be cancelled. */
static bool try_slot(struct search *search, uint32_t slot)
{
    enum gr_outcome outcome = search->test(search->writer, slot);

    if (outcome != GR_WAIT_WAKEUP)
        search->outcome = outcome;
    search->slot = slot;
    return outcome == GR_READY;
}

/* Tries up to count listed slots after one. Gives the last one tried, or LIST_HEAD at the end. */
static uint32_t try_after(struct search *search, uint32_t previous, uint32_t count)
{
    struct gr_writer *writer = search->writer;

    while (count > 0) {
        uint32_t slot = writer->list[previous].next;
        if (slot == LIST_HEAD)
            return LIST_HEAD;
        if (lies_ahead(writer, slot)) {
            list_remove(writer, slot);
            continue;
        }
        previous = slot;
        count = try_slot(search, slot) ? 0 : count - 1;
    }
    return previous;
}

static enum gr_outcome find_slot(struct gr_writer *writer, slot_test *test, uint32_t *slot)
{
    struct search search = {.writer = writer, .test = test, .outcome = GR_WAIT_WAKEUP};

    /* The slot that was claimed last, which is usually in the log by now. */
    uint32_t last = writer->list[LIST_HEAD].previous;
    if (last != LIST_HEAD && lies_ahead(writer, last))
        list_remove(writer, last);

    uint32_t tried = try_after(&search, LIST_HEAD, OLDEST_TO_TRY);
    if (search.outcome != GR_READY && tried != LIST_HEAD)
        writer->resume = (uint16_t)try_after(
            &search, writer->resume == LIST_HEAD ? tried : writer->resume, OTHERS_TO_TRY);
    for (bool more = true; more && search.outcome != GR_READY;) {
        uint64_t tail = writer->tail;
        uint32_t newer = list_one_more(writer);
        if (newer == LIST_HEAD)
            try_after(&search, LIST_HEAD, GPURING_MAX_SLOTS);
        else if (!lies_ahead(writer, newer))
            try_slot(&search, newer);
        more = writer->tail != tail;
    }
    *slot = search.slot;
    return search.outcome;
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

uint64_t gr_writer_publish(const struct gr_writer *writer, uint32_t slot, uint64_t fence)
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
    return sequence;
}

void gr_writer_announce(const struct gr_writer *writer, uint32_t slot, uint64_t sequence)
{
    const struct gr_control *control = writer->control;

    gr_slot_unpin(control, slot, writer->member);
    GR_STEP(PUBLISH_UNPINNED);
    /* Partner: gr_log_head(), which repairs a stale hint. */
    atomic_store_explicit(&control->header->head, sequence + 1, memory_order_release);
    gr_wake_for_frame(control);
    gr_wake(control, GR_PRODUCERS);
    atomic_fetch_add(&control->header->members[writer->member].published, 1);
}

void gr_writer_cancel(const struct gr_writer *writer, uint32_t slot)
{
    gr_slot_unpin(writer->control, slot, writer->member);
    gr_wake(writer->control, GR_PRODUCERS);
}
