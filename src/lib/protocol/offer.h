/* Offering a frame to a reader whose stream already waits for it.
 *
 * That stream waits on the reader's bell, a word that GPUs reach. While the reader has nothing to
 * read, it keeps its door open for one sequence number and one kind of frame. The producer of that
 * frame makes an offer, which keeps the slot as a pin does, and rings the bell behind the frame's
 * fence. An offer only saves time: without one, the reader takes the frame as usual and rings the
 * bell itself.
 *
 * A reader looks at the log between shutting its door and opening it again, and a producer looks
 * at doors only after logging its frame. So the word that an offer replaces never comes back. */
#ifndef GR_OFFER_H
#define GR_OFFER_H

#include "protocol/bell.h"
#include "protocol/layout.h"

/* A digest of what a reader must know of a frame beforehand: its memory, its description, and
 * perhaps its size. */
uint64_t gr_offer_kind(const struct gr_control *control, uint32_t slot, bool with_size);

/* == The producer's side. It has logged its frame, and still has the slot pinned. == */

/* The readers whose doors are open, or have an offer. */
static inline uint64_t gr_offer_readers(const struct gr_control *control)
{
    /* Partner: gr_door_open(). One that this misses finds the frame in the log. */
    return atomic_load(&control->header->at_doors) & GR_MEMBER_MASK;
}

/* Those of them that wait for this very frame. */
uint64_t gr_offer_takers(const struct gr_control *control, uint32_t slot, uint64_t sequence);

/* Gives the value to ring a taker's bell with, or 0 if it has shut its door since. If a stream is
 * to ring, the writer has issued a fence on the slot, which it queues behind that. */
uint64_t gr_offer_make(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                       uint32_t slot, uint32_t writer);

/* The readers that have yet to answer an offer of a slot. They count as its holders. */
uint64_t gr_offer_holders(const struct gr_control *control, uint32_t slot);

/* == The reader's side == */

/* Whether the last offer's ring has landed. A later one would lower the bell. */
bool gr_bell_is_quiet(const struct gr_control *control, uint32_t reader);

/* Gives a ticket above all that the entry has had. */
uint64_t gr_bell_new_ticket(const struct gr_control *control, uint32_t reader);

/* runs is the ring's count from before the reader looked, so no offer overtakes an ending. */
void gr_door_open(const struct gr_control *control, uint32_t reader, uint64_t sequence,
                  uint64_t kind, uint64_t runs);

/* Shuts the door, unless it has an offer. Gives that offer's slot, or -1. */
int gr_door_shut(const struct gr_control *control, uint32_t reader);

/* Shuts the door, and lets go of any offer. */
void gr_door_answer(const struct gr_control *control, uint32_t reader);

#endif
