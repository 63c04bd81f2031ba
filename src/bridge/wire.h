/* What the two ends say to each other, as bytes. doc/bridge.md has the layout. */
#ifndef BRIDGE_WIRE_H
#define BRIDGE_WIRE_H

#include "carry/packet.h"

#define WIRE_VERSION 2
#define WIRE_HEADER_SIZE 10        /* of a greeting */
#define WIRE_MAX_SIZE (128 * 1024) /* of a greeting's body, or a message */
#define WIRE_TEXT_ROOM 1024
#define GROUP_NAME_ROOM (GPURING_MAX_GROUP_NAME + 1)

#define NOT_A_BRIDGE "the other end is not a gpuring bridge"
#define OTHER_VERSION                                                                              \
    "the two ends have different versions of the bridge; upgrade both ends to the same release"

/* What a connection's first bytes are, outside TLS. A plain greeting is of version 1. */
enum opening { OPENING_UNSEEN, OPENING_TLS, OPENING_PLAIN, OPENING_FOREIGN };

/* The numbers of the TLS transport's lanes. Those of content come first, and then of messages. */
enum {
    WIRE_CONTENT_LANES = 4,
    LANE_TO_EXPORTER = WIRE_CONTENT_LANES,
    LANE_TO_IMPORTER,
    WIRE_LANES
};

enum greeting_kind {
    GREETING_TLS,  /* the importer asks for a ring through this transport, or the exporter agrees */
    GREETING_UCX,  /* likewise */
    GREETING_LANE, /* this connection is a lane of the transport at the address; it gets no reply */
};

/* Each end sends one inside TLS, the importer first. */
struct greeting {
    char ring[RING_NAME_ROOM];
    uint32_t role; /* enum gpuring_role */
    char group[GROUP_NAME_ROOM];
    char refusal[WIRE_TEXT_ROOM]; /* the exporter's reason, or "" */
    struct slice address;         /* of a transport */
    uint8_t kind;                 /* enum greeting_kind */
    uint8_t lane;
    uint8_t wants_video; /* in place of frames, if the ring has any */
};

/* The rest goes through the transport. */
enum message_kind {
    MESSAGE_HELLO = 1, /* the first in each direction */
    MESSAGE_DONE,      /* the importer has dealt with the oldest packet */
    MESSAGE_ABSENT,    /* the ring does not exist yet */
    MESSAGE_JOINED,    /* the exporter is now a reader of the ring */
    MESSAGE_PACKET,    /* an ending, or a frame whose parts follow, each in a transfer of its own */
    MESSAGE_FAILURE,
    MESSAGE_SOURCE_OFF, /* the ring's camera is being retried, until the next packet */
    MESSAGE_VIDEO,      /* packets of video follow, as blocks in one transfer */
};

struct message {
    uint32_t kind; /* enum message_kind */

    /* MESSAGE_JOINED, which also uses the packet's ring and tally. */
    uint64_t first; /* the sequence number at which the reader starts */
    bool is_flowing;

    uint32_t video_size;       /* MESSAGE_VIDEO */
    char text[WIRE_TEXT_ROOM]; /* MESSAGE_FAILURE */
    struct packet packet;
};

/* Encoding replaces what the buffer had, and the caller checks it for failure. A message's packet
 * is marked as having no content of its own. */
void greeting_encode(struct greeting *greeting, struct buffer *out);
void message_encode(struct message *message, struct buffer *out);

/* Adds a packet of video. head is scratch. */
void video_encode(struct packet *packet, struct buffer *head, struct buffer *out);

/* The answer to a plain greeting. */
void plain_refusal_encode(struct buffer *out);

enum opening opening_of(struct slice first_bytes);

/* These give NULL, or what is wrong with the bytes. The results point into them. */
const char *greeting_decode_header(struct slice header, uint32_t *body_size);
const char *greeting_decode(struct slice body, struct greeting *greeting);
const char *message_decode(struct slice bytes, struct message *message);

/* Takes the next packet of those that followed a MESSAGE_VIDEO. */
const char *video_decode(struct cursor *in, struct packet *packet);

#endif
