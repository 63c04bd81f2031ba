/* Takes small JPEG pictures of a ring's frames, with their boxes. */
#ifndef SERVE_THUMBNAIL_H
#define SERVE_THUMBNAIL_H

#include "serve/boxes.h"
#include "serve/depth.h"
#include "serve/viewed_ring.h"

struct thumbnail {
    unsigned char *jpeg; /* NULL if there is no picture */
    unsigned long size;
    struct extent extent;
    int64_t publish_time_ns;
    int64_t capture_delay_ns; /* from capture to publishing, or GPURING_NO_TIME */
    bool damaged;
    struct depth_scale scale;
    struct boxes boxes;
    char origin[RING_NAME_SIZE]; /* the picture's ring, if the boxes are from another */
};

/* A frame that has boxes and no picture. */
struct result {
    struct gpuring_frame_origin origin;
    int64_t publish_time_ns;
    struct boxes boxes;
};

/* These take a picture of an attached ring, whose longer side is at most side. They give false if
 * there is none. Free its JPEG with thumbnail_free(). */

/* The newest frame, unless it would be last again. */
bool thumbnail_of_newest(struct viewed_ring *viewed, uint32_t side, const struct thumbnail *last,
                         struct thumbnail *thumbnail);

/* A result's origin, with the result's boxes and times. */
bool thumbnail_of_origin(struct viewed_ring *viewed, uint32_t side, const struct result *result,
                         struct thumbnail *thumbnail);

void thumbnail_free(struct thumbnail *thumbnail);

#endif
