/* Writes the frames and endings of many rings to files, in the order of their publishing. */
#ifndef RECORDING_RECORDER_H
#define RECORDING_RECORDER_H

#include "recording/file_series.h"

struct recorder_options {
    char *const *names; /* of rings, or patterns as in a shell; they end at NULL */
    struct series_options files;
    bool lossy;
    bool encoded; /* store the video of rings that keep it, in place of their frames */
    bool follow;  /* do not end when the streams have */

    /* Called for each packet that is written, with its age. */
    void (*on_packet)(void *user, const struct packet *packet, int64_t age_ns);
    void *user;
};

struct recorder_outcome {
    uint64_t frames; /* that reached a file */
    bool saw_crash;
    bool missed_ring; /* one could not be joined */
};

/* After an interrupt, it still writes the frames that were published before it. */
enum media_result recorder_run(struct media_context *context,
                               const struct recorder_options *options,
                               struct recorder_outcome *outcome);

#endif
