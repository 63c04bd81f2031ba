#include "media/ffmpeg/decoder.h"

#include "media/clock.h"
#include "media/ffmpeg/pixels.h"
#include "media/ffmpeg/still.h"

#include <string.h>

/* A packet that comes this soon after the last was decoded is part of a backlog. */
#define BACKLOG (2 * MILLISECOND)

#define FAILED_KEY_FRAMES 3

/* Gives MEDIA_END after an interrupt. */
static enum media_result fail(struct decoder *decoder, const char *action, int code)
{
    if (media_interrupted(decoder->context))
        return MEDIA_END;
    return media_fail(decoder->context, "cannot %s %s: %s", action, decoder->name,
                      log_explain(decoder->log, code).chars);
}

static enum media_result refuse(struct decoder *decoder, const char *reason)
{
    return media_fail(decoder->context, "cannot decode %s on the GPU: %s", decoder->name, reason);
}

/* == The codec == */

static void choose_cpu_settings(const struct decoder *decoder, AVCodecContext *context)
{
    bool from_file = decoder->stream.origin == PACKETS_FROM_FILE;
    bool from_pipe = decoder->stream.origin == PACKETS_FROM_PIPE;

    context->thread_count = 0;
    /* Decoding several frames at once delays each of them. */
    if (!from_file)
        context->thread_type = FF_THREAD_SLICE;
    /* H.264's slice threads lose the mark of a damaged frame, as do its frame threads in older
     * releases. */
    if (context->codec_id == AV_CODEC_ID_H264 &&
        (from_pipe || (from_file && LIBAVCODEC_VERSION_MAJOR < 61)))
        context->thread_count = 1;
    if (decoder->spec->threads)
        context->thread_count = (int)decoder->spec->threads;
}

void decoder_close(struct decoder *decoder)
{
    av_frame_free(&decoder->frame);
    hardware_close(&decoder->hardware, &decoder->codec);
    sws_freeContext(decoder->scaler);
    decoder->scaler = NULL;
}

/* Replaces the codec, if there is one. Without a gpu, the new one decodes on the CPU. */
static enum media_result open_codec(struct decoder *decoder, const struct gpu *gpu)
{
    const AVCodec *codec = NULL;

    decoder_close(decoder);
    decoder->frame = av_frame_alloc();
    AVCodecContext *context = decoder->codec = avcodec_alloc_context3(NULL);
    int result = context && decoder->frame
                     ? avcodec_parameters_to_context(context, decoder->stream.codec)
                     : AVERROR(ENOMEM);
    if (result < 0)
        return fail(decoder, "decode", result);
    context->pkt_timebase = decoder->stream.time_base;
    /* Otherwise a JPEG that is cut off is filled in without a word. */
    if (context->codec_id == AV_CODEC_ID_MJPEG)
        context->err_recognition |= AV_EF_EXPLODE;

    if (gpu)
        codec = hardware_attach(&decoder->hardware, context);
    if (!codec && hardware_is_required(&decoder->hardware))
        return refuse(decoder, gpu ? decoder->hardware.refusal.chars : "there is none");
    if (!codec) {
        codec = avcodec_find_decoder(context->codec_id);
        choose_cpu_settings(decoder, context);
    }
    result = codec ? avcodec_open2(context, codec, NULL) : AVERROR_DECODER_NOT_FOUND;
    return result < 0 ? fail(decoder, "decode", result) : MEDIA_OK;
}

/* Keeping the codec saves opening one, which on the GPU takes a tenth of a second. */
enum media_result decoder_start(struct decoder *decoder, struct packet_stream stream)
{
    const struct source_spec *spec = decoder->spec;

    decoder->stream = stream;
    decoder->damage = (struct damage){.drops_silently = stream.drops_silently};
    decoder->resumed = decoder->keeps_codec && stream.codec->codec_id == decoder->codec->codec_id;
    decoder->keeps_codec = decoder->drained = false;
    if (!decoder->resumed) {
        decoder_close(decoder);
        decoder->hardware = (struct hardware){
            .context = decoder->context, .gpu = spec->gpu, .choice = spec->decode};
        return open_codec(decoder, spec->decode == DECODE_CPU ? NULL : spec->gpu);
    }
    if (hardware_settle(&decoder->hardware))
        return MEDIA_ERROR;
    if (stream.codec->codec_id != AV_CODEC_ID_H264)
        avcodec_flush_buffers(decoder->codec);
    decoder->codec->pkt_timebase = stream.time_base;
    return MEDIA_OK;
}

/* == Packets in == */

/* A codec that the GPU refuses carries on by itself, with the frames that it holds, but on one
 * thread. FFmpeg's own AV1 decoder cannot, and holds none. */
