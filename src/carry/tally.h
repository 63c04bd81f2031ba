/* Counts the frames that nobody carried, as during an outage or between two recorders. The sending
 * end stamps each packet with its source's tally, and the receiving end compares two of them. */
#ifndef CARRY_TALLY_H
#define CARRY_TALLY_H

#include "carry/packet.h"

#include <gpuring_set.h>

/* For a receiver that waited for a ring, and so is owed all of its frames. */
#define TALLY_BEFORE_ANY_RING ((struct tally){.lineage = UINT64_MAX})

/* The sending end's, for one index of a set. Zero it first. */
struct tally_keeper {
    struct tally tally; /* up to the last event */
    uint64_t ring_id, published_before;
};

/* Call it for every event of the index, in order. */
void tally_keep(struct tally_keeper *keeper, struct gpuring_set *set,
                const struct gpuring_event *event);

/* Whether a stream ended between two tallies, and nobody saw how. is_open says whether one was
 * under way at the first. */
bool tally_misses_ending(const struct tally *last, const struct tally *next, bool is_open);

/* Moves last on to next, and gives the frames that are missing between them. told is what the
 * sending end knew of those, and arrived is 1 if next comes with a frame. */
struct gap tally_advance(struct tally *last, const struct tally *next, struct gap told,
                         uint64_t arrived);

/* The frames that the set's reader missed just before an event. */
struct gap gap_of_event(const struct gpuring_event *event);

#endif
