/* The frames that one end of a connection holds while they are in flight, oldest first, and the way
 * by which the transport reaches their slots. */
#ifndef BRIDGE_WINDOW_H
#define BRIDGE_WINDOW_H

#include "bridge/connection.h"
#include "carry/packet_frame.h"

enum route {
    ROUTE_HOST,    /* the transport uses the slot */
    ROUTE_DEVICE,  /* likewise, since it knows CUDA */
    ROUTE_STAGING, /* it uses pinned memory, with a copy to or from the slot */
};

struct flight {
    struct gpuring_frame *frame; /* or NULL for an ending, or for video */
    struct staging staging;
    struct buffer video; /* the packets, if it is of those */
    uint64_t frames;     /* that the exporter counts for it */
    uint64_t contents;   /* it has crossed when the connection has finished this many */

    /* The importer keeps these for publishing. */
    uint64_t size;
    struct gap gap;
    struct tally tally;
};

/* Zero it first. */
struct window {
    struct flight flights[MAX_IN_FLIGHT];
    uint64_t added, removed;
    enum route route;
    struct gpu *gpu; /* whose context is current on this thread, for UCX */
};

/* Sets the route for a ring. Call it for each frame, since a ring may have been replaced. */
enum media_result window_route(struct window *window, const struct connection *connection,
                               struct gpuring *ring);

/* The staging that a flight's content passes through on this route, or NULL. */
struct staging *window_staging(const struct window *window, struct flight *flight);

uint32_t window_count(const struct window *window);

/* There must be room. */
struct flight *window_add(struct window *window, struct gpuring_frame *frame);

/* The oldest flight if it has crossed, or else NULL. */
struct flight *window_crossed(struct window *window, const struct connection *connection);

/* Frees what idle flights keep for any other ring, which it would keep alive. */
void window_leave_other_rings(struct window *window, const struct gpuring *ring);

/* Close the connection before these two. give_back is gpuring_release() or gpuring_cancel(), and
 * until counts flights as added does. */
typedef int frame_giver(struct gpuring_frame *frame, gpuring_stream stream);
void window_give_back(struct window *window, uint64_t until, frame_giver *give_back);
void window_close(struct window *window, frame_giver *give_back);

#endif
