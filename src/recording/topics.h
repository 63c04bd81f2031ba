/* The topics of pictures in the files that are played together. Each becomes a ring. */
#ifndef RECORDING_TOPICS_H
#define RECORDING_TOPICS_H

#include "carry/packet.h"
#include "media/context.h"
#include "recording/name_map.h"

struct topic {
    struct topic *next;
    char name[RING_NAME_ROOM], ring[RING_NAME_ROOM];
    bool is_wanted;
    bool has_frames;   /* some message has given one, in any pass */
    bool has_said_why; /* a message gave none */

    /* In this pass. A message that is neither a frame nor dropped may be in the decoder. */
    uint64_t messages, frames, dropped;
    const char *codec; /* that the decoder was opened for, even in vain */
    struct packet_decoder *decoder;
    struct buffer headers; /* of a video, which wait for their frame */
};

/* Set the first two fields, and zero the rest. */
struct topics {
    struct media_context *context;
    const char *only; /* a pattern for the rings' names, or NULL */

    struct name_map by_name;
    struct topic *first;
};

/* Adds it if need be. Gives NULL for lack of memory. */
struct topic *topics_find(struct topics *topics, struct slice name);
void topics_free(struct topics *topics);

/* Tells the user, once for each topic that they want, why a message of it gave no frame. */
void topic_say_why(const struct topics *topics, struct topic *topic, const char *reason);

#endif
