#include "media/ffmpeg/video_writer.h"

#include "media/clock.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/video_encoder.h"

#include <libavutil/opt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_SIZE 65536
#define LONGEST_STEP (1800 * SECOND) /* MPEG-4 cannot span an hour */

/* Each quarter of a second is written whole, and needs nothing that comes after it. */
#define MP4_OPTIONS "movflags=empty_moov+default_base_moof:frag_duration=250000:flush_packets=1"
#define MATROSKA_OPTIONS "cluster_time_limit=250:flush_packets=1"

struct video_writer {
    struct output *output;
    struct log_capture log;
    struct video_encoder encoder;
    AVFormatContext *muxer;
    AVPacket *packet;
    bool has_header;
    enum media_result output_result;

    struct gpuring_image last_image;
    int64_t time_ns;
    int64_t pts, duration; /* of the last frame, in the codec's ticks */
};

static int write_bytes(void *opaque, written_byte *bytes, int size)
{
    struct video_writer *video = opaque;

    if (!video->output_result)
        video->output_result = output_write_bytes(video->output, bytes, (size_t)size);
    return video->output_result ? AVERROR(EIO) : size;
}

static int64_t seek(void *opaque, int64_t offset, int whence)
{
    struct video_writer *video = opaque;

    if (whence != SEEK_SET)
        return AVERROR(ENOSYS);
    if (!video->output_result && lseek(video->output->file.fd, offset, SEEK_SET) < 0)
        video->output_result = media_fail(video->output->context, "cannot seek in %s: %s",
                                          video->output->file.name, strerror(errno));
    return video->output_result ? AVERROR(EIO) : offset;
}

static enum media_result open_muxer(struct video_writer *video)
{
    const struct output *output = video->output;
    const char *muxer = video_muxer_for(output->file.name);
    const AVCodec *codec = video->encoder.codec->codec;

    if (avformat_alloc_output_context2(&video->muxer, NULL, muxer, NULL) < 0)
        return media_fail(output->context, "FFmpeg's libraries cannot write %s", muxer);
    if (avformat_query_codec(video->muxer->oformat, codec->id, FF_COMPLIANCE_NORMAL) == 0 &&
        av_opt_find(video->muxer->priv_data, "movflags", NULL, 0, 0))
        return media_fail_usage(output->context, "%s cannot hold %s; name a .mkv file",
                                output->file.name, codec->name);

    uint8_t *buffer = av_malloc(BUFFER_SIZE);
    if (buffer)
        video->muxer->pb = avio_alloc_context(buffer, BUFFER_SIZE, 1, video, NULL, write_bytes,
                                              output->file.can_cut ? seek : NULL);
    if (!video->muxer->pb)
        av_free(buffer);
    video->packet = av_packet_alloc();
    if (!video->muxer->pb || !video->packet || !avformat_new_stream(video->muxer, NULL))
        return media_fail(output->context, "out of memory");
    return MEDIA_OK;
}

enum media_result video_writer_open(struct output *output, const char *encoder,
                                    struct video_writer **result)
{
    struct video_writer *video = *result = calloc(1, sizeof *video);

    if (!video)
        return media_fail(output->context, "out of memory");
    video->output = output;

    enum media_result status = video_encoder_choose(&video->encoder, output->context, encoder);
    return status ? status : open_muxer(video);
}

static int write_header(struct video_writer *video)
{
    const AVCodecContext *codec = video->encoder.codec;
    AVStream *stream = video->muxer->streams[0];
    AVDictionary *options = NULL;

    stream->time_base = codec->time_base;
    stream->avg_frame_rate = codec->framerate;
    stream->sample_aspect_ratio = codec->sample_aspect_ratio;

    int result = avcodec_parameters_from_context(stream->codecpar, codec);
    if (result >= 0)
        result = av_dict_parse_string(&options, MP4_OPTIONS ":" MATROSKA_OPTIONS, "=", ":", 0);
    if (result >= 0)
        result = avformat_write_header(video->muxer, &options);
    av_dict_free(&options);
    video->has_header = result >= 0;
    return result;
}

