/* The life of a decoder, and what all kinds of input share. */
#include "media/ffmpeg/decoder.h"

#include "media/clock.h"

#include <libavutil/avstring.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_SILENCE (10 * SECOND)

/* Some cameras start their encoder only when they are asked for the stream. */
#define SHORTEST_START (4 * SECOND)

/* For RTSP's TEARDOWN, without which a camera keeps one of its few sessions for a minute. */
#define FAREWELL (100 * MILLISECOND)

/* The sum or difference of two such times cannot overflow. */
#define LARGEST_TIME (INT64_MAX / 2)

void decoder_limit_silence(struct decoder *decoder)
{
    const struct source_spec *spec = decoder->spec;

    if (spec->silence_ns) {
        decoder->silence_ns = spec->silence_ns;
        decoder->patience_ns = FFMAX(spec->silence_ns, SHORTEST_START);
    } else {
        decoder->silence_ns = spec->timeout_ns < 0 ? DEFAULT_SILENCE : FFMAX(spec->timeout_ns, 1);
        decoder->patience_ns = decoder->silence_ns;
    }
}

bool decoder_should_give_up(struct decoder *decoder)
{
    if (decoder->probed_io && decoder->probed_io->bytes_read != decoder->probed_bytes) {
        decoder->probed_bytes = decoder->probed_io->bytes_read;
        decoder->waiting_since_ns = now_ns();
    }
    if (decoder->patience_ns && now_ns() - decoder->waiting_since_ns > decoder->patience_ns)
        decoder->timed_out = true;
    return decoder->timed_out || (!decoder->closing && media_interrupted(decoder->context));
}

int decoder_interrupt_callback(void *decoder)
{
    return decoder_should_give_up(decoder);
}

enum media_result decoder_fail(struct decoder *decoder, const char *action, int code,
                               const char *remedy)
{
    if (decoder->input && decoder->input->status)
        return decoder->input->status;
    if (media_interrupted(decoder->context))
        return MEDIA_END;
    if (decoder->timed_out)
        return media_timed_out(decoder->context, decoder->name, decoder->patience_ns);
    return media_fail(decoder->context, "cannot %s %s: %s%s", action, decoder->name,
                      log_explain(&decoder->log, code).chars, remedy);
}

enum media_result decoder_new(const struct decoder_options *options, struct decoder **result)
{
    struct decoder *decoder = *result = calloc(1, sizeof *decoder);

    if (!decoder)
        return media_fail(options->context, "out of memory");
    decoder->context = options->context;
    decoder->spec = options->spec;
    snprintf(decoder->name, sizeof decoder->name, "%s", options->name);
    decoder->codec = avcodec_alloc_context3(NULL);
    decoder->packet = av_packet_alloc();
    decoder->decoded = av_frame_alloc();
    if (!decoder->codec || !decoder->packet || !decoder->decoded)
        return media_fail(options->context, "out of memory");
    return MEDIA_OK;
}

void decoder_close_container(struct decoder *decoder)
{
    packets_close(&decoder->packets);
    avformat_close_input(&decoder->container);
    decoder->stream = NULL;
    if (decoder->io)
        av_free(decoder->io->buffer);
    avio_context_free(&decoder->io);
}

void decoder_close(struct decoder *decoder)
{
    sws_freeContext(decoder->scaler);
    decoder_close_codec(decoder);
    av_frame_free(&decoder->decoded);
    av_packet_free(&decoder->packet);

    decoder->closing = true;
    decoder->timed_out = false;
    decoder->patience_ns = FAREWELL;
    decoder->waiting_since_ns = now_ns();
    decoder_close_container(decoder);
    free(decoder);
}

void decoder_add_rate(const struct decoder *decoder, AVDictionary **settings)
{
    struct ratio rate = decoder->spec->rate;

    if (rate.num)
        av_dict_set(settings, "framerate", text_format("%u/%u", rate.num, rate.den).chars, 0);
}

int decoder_new_container(struct decoder *decoder)
{
    avformat_close_input(&decoder->container);
    decoder->log = (struct log_capture){.discreet = decoder->log.discreet};
    decoder->container = avformat_alloc_context();
    if (!decoder->container)
        return AVERROR(ENOMEM);
    decoder->container->interrupt_callback = (AVIOInterruptCB){decoder_interrupt_callback, decoder};
    return 0;
}

int decoder_open_container(struct decoder *decoder, const char *url, input_format *format,
                           AVDictionary *settings)
{
    decoder->waiting_since_ns = now_ns();
    int result = avformat_open_input(&decoder->container, url, format, &settings);

    decoder->log.container = decoder->container;
    av_dict_free(&settings);
    return result;
}

int decoder_choose_stream(struct decoder *decoder)
{
    int index = av_find_best_stream(decoder->container, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);

    if (index >= 0)
        decoder->stream = decoder->container->streams[index];
    return index;
}

enum media_result decoder_fail_to_find_video(struct decoder *decoder, int code)
{
    return decoder_fail(decoder, "find video in", code,
                        decoder->input ? ". For raw frames, give --format and --size" : "");
}

enum media_result decoder_find_video(struct decoder *decoder, bool probe)
{
    int result = 0;

    if (probe) {
        decoder->waiting_since_ns = now_ns();
        decoder->probed_io = decoder->container->pb;
        result = avformat_find_stream_info(decoder->container, NULL);
        decoder->probed_io = NULL;
    }
    if (result >= 0)
        result = decoder_choose_stream(decoder);
    /* The first packet may bring the stream itself, or its codec's settings. */
    if (!probe && (result >= 0 || (decoder->container->ctx_flags & AVFMTCTX_NOHEADER))) {
        packets_peek(decoder, 0);
        result = decoder->stream ? 0 : decoder->packets.error;
    }
    return result < 0 ? decoder_fail_to_find_video(decoder, result) : decoder_open_codec(decoder);
}

bool decoder_reads(const struct decoder *decoder, const char *format)
{
    return av_match_name(format, decoder->container->iformat->name);
}

int64_t decoder_time_ns(const struct decoder *decoder, int64_t time)
{
    if (time == AV_NOPTS_VALUE)
        return GPURING_NO_TIME;

    int64_t ns = av_rescale_q(time, decoder->stream->time_base, (AVRational){1, SECOND});
    return ns > -LARGEST_TIME && ns < LARGEST_TIME ? ns : GPURING_NO_TIME;
}

enum media_result decoder_finish_remote(struct decoder *decoder, bool meant)
{
    bool failed = decoder->read_error != AVERROR_EOF;

    if ((failed && !decoder->live) || decoder->timed_out || media_interrupted(decoder->context))
        return decoder_fail(decoder, "read to the end of", decoder->read_error, "");
    if (decoder->damage.left_out)
        media_say(decoder->context, MEDIA_EVENT, "%s could not be decoded",
                  text_count(decoder->damage.left_out, "frame").chars);
    if (meant && !failed)
        return MEDIA_END;
    return media_fail(decoder->context, "lost %s: %s", decoder->name,
                      failed && decoder->read_error != AVERROR(EIO)
                          ? av_err2str(decoder->read_error)
                          : "the stream broke off");
}
