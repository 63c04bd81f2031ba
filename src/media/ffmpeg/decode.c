/* The loop from packets to frames. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/pixels.h"

/* Gives the codec one more packet, or tells it that there are no more. */
static void feed_codec(struct decoder *decoder)
{
    AVPacket *packet = decoder->packet;
    int result =
        decoder_should_give_up(decoder) ? AVERROR_EXIT : av_read_frame(decoder->container, packet);

    if (result == AVERROR(EAGAIN)) {
        media_sleep(decoder->context, MILLISECOND);
    } else if (result < 0) {
        decoder->read_error = result;
        decoder_send_packet(decoder, NULL);
    } else if (packet->stream_index == decoder->stream->index) {
        decoder->damaged +=
            (packet->flags & AV_PKT_FLAG_CORRUPT) || decoder_send_packet(decoder, packet) < 0;
    }
    av_packet_unref(packet);
}

static enum media_result decode(struct decoder *decoder)
{
    decoder->waiting_since_ns = now_ns();
    while (!decoder->codec_failure) {
        int result = avcodec_receive_frame(decoder->codec, decoder->decoded);

        if (result == AVERROR_EOF || (result == AVERROR(EAGAIN) && decoder->read_error))
            return decoder->finish(decoder);
        if (result == AVERROR(EAGAIN))
            feed_codec(decoder);
        else if (result == AVERROR(ENOMEM) || media_interrupted(decoder->context))
            return decoder_fail(decoder, "decode", result, "");
        else if (result < 0 || decoder->decoded->decode_error_flags)
            decoder->damaged++;
        else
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

enum media_result decoder_next(struct decoder *decoder, struct picture *picture,
                               struct decoded_frame *decoded)
{
    struct gpuring_image *image = &picture->desc.image;
    AVFrame *frame = decoder->decoded;

    *decoded = (struct decoded_frame){.time_ns = GPURING_NO_TIME};
    log_capture_begin(&decoder->log);
    enum media_result status = decode(decoder);
    if (!status)
        status = decoder_describe(decoder, picture, decoded);
    log_capture_end();
    if (status)
        return status;

    image->interlace = pixels_interlace(frame);
    store_ratio(av_guess_frame_rate(decoder->container, decoder->stream, frame), &image->rate_num,
                &image->rate_den);
    store_ratio(av_guess_sample_aspect_ratio(decoder->container, decoder->stream, frame),
                &image->aspect_num, &image->aspect_den);

    if (frame->best_effort_timestamp != AV_NOPTS_VALUE)
        decoded->time_ns = av_rescale_q(frame->best_effort_timestamp, decoder->stream->time_base,
                                        (AVRational){1, SECOND});
    return MEDIA_OK;
}
