/* Publishes the packets of recordings to rings, in their order and at their pace. */
#ifndef RECORDING_PLAYER_H
#define RECORDING_PLAYER_H

#include "carry/target_ring.h"
#include "media/clock.h"
#include "media/source_spec.h"

struct player_progress {
    uint64_t size;     /* of the frame */
    int64_t late_ns;   /* behind its time, or -1 with no pace */
    int64_t played_ns; /* on the recording's clock */
    double fraction;   /* of the files' bytes */
};

struct player_options {
    char *const *paths; /* they end at NULL */
    const char *only;   /* a pattern for the recorded names, or NULL */
    struct moment start, end;
    struct target_options rings;
    enum decode_choice decode; /* for a recording's video */
    double speed;              /* 0 is flat out */
    bool loop;

    /* Called for each frame that is published. */
    void (*on_frame)(void *user, const struct player_progress *progress);
    void *user;
};

/* A file that is cut short is a failure, at once for the streams that it cuts, and for the caller
 * once everything has been played. */
enum media_result player_run(struct media_context *context, const struct player_options *options);

#endif
