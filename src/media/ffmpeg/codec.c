/* Chooses a codec and its settings, and moves to the CPU when the GPU will not do. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"

#include <string.h>

/* A packet that comes this soon after the last was decoded is part of a backlog. */
#define BACKLOG (2 * MILLISECOND)

static void choose_cpu_settings(const struct decoder *decoder, AVCodecContext *context)
{
    context->thread_count = 0;
    /* Decoding several frames at once delays each of them. */
    if (!decoder->input || !decoder->input->seekable)
        context->thread_type = FF_THREAD_SLICE;
    /* H.264's slice threads lose the mark of a damaged frame, as do its frame threads in older
     * releases. */
    if (context->codec_id == AV_CODEC_ID_H264 && decoder->input &&
        (!decoder->input->seekable || LIBAVCODEC_VERSION_MAJOR < 61))
        context->thread_count = 1;
    if (decoder->spec->threads)
        context->thread_count = (int)decoder->spec->threads;
}

static enum media_result refuse(struct decoder *decoder, const char *reason)
{
    return media_fail(decoder->context, "cannot decode %s on the GPU: %s", decoder->name, reason);
}

static enum media_result open_codec(struct decoder *decoder, const struct gpu *gpu)
{
    AVCodecContext *context = decoder->codec;
    const AVCodec *codec = NULL;
    int result = avcodec_parameters_to_context(context, decoder->stream->codecpar);

    if (result < 0)
        return decoder_fail(decoder, "decode", result, "");
    context->pkt_timebase = decoder->stream->time_base;
    /* Otherwise a JPEG that is cut off is filled in without a word. */
    if (context->codec_id == AV_CODEC_ID_MJPEG)
        context->err_recognition |= AV_EF_EXPLODE;

    if (gpu)
        codec = nvdec_attach(&decoder->nvdec, decoder->context, gpu, context);
    if (!codec && decoder->nvdec.required)
        return refuse(decoder, gpu ? decoder->nvdec.refusal.chars : "there is none");
    if (!codec) {
        codec = avcodec_find_decoder(context->codec_id);
        choose_cpu_settings(decoder, context);
    }
    result = codec ? avcodec_open2(context, codec, NULL) : AVERROR_DECODER_NOT_FOUND;
    return result < 0 ? decoder_fail(decoder, "decode", result, "") : MEDIA_OK;
}

void decoder_close_codec(struct decoder *decoder)
{
    av_frame_free(&decoder->converted);
    if (decoder->decoded)
        av_frame_unref(decoder->decoded);
    avcodec_free_context(&decoder->codec);
    nvdec_close(&decoder->nvdec, decoder->context);
}

static enum media_result replace_codec(struct decoder *decoder, const struct gpu *gpu)
{
    decoder_close_codec(decoder);
    decoder->codec = avcodec_alloc_context3(NULL);
    return decoder->codec ? open_codec(decoder, gpu)
                          : media_fail(decoder->context, "out of memory");
}

/* The parameter sets in a file's header may have been replaced during the last pass. */
static bool resume_codec(struct decoder *decoder)
{
    const AVCodecParameters *file = decoder->stream->codecpar;
    const struct read_packet *first = packets_peek(decoder, 0);

    if (!first || file->codec_id != decoder->codec->codec_id)
        return false;
    if (file->codec_id != AV_CODEC_ID_H264)
        avcodec_flush_buffers(decoder->codec);
    decoder->codec->pkt_timebase = decoder->stream->time_base;
    if (!file->extradata_size)
        return true;

    uint8_t *sets =
        av_packet_new_side_data(first->packet, AV_PKT_DATA_NEW_EXTRADATA, file->extradata_size);
    return sets && memcpy(sets, file->extradata, (size_t)file->extradata_size);
}

enum media_result decoder_open_codec(struct decoder *decoder)
{
    const struct source_spec *spec = decoder->spec;
    const struct gpu *gpu = spec->decode == DECODE_CPU ? NULL : spec->gpu;

    decoder->nvdec.required = spec->decode == DECODE_GPU;
    if (!decoder->keeps_codec)
        return open_codec(decoder, gpu);
    decoder->keeps_codec = false;
    return resume_codec(decoder) ? MEDIA_OK : replace_codec(decoder, gpu);
}

/* A codec that the GPU refuses carries on by itself, with the frames that it holds, but on one
 * thread. FFmpeg's own AV1 decoder cannot, and holds none. */
static bool needs_new_codec(const struct decoder *decoder)
{
    const struct nvdec *nvdec = &decoder->nvdec;

    return *nvdec->refusal.chars && decoder->codec->hw_device_ctx &&
           (!nvdec->has_decoded || decoder->codec->codec_id == AV_CODEC_ID_AV1);
}

/* Waiting would only make a backlog longer. */
static void wait_for_tick(struct decoder *decoder)
{
    int64_t tick_ns = decoder->spec->gpu_tick_ns, now = now_ns();

    if (tick_ns && decoder->codec->pix_fmt == AV_PIX_FMT_CUDA &&
        now - decoder->last_packet_ns > BACKLOG)
        media_sleep(decoder->context, tick_ns - now % tick_ns);
}

int decoder_send_packet(struct decoder *decoder, const AVPacket *packet)
{
    struct nvdec *nvdec = &decoder->nvdec;

    wait_for_tick(decoder);
    decoder->codec_failure = nvdec_settle(nvdec, decoder->context);
    if (decoder->codec_failure)
        return AVERROR_EXTERNAL;

    int result = avcodec_send_packet(decoder->codec, packet);
    decoder->last_packet_ns = now_ns();
    if (*nvdec->refusal.chars && nvdec->required) {
        decoder->codec_failure = refuse(decoder, nvdec->refusal.chars);
    } else if (needs_new_codec(decoder)) {
        decoder->codec_failure = replace_codec(decoder, NULL);
        if (!decoder->codec_failure)
            result = avcodec_send_packet(decoder->codec, packet);
    } else if (result < 0 && decoder->codec->hw_device_ctx) {
        /* A failed context would pass for damaged data, for ever. */
        decoder->codec_failure = gpu_queue_mark(decoder->context, &nvdec->queue);
    }
    return decoder->codec_failure ? AVERROR_EXTERNAL : result;
}

/* A drained codec must be flushed, and H.264 then starts the GPU's decoder afresh. Without
 * reordering it holds no frames, and needs neither. */
void decoder_drain(struct decoder *decoder)
{
    const AVCodecContext *codec = decoder->codec;
    bool holds_none = codec->codec_id == AV_CODEC_ID_H264 && !codec->has_b_frames;

    decoder->keeps_codec = decoder->spec->loop && decoder->input &&
                           decoder->damage.first_key_serial == 1 &&
                           !(codec->active_thread_type & FF_THREAD_FRAME) &&
                           (holds_none || codec->codec_id == AV_CODEC_ID_HEVC);
    if (!decoder->keeps_codec || !holds_none)
        decoder_send_packet(decoder, NULL);
}
