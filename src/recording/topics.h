/* The topics of pictures in the files that are played together. Each becomes a ring. */
#ifndef RECORDING_TOPICS_H
#define RECORDING_TOPICS_H

#include "carry/packet.h"
#include "media/context.h"
#include "recording/name_map.h"

struct topic {
    struct topic *next;
    char ring[RING_NAME_ROOM]; /* cut short if the name is too long for one */
    bool is_wanted;
    bool lacks_ring;   /* topic_take_ring() has refused it */
    bool has_frames;   /* some message has given one, in any pass */
    bool has_said_why; /* a message gave none */

    /* In this pass. A message that is neither a frame nor dropped may be in the decoder. */
    uint64_t messages, frames, dropped;
    const char *codec; /* that the decoder was opened for, even in vain */
    struct packet_decoder *decoder;
    struct buffer headers; /* of a video, which wait for their frame */

    char name[];
};

/* Set the first three fields, and zero the rest. */
struct topics {
    struct media_context *context;
    const char *only;   /* a pattern for the rings' names, or NULL */
    const char *prefix; /* that the rings' names will be given, or NULL */

    struct name_map by_name;
    struct name_map by_ring; /* a pointer to the topic that has taken each */
    struct topic *first;
};

/* Adds it if need be. Gives NULL for lack of memory. */
struct topic *topics_find(struct topics *topics, struct slice name);
void topics_free(struct topics *topics);

/* Call it before each frame: the first topic to give one keeps the ring's name. If the topic can
 * have no ring, this tells the user and sets lacks_ring. It fails only for lack of memory. */
enum media_result topic_take_ring(struct topics *topics, struct topic *topic);

/* Tells the user, once for each topic that they want, why a message of it gave no frame. */
void topic_say_why(const struct topics *topics, struct topic *topic, const char *reason);

#endif
