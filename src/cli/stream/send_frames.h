/* Runs one feed, with its messages on the console, until it ends or Ctrl-C. */
#ifndef CLI_SEND_FRAMES_H
#define CLI_SEND_FRAMES_H

#include "media/source.h"
#include "toolkit/ring_options.h"
#include "toolkit/stats.h"

struct send_plan {
    const char *name;
    struct ring_options ring;
    struct ratio rate;  /* zero for as fast as possible */
    uint64_t count;     /* zero for all */
    uint64_t consumers; /* to wait for in each new ring */
    bool drop, realtime, reconnect;
    int64_t timeout_ns;
    /* If set, gives eight bytes of metadata for each frame. */
    uint64_t (*stamp)(const struct picture *picture);
};

/* Frames before a failure are delivered, and readers then see the stream end as failed. */
enum status send_frames(const struct send_plan *plan, const struct source_spec *spec,
                        struct stats *stats);

#endif
