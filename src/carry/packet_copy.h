/* Packets that are kept for later, in a list. */
#ifndef CARRY_PACKET_COPY_H
#define CARRY_PACKET_COPY_H

#include "carry/packet.h"

struct packet_copy {
    struct packet_copy *previous, *next;
    struct video_fields video; /* as the packet has them */
    int64_t source_time_ns;

    /* The keeper's own. */
    uint64_t time;
    double fraction;
    bool is_start, is_done;

    size_t size, omitted_size; /* of the packet, and of its omitted spans, which follow it */
    uint8_t bytes[];
};

/* Zero it first. */
struct packet_list {
    struct packet_copy *first, *last;
    uint64_t size; /* in bytes */
    struct buffer head;
};

/* Puts a copy after another, or first for NULL. The packet's parts are as decoding leaves them.
 * Gives NULL for lack of memory. */
struct packet_copy *packet_list_insert(struct packet_list *list, struct packet_copy *after,
                                       struct packet *packet);

/* Frees the copies before one, or all of them for NULL. */
void packet_list_drop_before(struct packet_list *list, const struct packet_copy *kept);
void packet_list_free(struct packet_list *list);

/* The packet points into the copy. */
void packet_of_copy(const struct packet_copy *copy, struct packet *packet);

#endif
