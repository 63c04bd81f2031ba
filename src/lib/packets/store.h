/* The shared memory that holds a ring's packets. It is the one slot of an unlisted ring, which
 * gives it a name, an owner and a life. That ring has no members.
 *
 * Records follow one another in an endless stream of bytes, of which the part from tail to head is
 * kept. A table says which block holds each stretch of that stream, so the writer reuses the blocks
 * that it has, and takes only as many as the packets need. */
#ifndef GR_STORE_H
#define GR_STORE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "gpuring_packets.h"

#define GR_STORE_VERSION 1
#define GR_BLOCK UINT64_C(65536)

struct gr_store_header {
    _Atomic uint32_t version; /* 0 until the next two are set */
    uint32_t blocks;
    uint64_t ring_id; /* of the ring that has the frames */

    _Atomic uint64_t head, tail, newest_key;
    _Atomic uint32_t changes; /* a futex, which rises after head or ended does */
    _Atomic uint32_t ended;
    _Atomic uint32_t table[];
};

/* The start of a record. The packet's image follows only in a key packet, and then come its bytes.
 */
struct gr_record {
    uint64_t number;
    int64_t written_ns;
    struct gpuring_packet packet;
};

#define GR_SHORT_RECORD offsetof(struct gr_record, packet.image)

static inline bool gr_record_is_key(const struct gr_record *record)
{
    return record->packet.flags & GPURING_PACKET_KEY;
}

static inline uint64_t gr_record_start_size(const struct gr_record *record)
{
    return gr_record_is_key(record) ? sizeof *record : GR_SHORT_RECORD;
}

/* One process's view. */
struct gr_store {
    struct gr_store_header *header;
    uint32_t blocks;
};

/* Where a block lies in the memory. That of the block after the last is the memory's size. */
uint64_t gr_store_offset(const struct gr_store *store, uint32_t block);

/* Copy bytes of the stream. Whatever the table holds, they stay inside the memory. */
void gr_store_read(const struct gr_store *store, uint64_t position, void *target, uint64_t size);
void gr_store_write(const struct gr_store *store, uint64_t position, const void *source,
                    uint64_t size);

/* Reads the start of a record, without its image. Gives the position of the next, or 0 if that
 * would lie beyond head. */
uint64_t gr_store_read_record(const struct gr_store *store, uint64_t position, uint64_t head,
                              struct gr_record *record);

void gr_store_wake_readers(const struct gr_store *store);

/* Sleeps until changes is no longer what was seen, or for less. */
void gr_store_await_change(const struct gr_store *store, uint32_t seen, int64_t timeout_ns);

#endif
