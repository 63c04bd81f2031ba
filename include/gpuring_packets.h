/* gpuring: the compressed video behind a ring. The conventions are those of gpuring.h. */
#ifndef GPURING_PACKETS_H
#define GPURING_PACKETS_H

#include "gpuring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Packets ==
 *
 * A producer that decodes a camera may keep the camera's last packets beside its ring, in host
 * memory. Whoever may open the ring may read them, with no GPU. Readers copy what they read, and
 * nothing waits for them. The packets go when their writer does, except for readers that have
 * begun.
 *
 * One thread at a time may use a writer or a reader. pthread_cancel() takes no effect in their
 * calls.
 */

enum gpuring_codec { GPURING_CODEC_H264 = 1, GPURING_CODEC_HEVC, GPURING_CODEC_MJPEG };

enum gpuring_packet_flag {
    /* Decoding can start here. Such a packet has every parameter set that it needs. */
    GPURING_PACKET_KEY = 1 << 0,
    /* The decoder started afresh, as after a new connection or in a file's next pass. */
    GPURING_PACKET_FIRST = 1 << 1,
    GPURING_PACKET_AFTER_LOSS = 1 << 2, /* whole packets before it may be missing */
    GPURING_PACKET_BROKEN = 1 << 3,     /* part of it is missing, or may be */
    GPURING_PACKET_DECODED = 1 << 4,    /* it gave a picture, which need not have been published */
    GPURING_PACKET_DAMAGED = 1 << 5,    /* its picture may be wrong, or was left out as wrong */
};

/* One picture as the camera coded it. H.264 and HEVC are in the form of Annex B. Packets come in
 * the order of decoding, which with B-frames is not that of their times. */
struct gpuring_packet {
    uint32_t struct_size;
    uint32_t codec; /* enum gpuring_codec */
    const void *data;
    uint64_t size;
    uint32_t flags; /* enum gpuring_packet_flag */

    /* These are as in its frame. A packet that gave no picture has only the source time. */
    uint32_t capture_clock;
    int64_t capture_time_ns;
    int64_t source_time_ns; /* never GPURING_NO_TIME */
    uint64_t source_number;
    uint64_t dropped;
    struct gpuring_frame_id id, source_id; /* zero unless the frame was published */

    /* Just after its frame was published or left out: on CLOCK_MONOTONIC, and from the epoch. */
    int64_t publish_time_ns, wall_time_ns;

    /* Reading sets this: how many packets since the one before were overwritten or passed over. */
    uint64_t skipped;

    struct gpuring_image image; /* as decoded. That of a key packet stands for those that follow */
};

#define GPURING_DEFAULT_HISTORY_SECONDS 30
#define GPURING_DEFAULT_HISTORY_SIZE 0x10000000
#define GPURING_MIN_HISTORY_SIZE 0x100000
#define GPURING_MAX_HISTORY_SIZE 0x1000000000ULL

struct gpuring_packet_writer;
struct gpuring_packet_reader;

struct gpuring_packet_writer_options {
    uint32_t struct_size;
    uint32_t reserved;
    int64_t keep_ns;   /* from the last key packet that is so old; default 30 s */
    uint64_t max_size; /* bytes, from 1 MiB to 64 GiB, taken only as needed; default 256 MiB */
};

/* Starts to keep packets for a ring, whose handle may be closed afterwards. options may be NULL. It
 * gives -EBUSY if the ring's name has a writer, and otherwise fails as gpuring_create() does. */
int gpuring_packet_writer_new(struct gpuring *ring,
                              const struct gpuring_packet_writer_options *options,
                              struct gpuring_packet_writer **writer);

/* Ends the packets. writer may be NULL. */
void gpuring_packet_writer_free(struct gpuring_packet_writer *writer);

/* Copies a packet in, and drops the oldest ones. It never waits. It gives -ENOSPC for a packet that
 * there is no room for, which readers count as skipped. */
int gpuring_write_packet(struct gpuring_packet_writer *writer, const struct gpuring_packet *packet);

/* Makes a reader of a ring's packets, whether or not it has any yet. The handle may be closed
 * afterwards. It starts at the oldest key packet, or with GPURING_START_NEWEST, which is the only
 * flag, at the newest. */
int gpuring_packet_reader_new(struct gpuring *ring, uint32_t flags,
                              struct gpuring_packet_reader **reader);

/* reader may be NULL. */
void gpuring_packet_reader_free(struct gpuring_packet_reader *reader);

/* Gives the next packet, whose data lasts until the next call. A reader that has fallen too far
 * behind resumes at a key packet. When a new writer comes to the same ring, the reader moves on to
 * its packets, the first of which has GPURING_PACKET_FIRST.
 *
 * When the time is up, it gives -ETIMEDOUT, or -ENOENT if nobody keeps packets for this ring now.
 * With a timeout of 0 it seldom makes a system call, unless it has no writer to read from. */
int gpuring_read_packet(struct gpuring_packet_reader *reader, int64_t timeout_ns,
                        struct gpuring_packet *packet);

/* FFmpeg's name for a codec, or NULL for a value that is none. */
const char *gpuring_codec_name(uint32_t codec);

#ifdef __cplusplus
}
#endif

#endif
