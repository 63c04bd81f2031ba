#include "media/ffmpeg/decoder.h"

#include "media/clock.h"
#include "media/ffmpeg/pixels.h"

#include <libavutil/intreadwrite.h>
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

static enum media_result refuse_samples(struct decoder *decoder, const char *what)
{
    bool is_tiff = decoder->codec->codec_id == AV_CODEC_ID_TIFF;

    return media_fail(
        decoder->context, "%s has %s: publish it from a program, as a tensor%s", decoder->name,
        what, is_tiff ? ". In Python, that is producer.publish(tifffile.imread(FILE))" : "");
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
    /* A failed GPU refuses everything, and must not pass for one that lacks this decoder. */
    if (*hardware->refusal.chars && hardware_is_required(hardware))
        return hardware_check(hardware) ? MEDIA_ERROR : refuse(decoder, hardware->refusal.chars);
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

static void note_error(struct decoder *decoder, int error)
{
    damage_note_error(&decoder->damage, decoder->codec);
    if (!decoder->first_error) {
        decoder->first_error = error;
        decoder->first_complaint = decoder->log->last_error;
    }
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
    if (decoder->keeps_codec && holds_none)
        return MEDIA_OK;

    /* With frame threads, this may be where a packet's failure shows. */
    enum media_result status = send_to_codec(decoder, NULL, &error);
    if (!status && error < 0 && error != AVERROR_EOF &&
        decoder->codec->active_thread_type & FF_THREAD_FRAME)
        note_error(decoder, error);
    return status;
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

enum media_result decoder_explain_no_frames(struct decoder *decoder)
{
    if (decoder->still.samples == SAMPLES_FLOAT)
        return refuse_samples(decoder, STILL_UNREAD_FLOATS);
    if (decoder->still.sample_bits > 16)
        return refuse_samples(decoder, STILL_UNREAD_INTEGERS);
    decoder->log->last_error = decoder->first_complaint;
    return media_fail(decoder->context,
                      "%s is damaged or cut off, or of a kind that FFmpeg cannot decode: %s",
                      decoder->name, log_explain(decoder->log, decoder->first_error).chars);
}

/* A live source never ends, so one of which nothing can be decoded would wait without a word. */
static enum media_result note_refusal(struct decoder *decoder, bool key, int error)
{
    note_error(decoder, error);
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

static enum media_result check_still(struct decoder *decoder)
{
    const struct tiff_facts *still = &decoder->still;

    if (still->unread_form)
        return media_fail(decoder->context,
                          "%s is %s, which FFmpeg does not read: convert it, as with 'tiffcp -s -c "
                          "lzw FILE plain.tif'",
                          decoder->name, still->unread_form);
    if (still->has_more_pages && !decoder->said.more_pages)
        media_say(decoder->context, MEDIA_EVENT,
                  "%s has several pages, and only the first is read; 'tiffsplit' parts them",
                  decoder->name);
    decoder->said.more_pages |= still->has_more_pages;
    return MEDIA_OK;
}

enum media_result decoder_send(struct decoder *decoder, struct packet *packet)
{
    int error = AVERROR_INVALIDDATA;

    if (!packet)
        return drain(decoder);
    if (decoder->resumed && !add_parameter_sets(packet->data, decoder->stream.codec))
        return fail(decoder, "decode", AVERROR(ENOMEM));
    decoder->resumed = false;
    decoder->still = still_facts(decoder->codec->codec_id, packet->data);
    packet->facts.orientation = decoder->still.orientation;
    damage_note_packet(&decoder->damage, decoder->codec, packet);

    /* V4L2 gives an empty packet for a spoilt frame, which a codec would take for the end. */
    if (!packet->data->size)
        return note_refusal(decoder, packet->facts.key, error);
    mention_rescaling(decoder, packet->data);
    enum media_result status = check_still(decoder);
    if (!status)
        status = send_to_codec(decoder, packet->data, &error);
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
    if (!spec->output_format && !spec->gpu_formats && name != decoder->said.converted_from &&
        !decoder->said.all_conversions)
        media_say(decoder->context, MEDIA_EVENT, "converting %s, which rings do not have, to %s",
                  name, av_get_pix_fmt_name(wanted));
    decoder->said.converted_from = name;
    return MEDIA_OK;
}

/* The GPU copies whole pairs of rows and columns. */
static void crop_as_container_says(const AVCodecParameters *header, AVFrame *frame, bool by_gpu)
{
    const uint8_t *crop = container_crop(header);
    size_t mask = by_gpu ? ~(size_t)1 : ~(size_t)0;

    if (!crop || frame->width - (int)frame->crop_left != header->width ||
        frame->height - (int)frame->crop_top != header->height ||
        (int64_t)AV_RL32(crop) + AV_RL32(crop + 4) >= header->height ||
        (int64_t)AV_RL32(crop + 8) + AV_RL32(crop + 12) >= header->width)
        return;
    frame->crop_top += AV_RL32(crop) & mask;
    frame->crop_bottom += AV_RL32(crop + 4) & mask;
    frame->crop_left += AV_RL32(crop + 8) & mask;
    frame->crop_right += AV_RL32(crop + 12) & mask;
    av_frame_apply_cropping(frame, AV_FRAME_CROP_UNALIGNED);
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
    const char *unfit = still_unfit_samples(decoder->frame, decoder->still.samples);
    if (unfit)
        return refuse_samples(decoder, unfit);
    crop_as_container_says(decoder->stream.codec, decoder->frame, by_gpu);

    enum media_result status = by_gpu ? hardware_take(hardware, decoder->frame, picture) : MEDIA_OK;
    /* As nvdec_lend() gives it. */
    if (by_gpu && decoder->frame->format == AV_PIX_FMT_NV16)
        decoder->frame->format = AV_PIX_FMT_NV12;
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
            note_error(decoder, result);
        else if (damage_judge_frame(&decoder->damage, decoder->codec, decoder->frame))
            return describe(decoder, picture);
    }
}
