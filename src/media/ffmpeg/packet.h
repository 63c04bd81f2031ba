/* What goes from a demuxer to a decoder. Neither knows any more of the other. */
#ifndef MEDIA_FFMPEG_PACKET_H
#define MEDIA_FFMPEG_PACKET_H

#include "media/ffmpeg/compat.h"

/* What a decoder is told before the first packet. */
struct packet_stream {
    const AVCodecParameters *codec;
    AVRational time_base;
    enum { PACKETS_FROM_FILE, PACKETS_FROM_PIPE, PACKETS_FROM_ELSEWHERE } origin;
    int64_t silence_ns;  /* how long a live source may give no frame; 0 for others */
    bool drops_silently; /* only the frames' times show a loss */
};

struct packet_facts {
    bool key;
    bool broken;         /* part of it is missing, or may be */
    bool after_loss;     /* whole packets before it may be missing */
    uint8_t orientation; /* that a still's own bytes give, or 0; the decoder sets it */
    uint64_t serial;     /* in the source's history, or 0 */

    /* Only for a live source. */
    int64_t arrival_ns;      /* by now_ns() */
    bool awaited;            /* so it arrived then, and not earlier */
    int64_t camera_clock_ns; /* the camera's wall clock at the stream's time 0, or 0 */
};

struct packet {
    AVPacket *data;
    struct packet_facts facts;
};

#endif
