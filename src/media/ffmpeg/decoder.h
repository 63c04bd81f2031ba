/* Reads the video of a file, a network address or a camera. Each opener calls decoder_new(), sets
 * up what is its own, opens a container and calls decoder_find_video(). */
#ifndef MEDIA_FFMPEG_DECODER_H
#define MEDIA_FFMPEG_DECODER_H

#include "media/ffmpeg/camera_clock.h"
#include "media/ffmpeg/compat.h"
#include "media/ffmpeg/damage.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/nvdec.h"
#include "media/ffmpeg/whole_file.h"
#include "media/ffmpeg_module.h"

#define MAX_PACKETS_AHEAD 8

struct read_packet {
    AVPacket *packet;
    struct packet_facts facts;
};

/* The video's packets on their way from the container. */
struct packets {
    struct read_packet ahead[MAX_PACKETS_AHEAD];
    unsigned count;
    int error; /* why reading ended */

    int64_t last_position; /* of the last packet that had one */
};

struct decoder {
    struct media_context *context;
    const struct source_spec *spec;
    char name[1024];
    struct log_capture log;

    /* Set by the opener: judges the input once its last frame is out. */
    enum media_result (*finish)(struct decoder *decoder);

    /* Only for a file or a pipe. */
    struct input *input;
    AVIOContext *io;
    struct file_watch watch;

    /* Only for a camera or a network address, since an input times its own reads. */
    int64_t silence_ns;
    int64_t patience_ns; /* for the present wait: longer until the first packet */
    int64_t waiting_since_ns;
    bool timed_out, closing;
    const AVIOContext *probed_io; /* during a probe, which goes on as long as bytes come */
    int64_t probed_bytes;
    bool verify_tls;
    int (*default_io_open)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);

    bool live, timed_by_driver;
    AVRational live_rate; /* 0/0 until it is settled */
    int64_t first_arrival_ns;
    struct camera_clock camera_clock;

    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *codec;
    AVPacket *packet;
    AVFrame *decoded;
    AVFrame *converted; /* the frame in another format, or the description of one on the GPU */
    struct SwsContext *scaler;
    struct nvdec nvdec;
    int64_t last_packet_ns;
    enum media_result codec_failure; /* see decoder_send_packet() */
    bool keeps_codec;                /* for another pass over the file */
    unsigned failed_keys; /* key frames that the codec has refused since it last gave a frame */
    int64_t failing_since_ns;

    int read_error; /* reported once the frames before it are out */
    struct packets packets;
    struct damage damage;
    uint32_t attachments;   /* images still to come that belong to the last photo */
    unsigned rescaled_from; /* see still_rescaled_from() */
};

/* == open_file.c, open_network.c and open_v4l2.c == */

enum media_result decoder_open_file(const struct decoder_options *options, struct decoder **result);
enum media_result decoder_open_network(const struct decoder_options *options,
                                       struct decoder **result);
enum media_result decoder_open_v4l2(const struct decoder_options *options, struct decoder **result);

/* As in struct ffmpeg_module. */
bool decoder_can_rewind(const struct decoder *decoder);
enum media_result decoder_rewind(struct decoder *decoder);

/* == decoder.c == */

/* Whatever the result, close a decoder that is not NULL. */
enum media_result decoder_new(const struct decoder_options *options, struct decoder **result);
void decoder_close(struct decoder *decoder);
void decoder_close_container(struct decoder *decoder);

/* Applies the spec's limit on silence to all that follows. */
void decoder_limit_silence(struct decoder *decoder);

/* Each attempt to open takes a new container. These give FFmpeg's result, and the second frees the
 * settings. */
int decoder_new_container(struct decoder *decoder);
int decoder_open_container(struct decoder *decoder, const char *url, input_format *format,
                           AVDictionary *settings);

/* Chooses the stream and opens its codec. Without a probe, little is known of the video but its
 * codec, until the first frame. */
enum media_result decoder_find_video(struct decoder *decoder, bool probe);
enum media_result decoder_fail_to_find_video(struct decoder *decoder, int code);
int decoder_choose_stream(struct decoder *decoder);

/* Whether the container's format has this name. */
bool decoder_reads(const struct decoder *decoder, const char *format);

/* One of the stream's times in nanoseconds, or GPURING_NO_TIME if it is unknown or absurd. */
int64_t decoder_time_ns(const struct decoder *decoder, int64_t time);

/* Adds the rate that the user gave, if any. */
void decoder_add_rate(const struct decoder *decoder, AVDictionary **settings);

/* Whether it was interrupted, or a live source has been silent for too long. */
bool decoder_should_give_up(struct decoder *decoder);
int decoder_interrupt_callback(void *decoder);

/* Gives the cause behind one of FFmpeg's errors: the input's own, an interrupt, a timeout, or
 * else "cannot ACTION NAME: ERROR" and the remedy. */
enum media_result decoder_fail(struct decoder *decoder, const char *action, int code,
                               const char *remedy);

/* The finish of a camera or a network source, where damage is ordinary. An end that the other side
 * did not mean is a failure. */
enum media_result decoder_finish_remote(struct decoder *decoder, bool meant);

/* == packets.c == */

/* Gives the packet that lies index places ahead, waiting for it if need be, or NULL at the end. */
struct read_packet *packets_peek(struct decoder *decoder, unsigned index);

/* Moves the next packet into decoder->packet. Gives false at the end. */
bool packets_take(struct decoder *decoder, struct packet_facts *facts);

void packets_close(struct packets *packets);

/* == live.c == */

/* Gives 0/1 if it is unknown. The first call may wait for a few packets. */
AVRational decoder_live_rate(struct decoder *decoder);

/* Sets the capture time of a frame that has its time, and replaces a time that is made up. */
void decoder_stamp_live(struct decoder *decoder, const struct packet_facts *facts,
                        struct decoded_frame *decoded);

/* == still.c == */

/* Whether a packet is a gain map, a depth map, a preview or a video that follows a JPEG photo. */
bool still_is_attachment(struct decoder *decoder, const AVPacket *packet);

/* The largest sample of a Netpbm image that FFmpeg stretches to 8 or 16 bits, or 0. */
unsigned still_rescaled_from(const struct decoder *decoder, const AVPacket *packet);

/* Whether a frame has floating-point samples that no pixel format of a ring can hold. */
bool still_would_clip(const AVFrame *frame);

/* == codec.c == */

/* Chooses and opens the codec for the stream, unless the one that was kept will do. */
enum media_result decoder_open_codec(struct decoder *decoder);
void decoder_close_codec(struct decoder *decoder);

/* As avcodec_send_packet(), but it may replace the codec. If it sets codec_failure, the packet was
 * not at fault, and the decoder can only be closed. */
int decoder_send_packet(struct decoder *decoder, const AVPacket *packet);

/* Makes the codec give out the frames that it holds, and settles keeps_codec. */
void decoder_drain(struct decoder *decoder);

/* == deliver.c == */

/* Converts the decoded frame if need be, and describes its pixels and where they lie. */
enum media_result decoder_describe(struct decoder *decoder, struct picture *picture,
                                   struct decoded_frame *decoded);
enum media_result decoder_read(struct decoder *decoder, const struct picture *picture);
enum media_result decoder_copy_to_slot(struct decoder *decoder, struct gpuring_frame *frame,
                                       gpuring_stream *stream);

/* == decode.c == */

bool decoder_is_live(const struct decoder *decoder);
enum media_result decoder_next(struct decoder *decoder, struct picture *picture,
                               struct decoded_frame *decoded);

#endif
