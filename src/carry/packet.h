/* A packet is one frame, with all that a reader sees of it, or the same as video, or one ending, as
 * bytes that stand on their own. It knows nothing of what carries it. doc/recording.md has the
 * layout. */
#ifndef CARRY_PACKET_H
#define CARRY_PACKET_H

#include "carry/bytes.h"

#include <gpuring_packets.h>

#define PACKET_VERSION 2                     /* only video needs it, so the other kinds stay at 1 */
#define PACKET_MAX_COUNT (UINT64_C(1) << 60) /* of frames, so that no sum of them overflows */
#define PACKET_MAX_CONTENT (UINT64_C(1) << 30) /* bytes, in all of a frame's parts */
#define PACKET_MAX_SPANS 4
#define RING_NAME_ROOM (GPURING_MAX_NAME + 1)
#define PART_NAME_ROOM sizeof((struct gpuring_part){0}.name)

enum packet_kind { PACKET_FRAME = 1, PACKET_ENDING, PACKET_VIDEO };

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

enum video_flag {
    VIDEO_PACKET_FLAGS = 0xffff, /* enum gpuring_packet_flag */
    VIDEO_PUBLISHED = 1 << 16,   /* it gave a frame, which has the packet's id */
    VIDEO_SHOWN = 1 << 17,       /* that frame is carried; or else it is here only for later ones */
    VIDEO_REORDERS = 1 << 18,    /* the stream has B-frames */
    VIDEO_BY_CPU = 1 << 19,      /* where it was first decoded */
};

/* A video packet is like a frame whose one part is the camera's bytes. */
struct video_fields {
    uint32_t codec; /* enum gpuring_codec */
    uint32_t flags;
    uint64_t serial;          /* one more than that of the packet which was decoded before it */
    uint64_t late_ns;         /* how long after its publishing a recording has it, by log time */
    struct gpuring_desc desc; /* of the frame, or of plain bytes if that is not known */
};

/* Whether a packet came before the last one, as those do that a new file begins with. */
static inline bool video_is_repeat(uint64_t serial, uint64_t last)
{
    return last - serial < UINT64_C(1) << 20;
}

struct video_decoder;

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
    struct gpuring_frame_id source_id;
    struct gpuring_frame_origin origin; /* without its publish time */
    uint32_t producer;
    struct slice metadata;
    struct video_fields video;
    struct video_decoder *decoder; /* has the frame's pixels, in place of its part; or NULL */
    uint32_t parts;                /* as the frame's. With 0, the frame itself is still part[0]. */
    struct packet_part part[GPURING_MAX_PARTS];
};

static inline bool packet_is_known(const struct packet *packet)
{
    return packet->kind >= PACKET_FRAME && packet->kind <= PACKET_VIDEO;
}

static inline bool packet_has_frame(const struct packet *packet)
{
    return packet->kind == PACKET_FRAME ||
           (packet->kind == PACKET_VIDEO && packet->video.flags & VIDEO_SHOWN);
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