static bool needs_new_codec(const struct decoder *decoder)
{
    const struct hardware *hardware = &decoder->hardware;

    return *hardware->refusal.chars && hardware->is_attached &&
           (!hardware->has_decoded || decoder->codec->codec_id == AV_CODEC_ID_AV1);
}

/* Waiting would only make a backlog longer. */
static void wait_for_tick(struct decoder *decoder)
{
    int64_t tick_ns = decoder->spec->gpu_tick_ns, now = now_ns();

    if (tick_ns && decoder->codec->pix_fmt == AV_PIX_FMT_CUDA &&
        now - decoder->last_packet_ns > BACKLOG)
        media_sleep(decoder->context, tick_ns - now % tick_ns);
}

/* As avcodec_send_packet(), whose result goes to error, but it may move to the CPU. */
static enum media_result send_to_codec(struct decoder *decoder, const AVPacket *packet, int *error)
{
    struct hardware *hardware = &decoder->hardware;

    wait_for_tick(decoder);
    enum media_result status = hardware_settle(hardware);
    if (status)
        return status;

    *error = avcodec_send_packet(decoder->codec, packet);
    if (hardware_must_restart(hardware)) {
        status = open_codec(decoder, decoder->spec->gpu);
        if (status)
            return status;
        *error = avcodec_send_packet(decoder->codec, packet);
    }
    decoder->last_packet_ns = now_ns();
    if (*hardware->refusal.chars && hardware_is_required(hardware))
        return refuse(decoder, hardware->refusal.chars);
    if (needs_new_codec(decoder)) {
        status = open_codec(decoder, NULL);
        if (!status)
            *error = avcodec_send_packet(decoder->codec, packet);
    } else if (*error < 0) {
        /* A failed GPU would pass for damaged data, for ever. */
        status = hardware_check(hardware);
    }
    return status;
}

/* A drained codec must be flushed, and H.264 then starts the GPU's decoder afresh. Without
 * reordering it holds no frames, and needs neither. */
static enum media_result drain(struct decoder *decoder)
{
    const AVCodecContext *codec = decoder->codec;
    bool holds_none = codec->codec_id == AV_CODEC_ID_H264 && !codec->has_b_frames;
    int error;

    decoder->drained = true;
    decoder->keeps_codec = decoder->spec->loop && decoder->stream.origin == PACKETS_FROM_FILE &&
                           decoder->damage.first_key_serial == 1 &&
                           !(codec->active_thread_type & FF_THREAD_FRAME) &&
                           (holds_none || codec->codec_id == AV_CODEC_ID_HEVC);
    return decoder->keeps_codec && holds_none ? MEDIA_OK : send_to_codec(decoder, NULL, &error);
}

/* The parameter sets in a file's header may have been replaced during the last pass. */
static bool add_parameter_sets(AVPacket *packet, const AVCodecParameters *header)
{
    if (!header->extradata_size)
        return true;

    uint8_t *sets =
        av_packet_new_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, header->extradata_size);
    return sets && memcpy(sets, header->extradata, (size_t)header->extradata_size);
}

/* A live source never ends, so one of which nothing can be decoded would wait without a word. */
static enum media_result note_refusal(struct decoder *decoder, bool key, int error)
{
    damage_note_error(&decoder->damage, decoder->codec);
    if (!decoder->stream.silence_ns || !key)
        return MEDIA_OK;
    if (!decoder->failed_keys++)
        decoder->failing_since_ns = now_ns();
    if (decoder->failed_keys >= FAILED_KEY_FRAMES &&
        now_ns() - decoder->failing_since_ns > decoder->stream.silence_ns)
        return fail(decoder, "decode any frame of", error);
    return MEDIA_OK;
}

static void mention_rescaling(struct decoder *decoder, const AVPacket *packet)
{
    unsigned largest = still_rescaled_from(decoder->codec->codec_id, packet);

    if (largest && largest != decoder->said.rescaled_from)
        media_say(decoder->context, MEDIA_EVENT,
                  "the samples of %s go up to %u (its maxval), and are rescaled to go up to %u",
                  decoder->name, largest, largest > UINT8_MAX ? UINT16_MAX : UINT8_MAX);
    decoder->said.rescaled_from = largest;
}

enum media_result decoder_send(struct decoder *decoder, struct packet *packet)
{
    int error = AVERROR_INVALIDDATA;

    if (!packet)
        return drain(decoder);
    if (decoder->resumed && !add_parameter_sets(packet->data, decoder->stream.codec))
        return fail(decoder, "decode", AVERROR(ENOMEM));
    decoder->resumed = false;
    damage_note_packet(&decoder->damage, decoder->codec, packet);

