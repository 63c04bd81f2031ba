/* A container of one video stream, whose bytes go to an output. */
#ifndef MEDIA_FFMPEG_MUXER_H
#define MEDIA_FFMPEG_MUXER_H

#include "media/ffmpeg/compat.h"
#include "media/output.h"

struct muxer {
    struct output *output;
    AVFormatContext *container;
    AVStream *stream;
    AVPacket *packet;                /* for the caller to fill */
    enum media_result output_result; /* the cause behind any error of FFmpeg's in writing */
};

/* For an output with a video_muxer_for() its name. Close the muxer whatever the result. Until then
 * it must not move. */
enum media_result muxer_open(struct muxer *muxer, struct output *output);

/* From here on each quarter of a second is written whole, and needs nothing that comes after it, so
 * the file plays after a kill. Without keeps_times, B-frames may make all its times a little later.
 * Gives FFmpeg's result. */
int muxer_write_header(struct muxer *muxer, bool keeps_times);

/* The caller has written the trailer, if there is to be one. */
void muxer_close(struct muxer *muxer);

#endif
