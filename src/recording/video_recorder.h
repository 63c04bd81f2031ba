/* The part of a recorder that writes the video of its set's rings, in place of their frames. */
#ifndef RECORDING_VIDEO_RECORDER_H
#define RECORDING_VIDEO_RECORDER_H

#include "carry/tally.h"
#include "recording/file_series.h"

/* Set the first six fields, and zero the rest. */
struct video_recorder {
    struct media_context *context;
    struct gpuring_set *set;
    struct file_series *series;
    struct packet *packet; /* which is filled for each call of the next */
    enum media_result (*write)(void *user, struct gpuring *ring);
    void *user;

    struct recorded_video *videos; /* by index */
    uint32_t count;
};

/* One that is all zero may be closed too, and has nothing to catch up on. */
enum media_result video_recorder_open(struct video_recorder *recorder);
void video_recorder_close(struct video_recorder *recorder);

/* Writes the video that comes up to an event. Leaves whether that stands for the event's frame. */
enum media_result video_recorder_follow(struct video_recorder *recorder,
                                        const struct gpuring_event *event,
                                        const struct tally_keeper *keeper, bool *has_frame);

/* As video_tap_pass(), for a frame or an ending that is written as it is. */
void video_recorder_pass(struct video_recorder *recorder, uint32_t index, struct packet *packet);

/* Lets go of a ring that the set has left. */
void video_recorder_leave(struct video_recorder *recorder, uint32_t index);

/* Writes the video of the frames that have had events, and of all up to a time, in their order. */
enum media_result video_recorder_catch_up(struct video_recorder *recorder, int64_t until_ns);

/* At the end, frames from before an interrupt may still need later packets. */
enum media_result video_recorder_finish(struct video_recorder *recorder);

#endif
