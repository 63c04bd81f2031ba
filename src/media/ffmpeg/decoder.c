/* The life of a decoder, and what all kinds of input share. */
#include "media/ffmpeg/decoder.h"

#include "media/clock.h"

#include <stdio.h>
#include <stdlib.h>

bool decoder_should_give_up(struct decoder *decoder)
{
    int64_t timeout_ns = decoder->spec->timeout_ns;

    if (!decoder->input && timeout_ns >= 0)
        decoder->timed_out = now_ns() - decoder->waiting_since_ns > timeout_ns;
    return media_interrupted(decoder->context) || decoder->timed_out;
}

static int should_give_up(void *decoder)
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
        return media_timed_out(decoder->context, decoder->name, decoder->spec->timeout_ns);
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
    decoder->container = avformat_alloc_context();
    decoder->codec = avcodec_alloc_context3(NULL);
    decoder->packet = av_packet_alloc();
    decoder->decoded = av_frame_alloc();
    if (!decoder->container || !decoder->codec || !decoder->packet || !decoder->decoded)
        return media_fail(options->context, "out of memory");
    decoder->container->interrupt_callback = (AVIOInterruptCB){should_give_up, decoder};
    return MEDIA_OK;
}

void decoder_close(struct decoder *decoder)
{
    sws_freeContext(decoder->scaler);
    decoder_close_codec(decoder);
    av_frame_free(&decoder->decoded);
    av_packet_free(&decoder->packet);
    avformat_close_input(&decoder->container);
    if (decoder->io)
        av_free(decoder->io->buffer);
    avio_context_free(&decoder->io);
    free(decoder);
}

void decoder_add_rate(const struct decoder *decoder, AVDictionary **settings)
{
    struct ratio rate = decoder->spec->rate;

    if (rate.num)
        av_dict_set(settings, "framerate", text_format("%u/%u", rate.num, rate.den).chars, 0);
}

static enum media_result start(struct decoder *decoder, const char *url, input_format *format,
                               AVDictionary **settings)
{
    decoder->waiting_since_ns = now_ns();
    int result = avformat_open_input(&decoder->container, url, format, settings);
    if (result < 0 && !decoder->input)
        return decoder_fail(decoder, "open", result, "");

    decoder->waiting_since_ns = now_ns();
    decoder->log.container = decoder->container;
    if (result >= 0)
        result = avformat_find_stream_info(decoder->container, NULL);
    if (result >= 0)
        result = av_find_best_stream(decoder->container, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);
    if (result < 0)
        return decoder_fail(decoder, "find video in", result,
                            decoder->input ? ". For raw frames, give --format and --size" : "");

    decoder->stream = decoder->container->streams[result];
    return decoder_open_codec(decoder);
}

enum media_result decoder_start(struct decoder *decoder, const char *url, input_format *format,
                                AVDictionary *settings)
{
    log_capture_begin(&decoder->log);
    enum media_result status = start(decoder, url, format, &settings);
    log_capture_end();
    av_dict_free(&settings);
    return status;
}

enum media_result decoder_finish_live(struct decoder *decoder)
{
    if (decoder->read_error != AVERROR_EOF || decoder_should_give_up(decoder))
        return decoder_fail(decoder, "read to the end of", decoder->read_error, "");
    if (decoder->damaged)
        media_say(decoder->context, MEDIA_EVENT, "%s could not be decoded",
                  text_count(decoder->damaged, "frame").chars);
    return MEDIA_END;
}
