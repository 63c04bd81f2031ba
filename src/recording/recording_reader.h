/* Reads whole packets from files: those of recordings, and the pictures of ROS bags. */
#ifndef RECORDING_RECORDING_READER_H
#define RECORDING_RECORDING_READER_H

#include "recording/playlist.h"
#include "recording/topic_frames.h"
#include "recording/video_message.h"

/* The largest frame, with room for its fields and for small frames in the same chunk. */
#define RECORDING_MAX_CHUNK (PACKET_MAX_CONTENT + (UINT64_C(16) << 20))

/* Any result but MEDIA_OK stops the reading, and is passed on. */
struct recording_visitor {
    /* Gets the rings that can be found without reading whole files, some more than once. */
    enum media_result (*on_ring)(void *user, const struct ring_shape *ring);
    enum media_result (*on_packet)(void *user);
    /* At the end of a file that is cut short. */
    enum media_result (*on_cut)(void *user, const char *path);
};

/* Set the first nine fields, and zero the rest. It must not move. */
struct recording_reader {
    struct media_context *context;
    const char *only, *prefix; /* as in struct topics */
    struct moment start, end;
    bool by_time;   /* as in struct playlist */
    uint64_t limit; /* as in struct log_file */
    const struct recording_visitor *visitor;
    void *user;

    /* These last while on_packet runs. */
    struct packet packet;
    uint64_t log_time;
    double fraction;   /* of the files' bytes */
    bool is_bag;       /* so its clock may jump */
    bool follows_seam; /* a file has begun since the visitor cleared this */

    struct topics topics;
    struct playlist playlist;
    struct topic_frames frames;
    struct buffer copies[GPURING_MAX_PARTS]; /* of a frame's messages, except for its last */
    struct video_tracks tracks;
    bool has_video; /* some file has */
    bool is_early;  /* the message lies before the start */
    bool is_surveying, is_stopped;
    uint64_t surveyed_bytes, passes;
};

/* The paths end at NULL. Damage is left for reading to meet, after the frames that come before it.
 * Close it whatever the result. */
enum media_result recording_open(struct recording_reader *reader, char *const *paths);
void recording_close(struct recording_reader *reader);

/* The log time of the packet's frame or ending, which for video may be before the packet's. */
uint64_t recording_frame_time(const struct recording_reader *reader);

/* Reads everything once. Video is given as it is stored, and outside the span shows no frames.
 * After a failure, is_stopped says whether it was the visitor's. */
enum media_result recording_read(struct recording_reader *reader);

#endif
