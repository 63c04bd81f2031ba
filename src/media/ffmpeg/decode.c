/* The loop from packets to frames. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/orientation.h"
#include "media/ffmpeg/pixels.h"

#define FAILED_KEY_FRAMES 3

static void mention_rescaling(struct decoder *decoder, const AVPacket *packet)
{
    unsigned largest = still_rescaled_from(decoder, packet);

    if (largest && largest != decoder->rescaled_from)
        media_say(decoder->context, MEDIA_EVENT,
                  "the samples of %s go up to %u (its maxval), and are rescaled to go up to %u",
                  decoder->name, largest, largest > UINT8_MAX ? UINT16_MAX : UINT8_MAX);
    decoder->rescaled_from = largest;
}

/* A live source never ends, so one of which nothing can be decoded would wait without a word. */
static void note_refusal(struct decoder *decoder, const struct packet_facts *facts, int error)
{
    damage_note_error(&decoder->damage, decoder->codec);
    if (!decoder->live || !facts->key)
        return;
    if (!decoder->failed_keys++)
        decoder->failing_since_ns = now_ns();
    if (decoder->failed_keys >= FAILED_KEY_FRAMES &&
        now_ns() - decoder->failing_since_ns > decoder->silence_ns)
        decoder->codec_failure = decoder_fail(decoder, "decode any frame of", error, "");
}

/* Gives the codec one more packet, or tells it that there are no more. */
static void feed_codec(struct decoder *decoder)
{
    AVPacket *packet = decoder->packet;
    struct packet_facts facts;

    if (media_interrupted(decoder->context) || !packets_take(decoder, &facts)) {
        decoder->read_error = decoder->packets.error ? decoder->packets.error : AVERROR_EXIT;
        decoder_drain(decoder);
        return;
    }
    if (!still_is_attachment(decoder, packet)) {
        damage_note_packet(&decoder->damage, decoder->codec, packet, &facts);
        if (packet->size)
            mention_rescaling(decoder, packet);
        /* V4L2 gives an empty packet for a spoilt frame, and a codec would take that for the end.
         */
        int result = packet->size ? decoder_send_packet(decoder, packet) : AVERROR_INVALIDDATA;
        if (result < 0 && !decoder->codec_failure)
            note_refusal(decoder, &facts, result);
    }
    av_packet_unref(packet);
}

static enum media_result decode(struct decoder *decoder, struct frame_verdict *verdict)
{
    while (!decoder->codec_failure) {
        int result = avcodec_receive_frame(decoder->codec, decoder->decoded);

        if (result == AVERROR_EOF || (result == AVERROR(EAGAIN) && decoder->read_error))
            return decoder->finish(decoder);
        if (result == AVERROR(EAGAIN))
            feed_codec(decoder);
        else if (result == AVERROR(ENOMEM) || media_interrupted(decoder->context))
            return decoder_fail(decoder, "decode", result, "");
        else if (result < 0)
            damage_note_error(&decoder->damage, decoder->codec);
        else if (damage_judge_frame(&decoder->damage, decoder->codec, decoder->decoded, verdict))
            return MEDIA_OK;
    }
    return decoder->codec_failure;
}

static void store_ratio(AVRational ratio, uint32_t *num, uint32_t *den)
{
    if (ratio.num > 0 && ratio.den > 0) {
        *num = (uint32_t)ratio.num;
        *den = (uint32_t)ratio.den;
    }
}

static void describe_from_stream(struct decoder *decoder, struct gpuring_image *image)
{
    AVFrame *frame = decoder->decoded;
    AVRational rate = decoder->live
                          ? decoder_live_rate(decoder)
                          : av_guess_frame_rate(decoder->container, decoder->stream, frame);

    image->interlace = pixels_interlace(frame);
    image->orientation = orientation_of(decoder->stream, frame);
    store_ratio(rate, &image->rate_num, &image->rate_den);
    store_ratio(av_guess_sample_aspect_ratio(decoder->container, decoder->stream, frame),
                &image->aspect_num, &image->aspect_den);
}

static void place_in_time(struct decoder *decoder, const struct frame_verdict *verdict,
                          const struct gpuring_image *image, struct decoded_frame *decoded)
{
    int64_t period_ns = image->rate_num ? SECOND * image->rate_den / image->rate_num : 0;

    decoded->time_ns = decoder_time_ns(decoder, decoder->decoded->best_effort_timestamp);
    if (decoder->live)
        decoder_stamp_live(decoder, &verdict->facts, decoded);
    decoded->damaged = verdict->damaged;
    decoded->missed = damage_count_missed(&decoder->damage, verdict, decoded->time_ns, period_ns);
}

static enum media_result next(struct decoder *decoder, struct picture *picture,
                              struct decoded_frame *decoded)
{
    const struct damage *damage = &decoder->damage;
    struct frame_verdict verdict = {0};
    enum media_result status = decode(decoder, &verdict);

    if (status)
        return status;
    decoder->failed_keys = 0;
    if (still_would_clip(decoder->decoded))
        return media_fail(decoder->context,
                          "%s has floating-point samples outside 0 to 1, which would be clipped: "
                          "publish it from a program, as a float32 tensor",
                          decoder->name);
    status = decoder_describe(decoder, picture, decoded);
    if (status)
        return status;

    if (!damage->started && damage->before_key && damage->first_key_serial && !decoder->live &&
        verdict.facts.key)
        media_say(decoder->context, MEDIA_EVENT, "%s starts between key frames: leaving out %s",
                  decoder->name, text_count(damage->before_key, "frame").chars);
    describe_from_stream(decoder, &picture->desc.image);
    place_in_time(decoder, &verdict, &picture->desc.image, decoded);
    return MEDIA_OK;
}

enum media_result decoder_next(struct decoder *decoder, struct picture *picture,
                               struct decoded_frame *decoded)
{
    *decoded = (struct decoded_frame){.time_ns = GPURING_NO_TIME};
    log_capture_begin(&decoder->log);
    enum media_result status = next(decoder, picture, decoded);
    log_capture_end();
    return status;
}

bool decoder_is_live(const struct decoder *decoder)
{
    return decoder->live;
}
