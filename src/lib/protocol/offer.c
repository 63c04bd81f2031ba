#include "protocol/offer.h"

#include <string.h>

#include "protocol/fence.h"
#include "protocol/growth.h"
#include "protocol/membership.h"
#include "protocol/wakeup.h"

_Static_assert(GPURING_MAX_SLOTS < GR_UNDECIDED, "a pick holds a slot's number");

/* A standby's word is its state, below a sequence number if open, or else a slot and a writer. */
enum state { IDLE, OPEN, OFFERED, ANSWERED, STATES };

static uint64_t open_for(uint64_t sequence)
{
    return sequence * STATES + OPEN;
}

static uint64_t offer_of(uint32_t slot, uint32_t writer)
{
    return ((uint64_t)slot * GPURING_MAX_MEMBERS + writer) * STATES + OFFERED;
}

static uint32_t slot_in(const struct gr_control *control, uint64_t word)
{
    return word / STATES / GPURING_MAX_MEMBERS % control->shape.slots;
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 29;
}

uint64_t gr_offer_kind(const struct gr_control *control, uint32_t slot, bool with_size)
{
    const struct gr_slot *shared = &control->slots[slot];
    uint64_t words[sizeof shared->desc / sizeof(uint64_t)];
    uint64_t digest = mix(1, gr_slot_generation(control, slot));

    memcpy(words, &shared->desc, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        digest = mix(digest, words[i]);
    return with_size ? mix(digest, shared->used) : digest;
}

uint64_t gr_offer_takers(const struct gr_control *control, uint32_t slot, uint64_t sequence)
{
    uint64_t runs = atomic_load(&control->header->runs); /* partner: gr_end_of_stream_start_run() */
    uint64_t takers = 0;

    /* A frame that has stages to pass is not finished when its producer's fence is. */
    for (uint64_t rest = control->shape.stages ? 0 : gr_offer_readers(control); rest;) {
        uint32_t reader = gr_pop_member(&rest);
        const struct gr_standby *standby = &control->header->standbys[reader];
        if (atomic_load(&standby->word) != open_for(sequence) ||
            gr_member_state(control, reader) != GR_LIVE)
            continue;
        uint64_t kind =
            atomic_load(&standby->kind); /* partner: gr_standby_begin(), before the word */
        if (kind == mix(gr_offer_kind(control, slot, true), runs) ||
            kind == mix(gr_offer_kind(control, slot, false), runs))
            takers |= gr_bit(reader);
    }
    return takers;
}

uint64_t gr_offer_make(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                       uint32_t slot, uint32_t writer)
{
    struct gr_standby *standby = &control->header->standbys[reader];
    uint64_t ticket = atomic_load(&standby->ticket), word = open_for(sequence);

    /* Partner: gr_standby_end(). Success shows that the kind and ticket were this standby's. */
    return atomic_compare_exchange_strong(&standby->word, &word, offer_of(slot, writer))
               ? GR_TRIGGER(ticket, slot + 1)
               : 0;
}

uint64_t gr_offer_holders(const struct gr_control *control, uint32_t slot)
{
    uint64_t holders = 0;

    for (uint64_t rest = gr_offer_readers(control); rest;) {
        uint32_t reader = gr_pop_member(&rest);
        /* Partner: gr_standby_answer(), which follows the reader's own pin. */
        uint64_t word = atomic_load(&control->header->standbys[reader].word);
        if (word % STATES == OFFERED && slot_in(control, word) == slot)
            holders |= gr_bit(reader);
    }
    return holders;
}

bool gr_trigger_is_quiet(const struct gr_control *control, uint32_t reader)
{
    gr_word *standby = &control->header->standbys[reader].word;
    uint64_t word = atomic_load(standby);

    if (word % STATES != ANSWERED)
        return word % STATES == IDLE;
    if (gr_fence_pending_members(control, slot_in(control, word)) &
        gr_bit(word / STATES % GPURING_MAX_MEMBERS))
        return false;
    atomic_store(standby, IDLE);
    return true;
}

uint64_t gr_trigger_new_ticket(const struct gr_control *control, uint32_t reader)
{
    return atomic_fetch_add(&control->header->standbys[reader].ticket, 1) + 1;
}

void gr_standby_begin(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                      uint64_t kind, uint64_t runs)
{
    struct gr_standby *standby = &control->header->standbys[reader];

    atomic_store(&standby->kind, mix(kind, runs));
    atomic_fetch_or(&control->header->on_standby, gr_bit(reader)); /* partner: gr_offer_readers() */
    atomic_store(&standby->word, open_for(sequence));              /* partner: gr_offer_takers() */
}

int gr_standby_end(const struct gr_control *control, uint32_t reader)
{
    gr_word *standby = &control->header->standbys[reader].word;
    uint64_t word = atomic_load(standby);

    /* Partner: gr_offer_make(). */
    if (word % STATES == OPEN && atomic_compare_exchange_strong(standby, &word, IDLE))
        return -1;
    return word % STATES == OFFERED ? (int)slot_in(control, word) : -1;
}

void gr_standby_answer(const struct gr_control *control, uint32_t reader)
{
    bool has_offer = gr_standby_end(control, reader) >= 0;

    if (has_offer) /* partner: gr_offer_holders() */
        atomic_fetch_add(&control->header->standbys[reader].word, ANSWERED - OFFERED);
    atomic_fetch_and(&control->header->on_standby, ~gr_bit(reader));
    if (has_offer)
        gr_wake(control, GR_PRODUCERS);
}
