/* Packets in memory, which a caller passes through the FFmpeg module's decoder one by one. */
#ifndef MEDIA_CODED_PACKET_H
#define MEDIA_CODED_PACKET_H

#include "media/picture.h"
#include "media/source_spec.h"

/* What it points to outlives the decoder. */
struct packet_format {
    struct media_context *context;
    const struct source_spec *spec; /* says where to decode, and to what */
    const char *name;               /* for messages */
    const char *codec;              /* as FFmpeg calls it */
    bool is_video;                  /* or else each packet stands alone */
    bool reorders;                  /* so the decoder need not learn that by losing a frame */
    bool is_quiet;                  /* an earlier decoder has said what it converts */
    uint64_t max_pixels;
};

/* One whole frame, with any parameter sets before it. An empty one stands for one that was lost. */
struct coded_packet {
    const uint8_t *data;
    size_t size;
    int64_t time_ns;
};

struct decoded {
    struct picture picture; /* its bytes are for the caller to set */
    int64_t time_ns;        /* of its packet */
    uint64_t missed;        /* packets before it that gave no frame */
    bool damaged;
};

#endif
