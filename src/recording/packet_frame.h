/* Makes a packet of a held frame, and a frame of a packet. */
#ifndef RECORDING_PACKET_FRAME_H
#define RECORDING_PACKET_FRAME_H

#include "media/context.h"
#include "recording/packet.h"

/* A ring, and the pinned buffer that a device ring's frames pass through. */
struct staged_ring {
    struct gpuring *handle;
    struct gpuring_memory memory;
    void *buffer;
    uint64_t buffer_size;
};

/* Closes the ring that it had, and takes over another, which may be NULL. Zero it first. */
void staged_ring_set(struct staged_ring *ring, struct gpuring *handle);

struct ring_shape staged_ring_shape(const struct staged_ring *ring, const char *name);

/* Fills in all but the packet's ring and time. It points into the frame and the ring's buffer. */
enum media_result packet_from_frame(struct media_context *context, struct staged_ring *ring,
                                    const struct gpuring_frame *frame, struct packet *packet);

/* Fills a frame that was just reserved from a decoded packet, and leaves no GPU work behind. */
enum media_result packet_to_frame(struct media_context *context, struct staged_ring *ring,
                                  const struct packet *packet, struct gpuring_frame *frame);

#endif
