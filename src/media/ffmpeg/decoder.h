/* Reads the video of a file, a network address or a camera. Each opener calls decoder_new(), sets
 * up what is its own, and calls decoder_start(). */
#ifndef MEDIA_FFMPEG_DECODER_H
#define MEDIA_FFMPEG_DECODER_H

#include "media/ffmpeg/compat.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/nvdec.h"
#include "media/ffmpeg_module.h"

struct decoder {
    struct media_context *context;
    const struct source_spec *spec;
    char name[1024];
    struct log_capture log;

    /* Set by the opener: judges the input once its last frame is out. */
    enum media_result (*finish)(struct decoder *decoder);

    /* NULL for a live source. */
    struct input *input;
    AVIOContext *io;

    /* Only for a live source, since an input times its own reads. */
    int64_t waiting_since_ns;
    bool timed_out;

    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *codec;
    AVPacket *packet;
    AVFrame *decoded;
    AVFrame *converted; /* the frame in another format, or the description of one on the GPU */
    struct SwsContext *scaler;
    struct nvdec nvdec;
    enum media_result codec_failure; /* see decoder_send_packet() */

    int read_error; /* reported once the frames before it are out */
    uint64_t damaged;
};

/* == open_file.c, open_network.c and open_v4l2.c == */

enum media_result decoder_open_file(const struct decoder_options *options, struct decoder **result);
enum media_result decoder_open_network(const struct decoder_options *options,
                                       struct decoder **result);
enum media_result decoder_open_v4l2(const struct decoder_options *options, struct decoder **result);

/* == decoder.c == */

/* Whatever the result, close a decoder that is not NULL. */
enum media_result decoder_new(const struct decoder_options *options, struct decoder **result);
void decoder_close(struct decoder *decoder);

/* Opens the container, finds its video and opens the codec. It frees the settings. */
enum media_result decoder_start(struct decoder *decoder, const char *url, input_format *format,
                                AVDictionary *settings);

/* Adds the rate that the user gave, if any. */
void decoder_add_rate(const struct decoder *decoder, AVDictionary **settings);

/* Whether it was interrupted, or a live source has been silent for too long. */
bool decoder_should_give_up(struct decoder *decoder);

/* Gives the cause behind one of FFmpeg's errors: the input's own, an interrupt, a timeout, or
 * else "cannot ACTION NAME: ERROR" and the remedy. */
enum media_result decoder_fail(struct decoder *decoder, const char *action, int code,
                               const char *remedy);

/* The finish of a live source, where damage is ordinary. */
enum media_result decoder_finish_live(struct decoder *decoder);

/* == codec.c == */

/* Chooses and opens the codec for the stream. */
enum media_result decoder_open_codec(struct decoder *decoder);
void decoder_close_codec(struct decoder *decoder);

/* As avcodec_send_packet(), but it may replace the codec. If it sets codec_failure, the packet was
 * not at fault, and the decoder can only be closed. */
int decoder_send_packet(struct decoder *decoder, const AVPacket *packet);

/* == deliver.c == */

/* Converts the decoded frame if need be, and describes its pixels and where they lie. */
enum media_result decoder_describe(struct decoder *decoder, struct picture *picture,
                                   struct decoded_frame *decoded);
enum media_result decoder_read(struct decoder *decoder, const struct picture *picture);
enum media_result decoder_copy_to_slot(struct decoder *decoder, struct gpuring_frame *frame,
                                       gpuring_stream *stream);

/* == decode.c == */

enum media_result decoder_next(struct decoder *decoder, struct picture *picture,
                               struct decoded_frame *decoded);

#endif
