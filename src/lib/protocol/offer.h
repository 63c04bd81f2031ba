/* Offering a frame to a reader whose stream already waits for it.
 *
 * That stream waits on the reader's trigger, a word that GPUs reach. While the reader has nothing
 * to read, it is on standby for one sequence number and one kind of frame. The producer of that
 * frame makes an offer, which keeps the slot as a pin does, and fires the trigger behind the
 * frame's fence. An offer only saves time: without one, the reader takes the frame as usual and
 * fires the trigger itself.
 *
 * A reader looks at the log between one standby and the next, and a producer looks for standbys
 * only after logging its frame. So the word that an offer replaces never comes back. */
#ifndef GR_OFFER_H
#define GR_OFFER_H

#include "protocol/layout.h"
#include "protocol/trigger.h"

/* A digest of what a reader must know of a frame beforehand: its memory, its description, and
 * perhaps its size. */
uint64_t gr_offer_kind(const struct gr_control *control, uint32_t slot, bool with_size);

/* == The producer's side. It has logged its frame, and still has the slot pinned. == */

/* The readers that are on standby, or have an offer. */
static inline uint64_t gr_offer_readers(const struct gr_control *control)
{
    /* Partner: gr_standby_begin(). One that this misses finds the frame in the log. */
    return atomic_load(&control->header->on_standby) & GR_MEMBER_MASK;
}

/* Those of them that wait for this very frame. */
uint64_t gr_offer_takers(const struct gr_control *control, uint32_t slot, uint64_t sequence);

/* Gives the value to fire a taker's trigger with, or 0 if its standby has ended since. If a stream
 * is to fire it, the writer has issued a fence on the slot, which it queues behind that. */
uint64_t gr_offer_make(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                       uint32_t slot, uint32_t writer);

/* The readers that have yet to answer an offer of a slot. They count as its holders. */
uint64_t gr_offer_holders(const struct gr_control *control, uint32_t slot);

/* == The reader's side == */

/* Whether the last offer's write has landed. A later one would lower the trigger. */
bool gr_trigger_is_quiet(const struct gr_control *control, uint32_t reader);

/* Gives a ticket above all that the entry has had. */
uint64_t gr_trigger_new_ticket(const struct gr_control *control, uint32_t reader);

/* runs is the ring's count from before the reader looked, so no offer overtakes an ending. */
void gr_standby_begin(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                      uint64_t kind, uint64_t runs);

/* Ends the standby, unless it has an offer. Gives that offer's slot, or -1. */
int gr_standby_end(const struct gr_control *control, uint32_t reader);

/* Ends the standby, and lets go of any offer. */
void gr_standby_answer(const struct gr_control *control, uint32_t reader);

#endif
