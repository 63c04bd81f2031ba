/* The video's packets on their way from the container, with what is known of each. */
#ifndef MEDIA_FFMPEG_PACKETS_H
#define MEDIA_FFMPEG_PACKETS_H

#include "media/ffmpeg/compat.h"

#define MAX_PACKETS_AHEAD 8

struct decoder;

struct packet_facts {
    bool key;
    bool broken;     /* part of it is missing, or may be */
    bool after_loss; /* whole packets before it may be missing */

    /* Only for a live source. */
    int64_t arrival_ns;      /* by now_ns() */
    int64_t camera_clock_ns; /* the camera's wall clock at the stream's time 0, or 0 */
};

struct read_packet {
    AVPacket *packet;
    struct packet_facts facts;
};

/* Zero it first. */
struct packets {
    struct read_packet ahead[MAX_PACKETS_AHEAD];
    unsigned count;
    int error; /* why reading ended */

    int64_t last_position; /* of the last packet that had one */
};

/* Gives the packet that lies index places ahead, waiting for it if need be, or NULL at the end. */
struct read_packet *packets_peek(struct decoder *decoder, unsigned index);

/* Moves the next packet into decoder->packet. Gives false at the end. */
bool packets_take(struct decoder *decoder, struct packet_facts *facts);

void packets_close(struct packets *packets);

#endif
