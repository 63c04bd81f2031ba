#include "media/ffmpeg/video_writer.h"

#include "media/clock.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/muxer.h"
#include "media/ffmpeg/video_encoder.h"

#include <libavutil/opt.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_STEP (1800 * SECOND) /* MPEG-4 cannot span an hour */

struct video_writer {
    struct output *output;
    struct log_capture log;
    struct video_encoder encoder;
    struct muxer muxer;
    bool has_header;

    struct gpuring_image last_image;
    int64_t time_ns;
    int64_t pts, duration; /* of the last frame, in the codec's ticks */
};

static enum media_result open_muxer(struct video_writer *video)
{
    const AVCodec *codec = video->encoder.codec->codec;
    enum media_result status = muxer_open(&video->muxer, video->output);

    if (status)
        return status;
    const AVFormatContext *container = video->muxer.container;
    if (avformat_query_codec(container->oformat, codec->id, FF_COMPLIANCE_NORMAL) == 0 &&
        av_opt_find(container->priv_data, "movflags", NULL, 0, 0))
        return media_fail_usage(video->output->context, "%s cannot hold %s; name a .mkv file",
                                video->output->file.name, codec->name);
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
    AVStream *stream = video->muxer.stream;

    stream->time_base = codec->time_base;
    stream->avg_frame_rate = codec->framerate;
    stream->sample_aspect_ratio = codec->sample_aspect_ratio;

    int result = avcodec_parameters_from_context(stream->codecpar, codec);
    if (result >= 0)
        result = muxer_write_header(&video->muxer, false);
    video->has_header = result >= 0;
    return result;
}

/* Without a frame, this empties the encoder. */
static int encode(struct video_writer *video, const AVFrame *frame)
{
    AVCodecContext *codec = video->encoder.codec;
    int result = avcodec_send_frame(codec, frame);

    while (result >= 0 && (result = avcodec_receive_packet(codec, video->muxer.packet)) >= 0) {
        /* The next frame's time will overrule this. */
        video->muxer.packet->duration = video->duration;
        av_packet_rescale_ts(video->muxer.packet, codec->time_base, video->muxer.stream->time_base);
        result = av_interleaved_write_frame(video->muxer.container, video->muxer.packet);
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
    if (video->muxer.output_result || error >= 0)
        return video->muxer.output_result;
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
    if (result >= 0 && !video->muxer.output_result && video->output->file.can_cut)
        video->output->whole_size = lseek(video->output->file.fd, 0, SEEK_CUR);
    return outcome(video, result);
}

enum media_result video_writer_close(struct video_writer *video)
{
    enum media_result status = MEDIA_OK;

    if (video->has_header && !video->muxer.output_result) {
        log_capture_begin(&video->log);
        int encoded = encode(video, NULL), ended = av_write_trailer(video->muxer.container);
        log_capture_end();
        status = outcome(video, encoded < 0 ? encoded : ended);
    }

    muxer_close(&video->muxer);
    video_encoder_close(&video->encoder);
    free(video);
    return status;
}
