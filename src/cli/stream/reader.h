/* Takes frames from a ring one at a time, and brings them to host memory on request. */
#ifndef CLI_READER_H
#define CLI_READER_H

#include "media/picture.h"
#include "toolkit/stats.h"
#include "toolkit/status.h"

struct reader {
    /* The caller sets these, and zeroes the rest. */
    const char *name;
    uint32_t role;
    const char *group;
    bool durable;
    uint64_t producers;  /* to expect, or 0 */
    bool newest, oldest; /* where to start, if not at the next frame */
    bool follow;
    bool lossless_if_crowded; /* on a ring with no slot to spare for the role */
    bool download;            /* without it, CUDA is never loaded */
    bool needs_sdr;           /* a downloaded HDR picture then becomes upright RGB */
    int64_t timeout_ns;
    struct stats *stats;

    /* The frame that reader_next() took, which is already back in the ring. */
    struct picture picture;     /* no bytes unless downloaded */
    struct gpuring_frame facts; /* only its id, and the fields in the lists of facts */
    uint64_t stamp;             /* the first eight bytes of its metadata */

    bool producer_crashed;             /* one of those expected */
    struct gpuring_member_info totals; /* once it has left; a worker's are its group's */

    struct gpuring *ring;
    struct gpuring_consumer *consumer;
    size_t buffer_size;
    int64_t joined_ns;
};

/* Waits for the ring if need be, and then for a frame. */
enum status reader_next(struct reader *reader);

/* Stops being a reader, and keeps the picture. */
void reader_leave(struct reader *reader);

void reader_close(struct reader *reader);

#endif
