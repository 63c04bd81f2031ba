/* One ring that a player or an importer makes again, with its producer and the frame that it is
 * about to publish. */
#ifndef CARRY_REPLAYED_RING_H
#define CARRY_REPLAYED_RING_H

#include "carry/packet_frame.h"
#include "media/ring_attach.h"

/* What all the rings of one player share. */
struct replay_options {
    struct ring_options ring;
    const char *prefix;            /* of every name; may be NULL */
    const char *renaming;          /* tells the user how to choose another name */
    uint32_t max_holds;            /* the most that are of use: see staged_ring_holds() */
    uint64_t consumers;            /* to wait for in each new ring */
    const volatile int *interrupt; /* as in struct gpuring_options */
};

/* Set the first three fields, and zero the rest. */
struct replayed_ring {
    struct media_context *context;
    const struct replay_options *options;
    struct ring_shape shape; /* as recorded */

    char name[2 * RING_NAME_ROOM];
    struct staged_ring staged;
    struct gpuring_producer *producer;
    struct gpuring_frame *frame; /* filled, and not yet published */
    uint64_t frames;
};

/* Raises the ring's shape to cover another. */
void replayed_ring_widen(struct replayed_ring *ring, const struct ring_shape *shape);

/* Makes the ring and joins it, or replaces it if it was made before. */
enum media_result replayed_ring_make(struct replayed_ring *ring, bool quiet);
enum media_result replayed_ring_wait_consumers(struct replayed_ring *ring);

/* Whether the ring is made, and has room for the packet. If not, its shape is raised to fit. */
bool replayed_ring_fits(struct replayed_ring *ring, const struct packet *packet);

/* Makes sure that there is a producer, which an ending takes away. */
enum media_result replayed_ring_produce(struct replayed_ring *ring);

/* Shows a gap to the readers of the next frame that is published. */
void replayed_ring_drop(struct replayed_ring *ring, const struct gap *gap);

/* Reserves a frame and fills it. Unless it may wait, a full ring gives MEDIA_TIMEOUT. */
enum media_result replayed_ring_fill(struct replayed_ring *ring, const struct packet *packet,
                                     bool may_wait);
enum media_result replayed_ring_publish(struct replayed_ring *ring);

/* Ends the stream. Another frame starts a new one. */
enum media_result replayed_ring_end(struct replayed_ring *ring, bool failed);

/* Also ends a stream that is open. */
void replayed_ring_leave(struct replayed_ring *ring, bool failed);

#endif
