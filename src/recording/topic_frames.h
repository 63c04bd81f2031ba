/* Turns the messages of a bag's topics into packets of frames. A message that gives no frame is
 * counted as dropped, in the gap of its topic's next packet. */
#ifndef RECORDING_TOPIC_FRAMES_H
#define RECORDING_TOPIC_FRAMES_H

#include "media/ffmpeg_module.h"
#include "recording/log_file.h"

/* Set the first five fields, and zero the rest. */
struct topic_frames {
    struct topics *topics;
    uint64_t max_pixels;   /* of a compressed picture */
    struct packet *packet; /* which is filled for each call of the next */
    enum media_result (*on_packet)(void *user);
    void *user;

    bool is_quiet;
    struct source_spec spec; /* for every decoder */
    const struct ffmpeg_module *ffmpeg;
    uint64_t log_time;
    struct buffer decoded, converted;
};

/* Gives any number of packets, since a video's decoder holds some frames back. */
enum media_result topic_frames_take(struct topic_frames *frames, const struct message *message);

/* Gives the frames that decoders hold, and an ending for each topic that has a gap left to tell. */
enum media_result topic_frames_flush(struct topic_frames *frames, enum packet_ending ending);

/* Forgets the pass, so that each topic counts from 0 again. */
void topic_frames_reset(struct topic_frames *frames);

#endif
