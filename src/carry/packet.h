/* A packet is one frame, with all that a reader sees of it, or one ending, as bytes that stand on
 * their own. It knows nothing of what carries it. doc/recording.md has the layout. */
#ifndef CARRY_PACKET_H
#define CARRY_PACKET_H

#include "carry/bytes.h"

#include <gpuring.h>

#define PACKET_VERSION 1
#define PACKET_MAX_CONTENT (UINT64_C(1) << 30) /* bytes, in all of a frame's parts */
#define PACKET_MAX_SPANS 4
#define RING_NAME_ROOM (GPURING_MAX_NAME + 1)
#define PART_NAME_ROOM sizeof((struct gpuring_part){0}.name)

enum packet_kind { PACKET_FRAME = 1, PACKET_ENDING };

enum packet_ending { ENDING_CLEAN = 1, ENDING_CRASHED };

/* Zero is "not known". */
struct ring_shape {
    char name[RING_NAME_ROOM];
    uint64_t slot_size;
    uint32_t slots, metadata_size;
    bool on_host;
};

/* Frames that are missing just before a packet, as in struct gpuring_frame. */
struct gap {
    uint64_t skipped, lost, dropped;
};

static inline uint64_t gap_size(const struct gap *gap)
{
    return gap->skipped + gap->lost + gap->dropped;
}

/* What a ring and those that it replaced had made by some moment. See tally.h. */
struct tally {
    uint64_t lineage; /* as in struct gpuring_status, or 0 for "not known" */
    uint64_t published, dropped;
    uint64_t
        ended_at; /* what they had published at the last ending before the sender joined, or 0 */
};

struct span {
    uint64_t offset, size;
};

struct packet_part {
    char name[PART_NAME_ROOM];
    struct gpuring_desc desc;
    uint64_t offset, used;

    /* Bytes of the part that the carrier sends in some other way, in ascending order. */
    struct span omitted[PACKET_MAX_SPANS];
    uint32_t omitted_count;

    /* To encode, this is the whole part. Decoding leaves the bytes that were not omitted. */
    const uint8_t *data;
    const uint8_t *omitted_data; /* after decoding, the carrier sets this */
};

#define DECLARE_FACT(type, field) type field;
struct written_facts {
    GPURING_WRITTEN_FACTS(DECLARE_FACT)
};

/* Each number is stored as wide as it is here. */
struct packet {
    uint16_t kind; /* enum packet_kind, or a later release's, which has no other field */
    struct ring_shape ring;
    int64_t time_ns; /* of publishing, since the Unix epoch */
    struct gap gap;
    uint64_t ring_id;   /* with the sequence, a frame's id; or 0 */
    struct tally tally; /* which includes this frame */

    uint32_t ending; /* enum packet_ending */

    uint64_t sequence;
    struct written_facts facts;
    uint32_t producer;
    struct slice metadata;
    uint32_t parts; /* as the frame's. With 0, the frame itself is still part[0]. */
    struct packet_part part[GPURING_MAX_PARTS];
};

static inline bool packet_is_known(const struct packet *packet)
{
    return packet->kind == PACKET_FRAME || packet->kind == PACKET_ENDING;
}

/* How many entries of part[] are in use. */
uint32_t packet_part_count(const struct packet *packet);

/* The smallest slot that holds the frame. */
uint64_t packet_slot_size(const struct packet *packet);

uint64_t packet_omitted_size(const struct packet_part *part);

/* Gives the spans of a part that are not omitted, and how many there are. */
uint32_t packet_kept_spans(const struct packet_part *part, struct span kept[PACKET_MAX_SPANS + 1]);

/* The block of a packet that describes its ring. Gives whether it is sound. */
bool packet_lay_ring(struct layout *outer, struct ring_shape *ring);

/* Leaves it as it is if the layout has ended. */
void packet_lay_tally(struct layout *layout, struct tally *tally);

#define PACKET_MAX_PIECES (1 + GPURING_MAX_PARTS * (PACKET_MAX_SPANS + 1))

/* Gives how many pieces make up the packet. The first is in head, which the caller checks for
 * failure, and the others point to the parts' data. */
size_t packet_encode(struct packet *packet, struct buffer *head,
                     struct slice pieces[PACKET_MAX_PIECES]);

/* Gives NULL, or what is wrong with the bytes. The packet points into them. */
const char *packet_decode(struct slice bytes, struct packet *packet);

#endif
