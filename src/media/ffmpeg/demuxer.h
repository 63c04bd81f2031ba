/* Reads the packets of a video from a file, a network address or a camera. */
#ifndef MEDIA_FFMPEG_DEMUXER_H
#define MEDIA_FFMPEG_DEMUXER_H

#include "media/ffmpeg/camera_clock.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/packet.h"
#include "media/source.h"

#define MAX_PACKETS_AHEAD 8

struct demuxer;

struct demuxer_kind {
    size_t size; /* of its own struct, which starts with a struct demuxer */
    /* Opens a container, and calls demuxer_find_video(). */
    enum media_result (*open)(struct demuxer *demuxer);
    /* After the last packet: MEDIA_OK if the input ended as it should, and otherwise the cause. */
    enum media_result (*finish)(struct demuxer *demuxer);

    /* These may be NULL. The first stands in for av_read_frame(), and the second follows the
     * container's closing. */
    int (*read)(struct demuxer *demuxer, AVPacket *packet);
    void (*close)(struct demuxer *demuxer);
};

extern const struct demuxer_kind file_demuxer, series_demuxer, network_demuxer, v4l2_demuxer;

/* The deadline of a camera or a network address. A file or a pipe times its own reads. */
struct silence {
    int64_t limit_ns;
    int64_t allowed_ns; /* for the present wait: longer at the start */
    int64_t since_ns;
    int64_t looked_ns;      /* at the deadline, last time */
    int64_t quick_since_ns; /* no wait has been over the limit since then */
    bool timed_out, closing;
    const AVIOContext *probed_io; /* during a probe, which goes on as long as bytes come */
    int64_t probed_bytes;
};

struct demuxer {
    const struct demuxer_kind *kind;
    struct source *source; /* the kind says there whether it is live */
    struct log_capture *log;
    AVIOContext *io; /* only if the kind makes its own */
    AVFormatContext *container;
    AVStream *stream;
    uint8_t orientation; /* if it is not in the stream */
    struct silence silence;
    struct camera_clock camera_clock;

    struct packet ahead[MAX_PACKETS_AHEAD];
    unsigned count;
    int error;             /* why reading ended */
    int64_t last_position; /* of the last packet that had one */
    uint32_t attachments;  /* images still to come that belong to the last photo */
};

/* The caller captures FFmpeg's log in log around every call. Close the demuxer whatever the result.
 * It may be NULL. */
enum media_result demuxer_open(const struct demuxer_kind *kind, struct source *source,
                               struct log_capture *log, struct demuxer **result);
void demuxer_close(struct demuxer *demuxer);

/* What it points to lasts until the demuxer is closed. */
struct packet_stream demuxer_stream(const struct demuxer *demuxer);

/* Gives the next packet, to be released before the next call, or NULL at the end. */
struct packet *demuxer_next(struct demuxer *demuxer);
void demuxer_release(struct demuxer *demuxer);

/* Gives the packet that lies index places ahead, waiting for it if need be, or NULL at the end. */
struct packet *demuxer_peek(struct demuxer *demuxer, unsigned index);

/* One of the stream's times in nanoseconds, or GPURING_NO_TIME if it is unknown or absurd. */
int64_t demuxer_time_ns(const struct demuxer *demuxer, int64_t time);

/* == For the kinds == */

/* Applies the spec's limit on silence to all that follows. */
void demuxer_limit_silence(struct demuxer *demuxer);

/* An interrupt callback: whether it was interrupted, or the source has been silent too long. */
int demuxer_should_give_up(void *demuxer);

/* Each attempt to open takes a new container. These give FFmpeg's result. The second frees the
 * settings, to which it adds the user's rate for all but a network address. */
int demuxer_new_container(struct demuxer *demuxer);
int demuxer_open_container(struct demuxer *demuxer, const char *url, input_format *format,
                           AVDictionary *settings);

/* Makes the new container read through these functions, of which seek may be NULL. */
int demuxer_use_own_io(struct demuxer *demuxer, void *user, int (*read)(void *, uint8_t *, int),
                       int64_t (*seek)(void *, int64_t, int));

/* Chooses the stream. Without a probe, little is known of it but its codec. */
enum media_result demuxer_find_video(struct demuxer *demuxer, bool probe);
enum media_result demuxer_fail_to_find_video(struct demuxer *demuxer, int code);

/* Whether the container's format has this name. */
bool demuxer_reads(const struct demuxer *demuxer, const char *format);

/* Gives the cause behind one of FFmpeg's errors: the input's own, an interrupt, a timeout, or
 * else "cannot ACTION NAME: ERROR" and the remedy. */
enum media_result demuxer_fail(struct demuxer *demuxer, const char *action, int code,
                               const char *remedy);

/* The finish of a camera or a network source. An end that the other side did not mean fails. */
enum media_result demuxer_finish_remote(struct demuxer *demuxer, bool meant);

#endif
