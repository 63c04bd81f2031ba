/* Reads the video of a file, a URL or a camera. */
#include "media/ffmpeg.h"

#include "common/console.h"
#include "common/signals.h"

#include <stdlib.h>
#include <string.h>

#define IO_BUFFER_SIZE 65536

struct decoder {
    char name[1024];
    struct input *input; /* NULL for a live source */
    int64_t timeout_ns, waiting_since;
    bool timed_out;

    AVIOContext *io;
    AVFormatContext *container;
    AVStream *stream;
    AVCodecContext *codec;
    AVPacket *packet;
    AVFrame *decoded;
    AVFrame *converted; /* NULL unless the ring lacks the decoded format */
    struct SwsContext *scaler;

    int read_error; /* reported once the frames before it are out */
    uint64_t damaged;
    struct text complaint; /* of the container of a file or pipe */
};

static int read_input(void *context, uint8_t *bytes, int size)
{
    struct input *input = context;
    size_t count = input_read_some(input, bytes, (size_t)size);

    if (count)
        return (int)count;
    return input->status ? AVERROR_EXIT : AVERROR_EOF;
}

static int64_t seek_input(void *context, int64_t offset, int whence)
{
    struct input *input = context;

    if (whence & AVSEEK_SIZE)
        return input_size(input);
    return (whence & ~AVSEEK_FORCE) == SEEK_SET ? input_seek(input, offset) : AVERROR(EINVAL);
}

static int should_give_up(void *context)
{
    struct decoder *decoder = context;

    if (!decoder->input && decoder->timeout_ns >= 0)
        decoder->timed_out = now_ns() - decoder->waiting_since > decoder->timeout_ns;
    return stop_requested || decoder->timed_out;
}

static enum status report(const struct decoder *decoder, const char *action, int code,
                          const char *remedy)
{
    if (decoder->input && decoder->input->status)
        return decoder->input->status;
    if (stop_requested)
        return STATUS_END;
    if (decoder->timed_out)
        return input_timed_out(decoder->name, decoder->timeout_ns);
    return fail("cannot %s %s: %s%s", action, decoder->name, ffmpeg_error(code).chars, remedy);
}

static enum status allocate(const char *name, struct decoder **result)
{
    enum status status = decoder_require(name);

    *result = status ? NULL : calloc(1, sizeof **result);
    if (!*result)
        return status ? status : fail("out of memory");

    struct decoder *decoder = *result;
    snprintf(decoder->name, sizeof decoder->name, "%s", name);
    decoder->container = ffmpeg.avformat_alloc_context();
    decoder->codec = ffmpeg.avcodec_alloc_context3(NULL);
    decoder->packet = ffmpeg.av_packet_alloc();
    decoder->decoded = ffmpeg.av_frame_alloc();
    if (!decoder->container || !decoder->codec || !decoder->packet || !decoder->decoded)
        return fail("out of memory");
    decoder->container->interrupt_callback = (AVIOInterruptCB){should_give_up, decoder};
    decoder->waiting_since = now_ns();
    return STATUS_OK;
}

static int open_codec(struct decoder *decoder, int index)
{
    AVCodecContext *context = decoder->codec;

    decoder->stream = decoder->container->streams[index];
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(decoder->stream->codecpar->codec_id);
    if (!codec)
        return AVERROR_DECODER_NOT_FOUND;
    int result = ffmpeg.avcodec_parameters_to_context(context, decoder->stream->codecpar);
    if (result < 0)
        return result;

    context->pkt_timebase = decoder->stream->time_base;
    context->thread_count = 0;
    /* Decoding several frames at once delays each of them. */
    if (!decoder->input || !decoder->input->seekable)
        context->thread_type = FF_THREAD_SLICE;
    /* H.264's slice threads lose the mark of a damaged frame, as do its frame threads in older
     * releases. */
    if (codec->id == AV_CODEC_ID_H264 && decoder->input &&
        (!decoder->input->seekable || LIBAVCODEC_VERSION_MAJOR < 61))
        context->thread_count = 1;
    /* Otherwise a JPEG that is cut off is filled in without a word. */
    if (codec->id == AV_CODEC_ID_MJPEG)
        context->err_recognition |= AV_EF_EXPLODE;
    return ffmpeg.avcodec_open2(context, codec, NULL);
}

