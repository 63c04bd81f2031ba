/* Takes small JPEG pictures of one ring. It joins the ring as an observer's latest reader for each
 * picture and leaves again, so that between pictures it takes no slot. */
#ifndef SERVE_THUMBNAIL_H
#define SERVE_THUMBNAIL_H

#include "serve/scaler.h"
#include "toolkit/ring_state.h"

struct thumbnail {
    unsigned char *jpeg; /* NULL if there is no picture */
    unsigned long size;
    struct extent extent;
    int64_t publish_time_ns;
    int64_t capture_delay_ns; /* from capture to publishing, or GPURING_NO_TIME */
    bool damaged;
};

/* Zero it, and set the state's name. */
struct thumbnail_source {
    struct ring_state state;
    struct gpuring *ring;             /* NULL while detached */
    struct scaler *scaler;            /* NULL until the handle can read the frames */
    char problem[GPURING_ERROR_SIZE]; /* why there is no picture, or empty */
};

/* Takes a picture whose longer side is at most side, unless it would be last again. Gives
 * false if there is none. Free its JPEG with thumbnail_free(). */
bool thumbnail_take(struct thumbnail_source *source, uint32_t side, const struct thumbnail *last,
                    struct thumbnail *thumbnail);

void thumbnail_free(struct thumbnail *thumbnail);

/* Detaches from a ring whose stream has ended, which the handle would otherwise keep alive. */
void thumbnail_source_check(struct thumbnail_source *source);

void thumbnail_source_detach(struct thumbnail_source *source);

#endif
