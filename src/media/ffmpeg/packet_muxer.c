#include "media/ffmpeg/packet_muxer.h"

#include "media/annex_b.h"
#include "media/ffmpeg/log.h"
#include "media/ffmpeg/muxer.h"
#include "media/ffmpeg/orientation.h"

#include <stdlib.h>

struct packet_muxer {
    struct muxer muxer;
    struct log_capture log;
    bool has_header;
};

enum media_result packet_muxer_open(struct output *output, struct packet_muxer **result)
{
    *result = calloc(1, sizeof **result);
    return *result ? muxer_open(&(*result)->muxer, output)
                   : media_fail(output->context, "out of memory");
}

static int add_parameter_sets(AVCodecParameters *header, const struct gpuring_packet *packet)
{
    struct parameter_sets sets = {.codec = packet->codec};

    parameter_sets_note(&sets, packet->data, packet->size);
    size_t size = parameter_sets_write(&sets, NULL);
    if (size && (header->extradata = av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE)))
        header->extradata_size = (int)parameter_sets_write(&sets, header->extradata);
    parameter_sets_free(&sets);
    return size && !header->extradata ? AVERROR(ENOMEM) : 0;
}

static void describe(AVStream *stream, const struct gpuring_image *image)
{
    AVCodecParameters *header = stream->codecpar;

    header->width = (int)image->width;
    header->height = (int)image->height;
    if (image->aspect_num && image->aspect_den)
        av_reduce(&header->sample_aspect_ratio.num, &header->sample_aspect_ratio.den,
                  image->aspect_num, image->aspect_den, UINT16_MAX);
    stream->sample_aspect_ratio = header->sample_aspect_ratio;
    /* The other tags may be those of a conversion, and the packets have their own. */
    if (image->primaries)
        header->color_primaries = image->primaries;
    if (image->transfer)
        header->color_trc = image->transfer;
}

static int write_header(struct packet_muxer *own, const struct gpuring_packet *packet)
{
    AVStream *stream = own->muxer.stream;
    const char *name = gpuring_codec_name(packet->codec);
    const AVCodecDescriptor *codec = name ? avcodec_descriptor_get_by_name(name) : NULL;

    if (!codec)
        return AVERROR_INVALIDDATA;
    stream->time_base = (AVRational){1, MUXED_TICKS_A_SECOND};
    stream->codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
    stream->codecpar->codec_id = codec->id;
    describe(stream, &packet->image);

    int result = add_parameter_sets(stream->codecpar, packet);
    if (result >= 0)
        result = orientation_tag(stream, packet->image.orientation);
    if (result >= 0)
        result = muxer_write_header(&own->muxer, true);
    own->has_header = result >= 0;
    return result;
}

static enum media_result outcome(struct packet_muxer *own, int error)
{
    struct output *output = own->muxer.output;

    if (own->muxer.output_result || error >= 0)
        return own->muxer.output_result;
    return media_fail(output->context, "cannot copy the video to %s: %s", output->file.name,
                      log_explain(&own->log, error).chars);
}

static int write_packet(struct muxer *muxer, const struct gpuring_packet *given,
                        struct muxed_times times)
{
    AVPacket *packet = muxer->packet;
    int result = given->size > INT_MAX ? AVERROR(ERANGE) : av_new_packet(packet, (int)given->size);

    if (result < 0)
        return result;
    memcpy(packet->data, given->data, given->size);
    packet->flags = given->flags & GPURING_PACKET_KEY ? AV_PKT_FLAG_KEY : 0;
    packet->pts = times.shown;
    packet->dts = times.decoded;
    packet->duration = times.duration;
    av_packet_rescale_ts(packet, (AVRational){1, MUXED_TICKS_A_SECOND}, muxer->stream->time_base);
    result = av_write_frame(muxer->container, packet);
    av_packet_unref(packet);
    return result;
}

enum media_result packet_muxer_write(struct packet_muxer *own, const struct gpuring_packet *packet,
                                     struct muxed_times times)
{
    log_capture_begin(&own->log);
    int result = own->has_header ? 0 : write_header(own, packet);
    if (result >= 0)
        result = write_packet(&own->muxer, packet, times);
    log_capture_end();
    return outcome(own, result);
}

enum media_result packet_muxer_close(struct packet_muxer *own, bool finish)
{
    enum media_result status = MEDIA_OK;

    log_capture_begin(&own->log);
    if (finish && own->has_header)
        status = outcome(own, av_write_trailer(own->muxer.container));
    muxer_close(&own->muxer);
    log_capture_end();
    free(own);
    return status;
}
