/* Makes a packet of a held frame, and a frame of a packet. */
#ifndef CARRY_PACKET_FRAME_H
#define CARRY_PACKET_FRAME_H

#include "carry/packet.h"
#include "media/context.h"

/* Pinned memory that a device ring's frames pass through. Zero it first. */
struct staging {
    struct gpuring *ring; /* which the memory keeps alive */
    uint8_t *bytes;
    uint64_t size;
};

struct staged_ring {
    struct gpuring *handle;
    struct gpuring_memory memory;
    struct staging staging;
};

/* Closes the ring that it had, and takes over another, which may be NULL. Zero it first. */
void staged_ring_set(struct staged_ring *ring, struct gpuring *handle);

struct ring_shape staged_ring_shape(const struct staged_ring *ring, const char *name);

/* How many frames to hold at once: from 1 to wanted, leaving most of the slots to others. */
uint32_t staged_ring_holds(const struct staged_ring *ring, uint32_t wanted);

/* These give the library's result. Copies have finished when they return. */
int staging_grow(struct staging *staging, const struct staged_ring *ring, uint64_t size);
int staging_download(struct staging *staging, const struct staged_ring *ring,
                     const struct gpuring_frame *frame, uint64_t size);
int staging_upload(const struct staging *staging, struct gpuring_frame *frame, uint64_t size);
void staging_free(struct staging *staging);

/* Fills in all but the packet's ring, time and content. end is where the last part ends. */
enum media_result packet_describe(struct media_context *context, const struct gpuring_frame *frame,
                                  struct packet *packet, uint64_t *end);

/* Gives a frame that was just reserved all of a packet but its content, and says where in the slot
 * each part belongs. */
enum media_result packet_lay_out(struct media_context *context, const struct packet *packet,
                                 struct gpuring_frame *frame, uint64_t offsets[GPURING_MAX_PARTS]);

/* Fills in all but the packet's ring and time. It points into the frame and the ring's staging. */
enum media_result packet_from_frame(struct media_context *context, struct staged_ring *ring,
                                    const struct gpuring_frame *frame, struct packet *packet);

/* Fills a frame that was just reserved from a decoded packet, and leaves no GPU work behind. */
enum media_result packet_to_frame(struct media_context *context, struct staged_ring *ring,
                                  const struct packet *packet, struct gpuring_frame *frame);

#endif
