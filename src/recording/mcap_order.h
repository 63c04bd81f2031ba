/* Gives an MCAP file's messages by log time, however they are stored. A chunk is read when its
 * first time is due, and its messages are listed then. A few chunks stay in memory, and any other
 * is read again. */
#ifndef RECORDING_MCAP_ORDER_H
#define RECORDING_MCAP_ORDER_H

#include "recording/mcap_channels.h"

#define MCAP_MOST_HELD 256

struct held_chunk {
    struct buffer bytes;
    uint64_t start;     /* in the file, or 0 if this is free */
    uint64_t next_time; /* at which it is needed */
};

/* Set the first field, and zero the rest. */
struct mcap_order {
    struct mcap_channels *channels;

    struct buffer stretches; /* a heap of those that have messages to give, the earliest first */
    size_t stretch_total;
    uint64_t end;        /* of the last stretch in the file, or 0 */
    uint64_t defined_to; /* the offset up to which every definition has been read */
    size_t listed;       /* messages, in all stretches */
    struct held_chunk held[MCAP_MOST_HELD];
};

/* Finds the chunks through the index, or else by their heads, up to any damage. */
enum media_result mcap_order_begin(struct mcap_order *order);
void mcap_order_free(struct mcap_order *order);

/* Gives the next message that is wanted, or MEDIA_END. */
enum media_result mcap_order_next(struct mcap_order *order, struct message *message);

/* How much of it has been given. */
double mcap_order_fraction(const struct mcap_order *order);

#endif