static enum status start(struct decoder *decoder, const char *url, const AVInputFormat *format,
                         AVDictionary *options)
{
    int result = ffmpeg.avformat_open_input(&decoder->container, url, format, &options);

    ffmpeg.av_dict_free(&options);
    if (result < 0 && !decoder->input)
        return report(decoder, "open", result, "");
    decoder->waiting_since = now_ns();
    if (decoder->input)
        ffmpeg_watch(decoder->container, &decoder->complaint);
    if (result >= 0)
        result = ffmpeg.avformat_find_stream_info(decoder->container, NULL);
    if (result >= 0)
        result =
            ffmpeg.av_find_best_stream(decoder->container, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (result < 0)
        return report(decoder, "find video in", result,
                      decoder->input ? ". For raw frames, give --format and --size" : "");
    result = open_codec(decoder, result);
    return result < 0 ? report(decoder, "decode", result, "") : STATUS_OK;
}

static void set_rate(AVDictionary **options, struct ratio rate)
{
    if (rate.num)
        ffmpeg.av_dict_set(options, "framerate", text_format("%u/%u", rate.num, rate.den).chars, 0);
}

/* FFmpeg sees neither the file's name, which it might take for a protocol or a numbering pattern,
 * nor any other file that the contents name. */
enum status decoder_open_input(struct input *input, struct ratio rate, struct decoder **result)
{
    AVDictionary *options = NULL;
    enum status status = allocate(input->name, result);

    if (status || !*result)
        return status;

    struct decoder *decoder = *result;
    uint8_t *buffer = ffmpeg.av_malloc(IO_BUFFER_SIZE);
    if (buffer)
        decoder->io = ffmpeg.avio_alloc_context(buffer, IO_BUFFER_SIZE, 0, input, read_input, NULL,
                                                input->seekable ? seek_input : NULL);
    if (!decoder->io) {
        ffmpeg.av_free(buffer);
        return fail("out of memory");
    }
    decoder->input = input;
    decoder->container->pb = decoder->io;
    ffmpeg.av_dict_set(&options, "protocol_whitelist", "none", 0);
    set_rate(&options, rate); /* or images and MJPEG are given 25 frames a second */
    return start(decoder, "", NULL, options);
}

static enum status open_camera(struct decoder *decoder, const struct source_spec *spec)
{
    AVDictionary *options = NULL;
    enum status status = ffmpeg_load_devices();

    if (status)
        return status;
    const AVInputFormat *format = ffmpeg.av_find_input_format("v4l2");
    if (!format)
        return fail("this FFmpeg cannot read Video4Linux cameras");

    if (spec->format)
        ffmpeg.av_dict_set(&options, "input_format", gpuring_format_name(spec->format), 0);
    if (spec->size.width)
        ffmpeg.av_dict_set(&options, "video_size",
                           text_format("%ux%u", spec->size.width, spec->size.height).chars, 0);
    set_rate(&options, spec->rate);
    /* A blocking read of a camera would not answer Ctrl-C. */
    decoder->container->flags |= AVFMT_FLAG_NONBLOCK;
    return start(decoder, spec->path, format, options);
}

enum status decoder_open_live(const struct source_spec *spec, bool camera, struct decoder **result)
{
    const char *path = spec->path;
    const char *after_password = camera ? NULL : strrchr(path, '@');
    AVDictionary *options = NULL;
    char name[1024];

    if (after_password)
        snprintf(name, sizeof name, "%.*s://***%s", (int)strcspn(path, ":"), path, after_password);
    enum status status = allocate(after_password ? name : path, result);
    if (status || !*result)
        return status;

    (*result)->timeout_ns = spec->timeout_ns;
    if (camera)
        return open_camera(*result, spec);
    ffmpeg.avformat_network_init();
    ffmpeg.av_dict_set(&options, "rtsp_flags", "prefer_tcp", 0);
    return start(*result, path, NULL, options);
}

void decoder_close(struct decoder *decoder)
{
    if (!decoder)
        return;
    ffmpeg_watch(NULL, NULL);
    ffmpeg.sws_freeContext(decoder->scaler);
    ffmpeg.av_frame_free(&decoder->converted);
    ffmpeg.av_frame_free(&decoder->decoded);
    ffmpeg.av_packet_free(&decoder->packet);
    ffmpeg.avcodec_free_context(&decoder->codec);
    ffmpeg.avformat_close_input(&decoder->container);
    if (decoder->io)
        ffmpeg.av_free(decoder->io->buffer);
    ffmpeg.avio_context_free(&decoder->io);
    free(decoder);
}

/* Gives the codec one more packet, or tells it that there are no more. */
static void feed_codec(struct decoder *decoder)
{
    AVPacket *packet = decoder->packet;
    int result =
        should_give_up(decoder) ? AVERROR_EXIT : ffmpeg.av_read_frame(decoder->container, packet);

    if (result == AVERROR(EAGAIN)) {
        sleep_for(MILLISECOND);
    } else if (result < 0) {
        decoder->read_error = result;
        ffmpeg.avcodec_send_packet(decoder->codec, NULL);
    } else if (packet->stream_index == decoder->stream->index) {
        decoder->damaged += (packet->flags & AV_PKT_FLAG_CORRUPT) ||
                            ffmpeg.avcodec_send_packet(decoder->codec, packet) < 0;
    }
    ffmpeg.av_packet_unref(packet);
}

/* An MP4 that is cut between two frames gives no other sign. */
static bool index_goes_on(const struct decoder *decoder)
{
    int count = ffmpeg.avformat_index_get_entries_count(decoder->stream);
    const AVIndexEntry *last = ffmpeg.avformat_index_get_entry(decoder->stream, count - 1);
    int64_t end = decoder->input->seekable ? input_size(decoder->input) : decoder->io->pos;

    return last && last->size > 0 && last->pos >= end;
}

static const char *pipe_remedy(const struct decoder *decoder)
{
    bool passed_by = decoder->input && !decoder->input->seekable &&
                     strstr(decoder->container->iformat->name, "mp4");

    return passed_by ? "; an MP4 with its index at the end must be given as FILE" : "";
}

/* Damage in a live stream is ordinary. In a file it is a failure, once the rest is delivered. */
static enum status finish(struct decoder *decoder)
{
    struct text damaged = text_count(decoder->damaged, "frame");

    if (decoder->read_error != AVERROR_EOF || should_give_up(decoder) ||
        (decoder->input && decoder->input->status))
        return report(decoder, "read to the end of", decoder->read_error, pipe_remedy(decoder));
    if (decoder->input && index_goes_on(decoder))
        return fail("%s is cut off: its index lists more frames", decoder->name);
    if (*decoder->complaint.chars)
        return fail("%s is damaged or cut off: %s", decoder->name, decoder->complaint.chars);
    if (decoder->damaged && decoder->input)
        return fail("%s is damaged or cut off: %s left out", decoder->name, damaged.chars);
    if (decoder->damaged)
        say("%s could not be decoded", damaged.chars);
    return STATUS_END;
}

static enum status decode(struct decoder *decoder)
{
    decoder->waiting_since = now_ns();
    for (;;) {
        int result = ffmpeg.avcodec_receive_frame(decoder->codec, decoder->decoded);

        if (result == AVERROR_EOF || (result == AVERROR(EAGAIN) && decoder->read_error))
            return finish(decoder);
        if (result == AVERROR(EAGAIN))
            feed_codec(decoder);
        else if (result == AVERROR(ENOMEM) || stop_requested)
            return report(decoder, "decode", result, "");
        else if (result < 0 || decoder->decoded->decode_error_flags)
            decoder->damaged++;
        else
            return STATUS_OK;
    }
}

static enum status convert_if_needed(struct decoder *decoder)
{
    static enum AVPixelFormat announced = AV_PIX_FMT_NONE;
    enum AVPixelFormat format = decoder->decoded->format;

    ffmpeg.av_frame_free(&decoder->converted);
    if (ffmpeg_same_format(format))
        return STATUS_OK;

    enum AVPixelFormat nearest = ffmpeg_nearest_format(format);
    if (format != announced)
        say("converting %s, which rings do not have, to %s", ffmpeg.av_get_pix_fmt_name(format),
            ffmpeg.av_get_pix_fmt_name(nearest));
    announced = format;
    int result = ffmpeg_convert(&decoder->scaler, decoder->decoded, nearest, &decoder->converted);
    return result < 0 ? report(decoder, "convert the pixels of", result, "") : STATUS_OK;
}

static const AVFrame *current_frame(const struct decoder *decoder)
{
    return decoder->converted ? decoder->converted : decoder->decoded;
}

static void store_ratio(AVRational ratio, uint32_t *num, uint32_t *den)
{
    if (ratio.num > 0 && ratio.den > 0) {
        *num = (uint32_t)ratio.num;
        *den = (uint32_t)ratio.den;
    }
}

enum status decoder_next(struct decoder *decoder, struct picture *picture, int64_t *time_ns)
{
    struct gpuring_image *image = &picture->desc.image;
    AVFrame *frame = decoder->decoded;
    enum status status = decode(decoder);

    if (!status)
        status = convert_if_needed(decoder);
    if (!status)
        status = ffmpeg_describe(current_frame(decoder), picture);
    if (status)
        return status;

    image->interlace = ffmpeg_interlace(frame);
    store_ratio(ffmpeg.av_guess_frame_rate(decoder->container, decoder->stream, frame),
                &image->rate_num, &image->rate_den);
    store_ratio(ffmpeg.av_guess_sample_aspect_ratio(decoder->container, decoder->stream, frame),
                &image->aspect_num, &image->aspect_den);
    if (frame->best_effort_timestamp != AV_NOPTS_VALUE)
        *time_ns = ffmpeg.av_rescale_q(frame->best_effort_timestamp, decoder->stream->time_base,
                                       (AVRational){1, SECOND});
    return STATUS_OK;
}

enum status decoder_read(struct decoder *decoder, const struct picture *picture)
{
    ffmpeg_copy_to_picture(current_frame(decoder), picture);
    return STATUS_OK;
}