    /* V4L2 gives an empty packet for a spoilt frame, which a codec would take for the end. */
    if (!packet->data->size)
        return note_refusal(decoder, packet->facts.key, error);
    mention_rescaling(decoder, packet->data);
    enum media_result status = send_to_codec(decoder, packet->data, &error);
    return status || error >= 0 ? status : note_refusal(decoder, packet->facts.key, error);
}

/* == Pictures out == */

static enum AVPixelFormat wanted_format(const struct source_spec *spec, enum AVPixelFormat format)
{
    if (spec->output_format)
        return av_get_pix_fmt(gpuring_format_name(spec->output_format));
    if (spec->gpu_formats)
        return av_pix_fmt_desc_get(format)->comp[0].depth > 8 ? AV_PIX_FMT_P010 : AV_PIX_FMT_NV12;
    return pixels_same_format(format) ? format : pixels_nearest_format(format);
}

/* Gives pixels to the frame that describes a picture on the GPU. */
static enum media_result download(struct media_context *context, struct picture picture,
                                  AVFrame *frame)
{
    if (media_check(context, pixels_describe(frame, &picture)))
        return MEDIA_ERROR;
    if (av_frame_get_buffer(frame, 0) < 0)
        return media_fail(context, "out of memory");
    picture.bytes = frame->data[0];
    for (int i = 0; i < 2; i++) {
        picture.desc.image.offset[i] = (uint64_t)(frame->data[i] - frame->data[0]);
        picture.desc.image.pitch[i] = (uint64_t)frame->linesize[i];
    }
    return gpu_download(context, &picture);
}

static enum media_result convert(struct decoder *decoder, struct picture *picture)
{
    const struct source_spec *spec = decoder->spec;
    enum AVPixelFormat format = decoder->frame->format, wanted = wanted_format(spec, format);
    const char *name = av_get_pix_fmt_name(format);

    if (pixels_same_format(wanted) == pixels_same_format(format))
        return MEDIA_OK;
    if (gpu_of_picture(picture) && download(decoder->context, *picture, decoder->frame))
        return MEDIA_ERROR;
    picture->queue = NULL;
    picture->surface = NULL;

    int result = pixels_convert(&decoder->scaler, &decoder->frame, wanted);
    if (result < 0)
        return fail(decoder, "convert the pixels of", result);
    if (!spec->output_format && !spec->gpu_formats && name != decoder->said.converted_from)
        media_say(decoder->context, MEDIA_EVENT, "converting %s, which rings do not have, to %s",
                  name, av_get_pix_fmt_name(wanted));
    decoder->said.converted_from = name;
    return MEDIA_OK;
}

static enum media_result describe(struct decoder *decoder, struct picture *picture)
{
    struct hardware *hardware = &decoder->hardware;
    bool by_gpu = hardware_api_of(decoder->frame);

    decoder->failed_keys = 0;
    hardware->has_decoded = true;
    decoder->api = hardware_api_of(decoder->frame);
    if (!by_gpu && *hardware->refusal.chars &&
        strcmp(hardware->refusal.chars, decoder->said.why_cpu.chars) != 0) {
        media_say(decoder->context, MEDIA_EVENT, "decoding on the CPU: %s",
                  hardware->refusal.chars);
        decoder->said.why_cpu = hardware->refusal;
    }
    if (still_would_clip(decoder->frame))
        return media_fail(decoder->context,
                          "%s has floating-point samples outside 0 to 1, which would be clipped: "
                          "publish it from a program, as a float32 tensor",
                          decoder->name);

    enum media_result status = by_gpu ? hardware_take(hardware, decoder->frame, picture) : MEDIA_OK;
    if (!status)
        status = convert(decoder, picture);
    return status ? status
                  : media_check(decoder->context, pixels_describe(decoder->frame, picture));
}

enum media_result decoder_receive(struct decoder *decoder, struct picture *picture)
{
    *picture = (struct picture){0};
    vulkan_enter(decoder->hardware.vulkan);
    for (;;) {
        int result = avcodec_receive_frame(decoder->codec, decoder->frame);

        if (result == AVERROR_EOF || result == AVERROR(EAGAIN))
            return result == AVERROR_EOF || decoder->drained ? MEDIA_END : MEDIA_OK;
        if (result == AVERROR(ENOMEM) || media_interrupted(decoder->context))
            return fail(decoder, "decode", result);
        if (result < 0)
            damage_note_error(&decoder->damage, decoder->codec);
        else if (damage_judge_frame(&decoder->damage, decoder->codec, decoder->frame))
            return describe(decoder, picture);
    }
}
