/* What the two ends say to each other, as bytes. doc/bridge.md has the layout. */
#ifndef BRIDGE_WIRE_H
#define BRIDGE_WIRE_H

#include "carry/packet.h"

#define WIRE_VERSION 1
#define WIRE_HEADER_SIZE 10        /* of a greeting */
#define WIRE_MAX_SIZE (128 * 1024) /* of a greeting's body, or a message */
#define WIRE_TEXT_ROOM 1024
#define GROUP_NAME_ROOM (GPURING_MAX_GROUP_NAME + 1)

/* Each end sends one on the socket, the importer first. */
struct greeting {
    char ring[RING_NAME_ROOM];
    uint32_t role; /* enum gpuring_role */
    char group[GROUP_NAME_ROOM];
    char refusal[WIRE_TEXT_ROOM]; /* the exporter's reason, or "" */
    struct slice address;         /* of this end's UCX worker */
};

/* The rest goes through UCX. */
enum message_kind {
    MESSAGE_HELLO = 1, /* the first in each direction */
    MESSAGE_DONE,      /* the importer has dealt with the oldest packet */
    MESSAGE_ABSENT,    /* the ring does not exist yet */
    MESSAGE_JOINED,    /* the exporter is now a reader of the ring */
    MESSAGE_PACKET,    /* an ending, or a frame whose parts follow, each in a transfer of its own */
    MESSAGE_FAILURE,
};

struct message {
    uint32_t kind; /* enum message_kind */

    /* MESSAGE_JOINED, which also uses the packet's ring and tally. */
    uint64_t first; /* the sequence number at which the reader starts */
    bool is_flowing;

    char text[WIRE_TEXT_ROOM]; /* MESSAGE_FAILURE */
    struct packet packet;
};

/* Encoding replaces what the buffer had, and the caller checks it for failure. A message's packet
 * is marked as having no content of its own. */
void greeting_encode(struct greeting *greeting, struct buffer *out);
void message_encode(struct message *message, struct buffer *out);

/* These give NULL, or what is wrong with the bytes. The results point into them. */
const char *greeting_decode_header(struct slice header, uint32_t *body_size);
const char *greeting_decode(struct slice body, struct greeting *greeting);
const char *message_decode(struct slice bytes, struct message *message);

#endif
