#include "media/ffmpeg/packet_tap.h"

#include <libavcodec/bsf.h>
#include <string.h>

static uint32_t codec_of(enum AVCodecID id)
{
    for (uint32_t codec = 1; gpuring_codec_name(codec); codec++) {
        if (strcmp(gpuring_codec_name(codec), avcodec_get_name(id)) == 0)
            return codec;
    }
    return 0;
}

/* A header in the form of Annex B starts with two zeros, and one from MP4 or Matroska does not. */
static bool has_lengths(const AVCodecParameters *header)
{
    return header->codec_id != AV_CODEC_ID_MJPEG && header->extradata_size > 2 &&
           (header->extradata[0] || header->extradata[1]);
}

static bool open_filter(struct packet_tap *tap, const AVCodecParameters *header)
{
    const AVBitStreamFilter *filter =
        av_bsf_get_by_name(text_format("%s_mp4toannexb", avcodec_get_name(header->codec_id)).chars);

    tap->filtered = av_packet_alloc();
    return filter && tap->filtered && av_bsf_alloc(filter, &tap->filter) >= 0 &&
           avcodec_parameters_copy(tap->filter->par_in, header) >= 0 &&
           av_bsf_init(tap->filter) >= 0;
}

void packet_tap_close(struct packet_tap *tap)
{
    av_bsf_free(&tap->filter);
    av_packet_free(&tap->filtered);
    tap->history = NULL;
}

void packet_tap_start(struct packet_tap *tap, const struct demuxer *demuxer)
{
    const struct source *source = demuxer->source;
    const AVCodecParameters *header = demuxer->stream->codecpar;
    struct history *history = source->spec.history;

    packet_tap_close(tap);
    if (!history || !history_start_stream(history, codec_of(header->codec_id), source->live))
        return;
    if (has_lengths(header) && !open_filter(tap, header)) {
        history_start_stream(history, 0, source->live);
        return;
    }
    if (tap->filter)
        header = tap->filter->par_out;
    history_add_header(history, header->extradata, (size_t)header->extradata_size);
    tap->history = history;
}

/* Gives NULL for a packet whose lengths are wrong. */
static const AVPacket *filter(struct packet_tap *tap, const AVPacket *packet)
{
    av_packet_unref(tap->filtered);
    if (av_packet_ref(tap->filtered, packet) < 0 ||
        av_bsf_send_packet(tap->filter, tap->filtered) < 0 ||
        av_bsf_receive_packet(tap->filter, tap->filtered) < 0)
        return NULL;
    return tap->filtered;
}

void packet_tap_take(struct packet_tap *tap, const struct demuxer *demuxer, struct packet *packet)
{
    struct packet_facts *facts = &packet->facts;

    if (!tap->history)
        return;
    const AVPacket *data = packet->data;
    if (data->size && tap->filter)
        data = filter(tap, data);
    bool is_empty = !data || !data->size;

    facts->serial = history_add_packet(
        tap->history,
        &(struct gpuring_packet){.data = is_empty ? (const uint8_t *)"" : data->data,
                                 .size = is_empty ? 0 : (uint64_t)data->size,
                                 .flags = (facts->key ? GPURING_PACKET_KEY : 0) |
                                          (facts->after_loss ? GPURING_PACKET_AFTER_LOSS : 0) |
                                          (facts->broken || is_empty ? GPURING_PACKET_BROKEN : 0),
                                 .source_time_ns = demuxer_time_ns(demuxer, packet->data->pts)});
}
