/* Reads whole packets from one MCAP file: those of a recording, and the images of a ROS 2 bag. */
#ifndef RECORDING_RECORDING_READER_H
#define RECORDING_RECORDING_READER_H

#include "carry/packet.h"
#include "recording/mcap_reader.h"

/* The largest frame, with room for its fields and for small frames in the same chunk. */
#define RECORDING_MAX_CHUNK (PACKET_MAX_CONTENT + (UINT64_C(16) << 20))

/* Zero it, and open mcap. */
struct recording_reader {
    struct mcap_reader mcap;

    /* The last packet, which lasts until the next call. */
    struct packet packet;
    uint64_t log_time;

    uint8_t schemas[UINT16_MAX + 1]; /* what each id stands for */
    struct buffer channels;          /* only those that hold packets or images */
    uint16_t channel_places[UINT16_MAX + 1];
    struct buffer copies[GPURING_MAX_PARTS]; /* of a frame's messages, except for its last */
    bool has_outline, is_quiet;
};

void recording_reader_close(struct recording_reader *reader);

/* Gives MEDIA_END after the last whole packet. */
enum media_result recording_read(struct recording_reader *reader);

/* In place of reading: names the rings that can be found without reading the whole file, some of
 * them more than once. Damage is left for reading to meet, after the frames that come before it. */
typedef enum media_result ring_visitor(void *user, const struct ring_shape *ring);
enum media_result recording_survey(struct recording_reader *reader, ring_visitor *visit,
                                   void *user);

#endif
