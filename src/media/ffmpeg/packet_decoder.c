#include "media/ffmpeg/packet_decoder.h"

#include "media/clock.h"
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/pixels.h"
#include "media/gpu.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_REORDERING 2 /* frames; a stream that says more is believed */

struct packet_decoder {
    struct log_capture log;
    struct decoder decoder;
    AVCodecParameters *parameters;
    AVPacket *data;

    /* These find the key frames of a video. */
    AVCodecParserContext *parser;
    AVCodecContext *parsed;
    uint64_t max_pixels, reported;
};

void packet_decoder_close(struct packet_decoder *own)
{
    decoder_close(&own->decoder);
    av_parser_close(own->parser);
    avcodec_free_context(&own->parsed);
    avcodec_parameters_free(&own->parameters);
    av_packet_free(&own->data);
    free(own);
}

static enum media_result start(struct packet_decoder *own, const struct packet_format *format)
{
    const AVCodecDescriptor *codec = avcodec_descriptor_get_by_name(format->codec);

    if (!codec)
        return media_fail(format->context, "this FFmpeg does not know %s", format->codec);
    own->parameters = avcodec_parameters_alloc();
    own->data = av_packet_alloc();
    own->parsed = avcodec_alloc_context3(NULL);
    if (!own->parameters || !own->data || !own->parsed)
        return media_fail(format->context, "out of memory");
    own->parameters->codec_type = own->parsed->codec_type = AVMEDIA_TYPE_VIDEO;
    own->parameters->codec_id = own->parsed->codec_id = codec->id;
    own->parameters->video_delay = format->reorders ? USUAL_REORDERING : 0;
    own->parser = format->is_video ? av_parser_init((int)codec->id) : NULL;
    if (own->parser)
        own->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;

    /* As from a pipe, no frame waits for other threads, and none loses its mark of damage. */
    return decoder_start(&own->decoder, (struct packet_stream){.codec = own->parameters,
                                                               .time_base = {1, SECOND},
                                                               .origin = PACKETS_FROM_PIPE});
}

enum media_result packet_decoder_open(const struct packet_format *format,
                                      struct packet_decoder **result)
{
    struct packet_decoder *own = calloc(1, sizeof *own);

    *result = NULL;
    if (!own)
        return media_fail(format->context, "out of memory");
    own->decoder = (struct decoder){
        .context = format->context, .spec = format->spec, .name = format->name, .log = &own->log};
    own->decoder.said.all_conversions = format->is_quiet;
    own->max_pixels = format->max_pixels;

    log_capture_begin(&own->log);
    enum media_result status = start(own, format);
    log_capture_end();
    if (status)
        packet_decoder_close(own);
    else
        *result = own;
    return status;
}

static bool is_key(struct packet_decoder *own)
{
    AVCodecParserContext *parser = own->parser;
    uint8_t *frame;
    int size;

    if (!parser || !own->data->size)
        return !parser;
    av_parser_parse2(parser, own->parsed, &frame, &size, own->data->data, own->data->size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    return parser->key_frame == 1 ||
           (parser->key_frame == -1 && parser->pict_type == AV_PICTURE_TYPE_I);
}

static enum media_result send_copy(struct packet_decoder *own, const struct coded_packet *coded)
{
    av_packet_unref(own->data);
    if (coded->size > INT_MAX || av_new_packet(own->data, (int)coded->size) < 0)
        return media_fail(own->decoder.context, "out of memory");
    if (coded->size)
        memcpy(own->data->data, coded->data, coded->size);
    own->data->pts = coded->time_ns;

    struct packet packet = {own->data, {.key = is_key(own)}};
    own->data->flags = packet.facts.key ? AV_PKT_FLAG_KEY : 0;
    own->decoder.codec->max_pixels = (int64_t)own->max_pixels;

    /* With no container, a packet that never came shows only in those that refer to it. */
    enum media_result status = decoder_send(&own->decoder, &packet);
    if (log_take_event(&own->log, LOG_REFERENCE_LOST))
        damage_note_earlier_loss(&own->decoder.damage);
    return status;
}

enum media_result packet_decoder_send(struct packet_decoder *own, const struct coded_packet *coded)
{
    log_capture_begin(&own->log);
    enum media_result status = coded ? send_copy(own, coded) : decoder_send(&own->decoder, NULL);
    log_capture_end();
    return status;
}

enum media_result packet_decoder_receive(struct packet_decoder *own, struct decoded *decoded)
{
    struct decoder *decoder = &own->decoder;
    struct damage *damage = &decoder->damage;

    *decoded = (struct decoded){0};
    log_capture_begin(&own->log);
    enum media_result status = decoder_receive(decoder, &decoded->picture);
    log_capture_end();

    if (!status && decoded->picture.size) {
        uint64_t unseen = damage->started ? 0 : damage->before_key + damage->left_out;

        decoded->missed = unseen + damage_count_missed(damage, GPURING_NO_TIME, 0);
        decoded->time_ns = decoder->frame->pts == AV_NOPTS_VALUE ? 0 : decoder->frame->pts;
        decoded->damaged = damage->damaged;
    } else if (!status && damage->left_out > own->reported) {
        status = media_fail(decoder->context, "it cannot be decoded: %s",
                            log_explain(&own->log, AVERROR_INVALIDDATA).chars);
        own->reported = damage->left_out;
    }
    return status;
}

enum media_result packet_decoder_read(struct packet_decoder *own, const struct picture *picture)
{
    if (gpu_of_picture(picture))
        return gpu_download(own->decoder.context, picture);
    pixels_copy_to_picture(own->decoder.frame, picture);
    return MEDIA_OK;
}
