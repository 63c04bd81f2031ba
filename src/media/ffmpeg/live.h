/* The clocks and the frame rate of a live source, which is not probed: a probe would hold its first
 * frame back for seconds. codec_rate is the rate that the decoder has found in the stream. */
#ifndef MEDIA_FFMPEG_LIVE_H
#define MEDIA_FFMPEG_LIVE_H

#include "media/ffmpeg/demuxer.h"
#include "media/frame_clock.h"

/* Zero it first. */
struct live_clock {
    AVRational rate; /* 0/0 until it is settled */
    struct frame_clock frames;
    int64_t start_ns; /* the first frame's time */
    int64_t late_ns;  /* how long the last frame lay in a backlog */
};

/* Gives 0/1 if it is unknown. The first call may wait for a few packets. */
AVRational live_rate(struct live_clock *clock, struct demuxer *demuxer, AVRational codec_rate);

/* Sets the capture time of a frame that has its time, and replaces a time that is wrong. */
struct frame_moments live_set_times(struct live_clock *clock, const struct demuxer *demuxer,
                                    AVRational codec_rate, const struct packet_facts *packet,
                                    struct picture_facts *facts);

#endif
