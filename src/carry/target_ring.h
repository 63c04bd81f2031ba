/* One ring that a player or an importer makes again, with its producer and the frame that it is
 * about to publish. */
#ifndef CARRY_TARGET_RING_H
#define CARRY_TARGET_RING_H

#include "carry/new_ids.h"
#include "carry/packet_frame.h"
#include "media/ring_attach.h"

/* What all the rings of one player share. */
struct target_options {
    struct ring_options ring;
    const char *prefix;            /* of every name; may be NULL */
    const char *renaming;          /* tells the user how to choose another name */
    uint32_t max_holds;            /* the most that are of use */
    bool is_live;                  /* the source does not wait, so no reader may hold it up */
    bool is_paced;                 /* frames are filled before they are due */
    uint64_t consumers;            /* to wait for in each new ring */
    const volatile int *interrupt; /* as in struct gpuring_options */
};

/* Set the first three fields, and zero the rest. */
struct target_ring {
    struct media_context *context;
    const struct target_options *options;
    struct ring_shape shape; /* as recorded */

    char name[2 * RING_NAME_ROOM];
    struct gpuring_memory made; /* all zero before it is first made */
    struct gpuring *handle;     /* NULL before it is made, and once it is left */
    struct staging staging;
    struct gpuring_producer *producer;
    struct gpuring_frame *frame;         /* filled, and not yet published */
    struct gpuring_frame_id recorded_id; /* of that frame */
    struct new_ids new_ids;
    uint64_t frames;
    struct tally tally; /* up to which the source's frames are published or counted */
    bool is_open;       /* frames were filled or counted since the last ending */
};

/* Raises the ring's shape to cover another. */
void target_ring_widen(struct target_ring *ring, const struct ring_shape *shape);

/* Refuses a ring of this name that has a producer. */
enum media_result target_ring_look(struct target_ring *ring, bool *exists);

/* Makes the ring and joins it. One that was made before is replaced if it cannot serve. */
enum media_result target_ring_make(struct target_ring *ring, bool quiet);
enum media_result target_ring_wait_consumers(struct target_ring *ring);

/* Whether the ring that was made can take the packet, by growing if need be. A ring that somebody
 * else made may be fixed, and no ring's metadata grows. Either way, its shape is raised to fit. */
bool target_ring_fits(struct target_ring *ring, const struct packet *packet);

/* Makes sure that there is a producer, which an ending takes away. */
enum media_result target_ring_produce(struct target_ring *ring);

/* Shows a gap to the readers of the next frame or ending. */
enum media_result target_ring_drop(struct target_ring *ring, const struct gap *gap);

/* Reserves a frame and fills it. Unless it may wait, a full ring gives MEDIA_TIMEOUT. */
enum media_result target_ring_fill(struct target_ring *ring, const struct packet *packet,
                                   bool may_wait);
enum media_result target_ring_publish(struct target_ring *ring);

/* Makes the origin of a filled frame name the frames that were replayed, if they are in any open
 * ring, or in the one that was recorded under the origin's name. That may be NULL. */
void target_ring_renew_origin(struct target_ring *filled, const struct target_ring *named,
                              struct target_ring *const *open, size_t count);

/* Ends the stream. Another frame starts a new one. */
enum media_result target_ring_end(struct target_ring *ring, bool failed);

/* Also ends a stream that is open. */
void target_ring_leave(struct target_ring *ring, bool failed);

#endif
