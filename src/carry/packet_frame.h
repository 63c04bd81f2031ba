/* Makes a packet of a set's event, and a frame of a packet. */
#ifndef CARRY_PACKET_FRAME_H
#define CARRY_PACKET_FRAME_H

#include "carry/tally.h"
#include "media/context.h"

/* Pinned memory that a device ring's frames pass through. Zero it first. */
struct staging {
    struct gpuring *ring; /* which the memory keeps alive */
    uint8_t *bytes;
    uint64_t size;
};

/* Copies to a frame that was laid out in staging, and waits. Gives the library's result. */
int staging_upload(const struct staging *staging, struct gpuring_frame *frame, uint64_t size);
void staging_free(struct staging *staging);

/* With a ring of NULL, only the name is known. */
struct ring_shape ring_shape_of(struct gpuring *ring, const char *name);

/* Whether an event is a frame or an ending. Leaving a ring with a gap untold is a failed ending. */
bool event_makes_packet(const struct gpuring_event *event);

/* Describes such an event, but for its time. The keeper has seen it already. A device ring's
 * content is copied to staging, unless that is NULL. */
enum media_result packet_from_event(struct media_context *context,
                                    const struct gpuring_event *event,
                                    const struct tally_keeper *keeper, struct staging *staging,
                                    struct packet *packet);

/* Gives a frame that was just reserved all of a packet but its content, and says where each part
 * belongs: in staging, or in the slot if that is NULL. */
enum media_result packet_to_frame(struct media_context *context, struct gpuring *ring,
                                  struct staging *staging, const struct packet *packet,
                                  struct gpuring_frame *frame, uint8_t *targets[GPURING_MAX_PARTS]);

#endif
