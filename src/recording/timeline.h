/* Puts decoded frames in place of a recording's video packets. A packet may be stored some frames
 * after its own was published, and its picture may need later packets. So while files have video,
 * everything that is read waits here for a moment, and is then given in the order of publishing. */
#ifndef RECORDING_TIMELINE_H
#define RECORDING_TIMELINE_H

#include "carry/video_decoder.h"
#include "recording/recording_reader.h"

/* Set the first four fields, and zero the rest. */
struct timeline {
    struct recording_reader *reader; /* whose packet and its fields are set for each call */
    enum media_result (*on_packet)(void *user);
    void *user;
    struct video_decoding decoding;

    struct packet_list waiting; /* by time; a video packet here only marks its frame's place */
    uint64_t log_time;          /* of the last packet that was read */
    uint64_t longest_step;      /* in time, between packets of a stream with B-frames */
    bool follows_seam;
    struct name_map decoders; /* by ring */
    struct listed_decoder *first;
};

/* Takes the reader's packet, and gives any number of frames and endings. */
enum media_result timeline_take(struct timeline *timeline);

/* Gives all that waits. Video then starts afresh. */
enum media_result timeline_flush(struct timeline *timeline);

void timeline_close(struct timeline *timeline);

#endif