/* Without a frame, this empties the encoder. */
static int encode(struct video_writer *video, const AVFrame *frame)
{
    AVCodecContext *codec = video->encoder.codec;
    int result = avcodec_send_frame(codec, frame);

    while (result >= 0 && (result = avcodec_receive_packet(codec, video->packet)) >= 0) {
        /* The next frame's time will overrule this. */
        video->packet->duration = video->duration;
        av_packet_rescale_ts(video->packet, codec->time_base, video->muxer->streams[0]->time_base);
        result = av_interleaved_write_frame(video->muxer, video->packet);
    }
    return result == AVERROR(EAGAIN) || result == AVERROR_EOF ? 0 : result;
}

static void advance(struct video_writer *video, int64_t step_ns)
{
    const AVCodecContext *codec = video->encoder.codec;

    video->duration = FFMAX(av_rescale_q(1, av_inv_q(codec->framerate), codec->time_base), 1);
    if (!video->has_header)
        return;
    video->time_ns += FFMIN(step_ns, LONGEST_STEP);

    int64_t pts = av_rescale_q(video->time_ns, (AVRational){1, SECOND}, codec->time_base);
    int64_t step = FFMAX(pts - video->pts, 1);
    video->duration = FFMIN(video->duration, step);
    video->pts += step;
}

static void say_what_is_written(struct video_writer *video, const struct picture *picture)
{
    const struct gpuring_image *image = &picture->desc.image, *last = &video->last_image;
    const AVCodecContext *codec = video->encoder.codec;
    struct text what = text_desc(&picture->desc, 0);

    if (!last->format)
        media_say(video->output->context, MEDIA_EVENT, "writing %s to %s with %s, as %s %dx%d",
                  what.chars, video->output->file.name, codec->codec->name,
                  av_get_pix_fmt_name(codec->pix_fmt), codec->width, codec->height);
    else if (image->width != last->width || image->height != last->height)
        media_say(video->output->context, MEDIA_EVENT,
                  "the frames change to %s, and the video stays %dx%d", what.chars, codec->width,
                  codec->height);
    video->last_image = *image;
}

static enum media_result outcome(struct video_writer *video, int error)
{
    if (video->output_result || error >= 0)
        return video->output_result;
    return media_fail(video->output->context, "cannot encode %s with %s: %s",
                      video->output->file.name, video->encoder.name,
                      log_explain(&video->log, error).chars);
}

enum media_result video_writer_write(struct video_writer *video, const struct picture *picture,
                                     int64_t step_ns)
{
    struct media_context *context = video->output->context;
    AVFrame *frame;

    if (picture->desc.content != GPURING_IMAGE)
        return media_fail(context, "a video cannot hold %s; 'gpuring record' keeps any frame",
                          text_desc(&picture->desc, picture->size).chars);
    if (pixels_refuse_odd_mosaic(context, "encode", picture))
        return MEDIA_ERROR;

    log_capture_begin(&video->log);
    int result = video_encoder_prepare(&video->encoder, picture, &frame);
    if (result >= 0) {
        say_what_is_written(video, picture);
        advance(video, step_ns);
        frame->pts = video->pts;
    }
    if (result >= 0 && !video->has_header)
        result = write_header(video);
    if (result >= 0)
        result = encode(video, frame);
    av_frame_free(&frame);
    log_capture_end();
    if (result >= 0 && !video->output_result && video->output->file.can_cut)
        video->output->whole_size = lseek(video->output->file.fd, 0, SEEK_CUR);
    return outcome(video, result);
}

enum media_result video_writer_close(struct video_writer *video)
{
    enum media_result status = MEDIA_OK;

    if (video->has_header && !video->output_result) {
        log_capture_begin(&video->log);
        int encoded = encode(video, NULL), ended = av_write_trailer(video->muxer);
        log_capture_end();
        status = outcome(video, encoded < 0 ? encoded : ended);
    }

    AVIOContext *io = video->muxer ? video->muxer->pb : NULL;
    avformat_free_context(video->muxer);
    if (io)
        av_freep(&io->buffer);
    avio_context_free(&io);
    av_packet_free(&video->packet);
    video_encoder_close(&video->encoder);
    free(video);
    return status;
}
