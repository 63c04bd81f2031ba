/* The source that FFmpeg reads. It alone joins a demuxer to a decoder: packets go from the one to
 * the other, and each picture is described from what both know. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"
#include "media/ffmpeg/live.h"
#include "media/ffmpeg/orientation.h"
#include "media/ffmpeg/packet_tap.h"
#include "media/ffmpeg/pixels.h"

struct encoded {
    struct log_capture log;
    struct demuxer *demuxer;
    struct packet_tap tap;
    struct decoder decoder;
    struct live_clock clock;
    uint8_t orientation; /* of the last picture */
};

static enum media_result open_encoded(struct source *source)
{
    static const struct demuxer_kind *const kinds[] = {[PATH_FILE] = &file_demuxer,
                                                       [PATH_SERIES] = &series_demuxer,
                                                       [PATH_URL] = &network_demuxer,
                                                       [PATH_CAMERA] = &v4l2_demuxer};
    struct encoded *encoded = source->state;
    struct decoder *decoder = &encoded->decoder;

    decoder->context = source->context;
    decoder->spec = &source->spec;
    decoder->name = source->name;
    decoder->log = &encoded->log;

    /* Not every container can seek, so each pass of a loop has a new one. */
    demuxer_close(encoded->demuxer);
    log_capture_begin(&encoded->log);
    enum media_result status =
        demuxer_open(kinds[source->path_type], source, &encoded->log, &encoded->demuxer);
    if (!status)
        status = decoder_start(decoder, demuxer_stream(encoded->demuxer));
    if (!status)
        packet_tap_start(&encoded->tap, encoded->demuxer);
    log_capture_end();
    return status;
}

static void close_encoded(struct source *source)
{
    struct encoded *encoded = source->state;

    decoder_close(&encoded->decoder);
    packet_tap_close(&encoded->tap);
    demuxer_close(encoded->demuxer);
}

/* Damage is ordinary on a network. In a file it is a failure, once the rest is delivered. */
static enum media_result finish(struct source *source, struct encoded *encoded)
{
    const struct damage *damage = &encoded->decoder.damage;
    struct text left_out = text_count(damage->left_out, "frame");
    enum media_result status = encoded->demuxer->kind->finish(encoded->demuxer);

    if (!status && !damage->started && encoded->decoder.first_error &&
        (damage->first_key_serial || damage->last_serial == 1))
        return decoder_explain_no_frames(&encoded->decoder);
    if (source->path_type == PATH_URL || source->path_type == PATH_CAMERA) {
        if (damage->left_out && (status == MEDIA_OK || status == MEDIA_ERROR))
            media_say(source->context, MEDIA_EVENT, "%s could not be decoded", left_out.chars);
    } else if (!status && damage->left_out) {
        status = media_fail(source->context, "%s is damaged or cut off: %s left out", source->name,
                            left_out.chars);
    } else if (!status && damage->before_key && !damage->started) {
        status = media_fail(source->context,
                            "%s is damaged or cut off: it holds no whole key frame", source->name);
    }
    return status ? status : MEDIA_END;
}

static enum media_result decode(struct source *source, struct encoded *encoded)
{
    for (;;) {
        enum media_result status = decoder_receive(&encoded->decoder, &source->picture);

        if (status || source->picture.size)
            return status == MEDIA_END ? finish(source, encoded) : status;

        struct packet *packet = demuxer_next(encoded->demuxer);
        if (packet)
            packet_tap_take(&encoded->tap, encoded->demuxer, packet);
        status = decoder_send(&encoded->decoder, packet);
        if (packet)
            demuxer_release(encoded->demuxer);
        if (status)
            return status;
    }
}

static void store_ratio(AVRational ratio, uint32_t *num, uint32_t *den)
{
    if (ratio.num > 0 && ratio.den > 0) {
        *num = (uint32_t)ratio.num;
        *den = (uint32_t)ratio.den;
    }
}

static void describe_from_stream(struct source *source, struct encoded *encoded)
{
    struct gpuring_image *image = &source->picture.desc.image;
    struct demuxer *demuxer = encoded->demuxer;
    AVFrame *frame = encoded->decoder.frame;
    AVRational rate = source->live
                          ? live_rate(&encoded->clock, demuxer, encoded->decoder.codec->framerate)
                          : av_guess_frame_rate(demuxer->container, demuxer->stream, frame);

    store_ratio(rate, &image->rate_num, &image->rate_den);
    store_ratio(av_guess_sample_aspect_ratio(demuxer->container, demuxer->stream, frame),
                &image->aspect_num, &image->aspect_den);
    image->orientation = demuxer->orientation > GPURING_UPRIGHT
                             ? demuxer->orientation
                             : orientation_of(demuxer->stream, frame);
    if (!image->orientation)
        image->orientation = encoded->decoder.damage.packet.orientation;
    if (image->orientation > GPURING_UPRIGHT && image->orientation != encoded->orientation)
        media_say(source->context, MEDIA_EVENT,
                  "the pixels stay as stored, and their orientation says: %s to see them upright",
                  text_orientation(image->orientation));
    encoded->orientation = image->orientation;
}

static void set_facts(struct source *source, struct encoded *encoded)
{
    struct decoder *decoder = &encoded->decoder;
    struct damage *damage = &decoder->damage;
    const struct gpuring_image *image = &source->picture.desc.image;
    int64_t period_ns = image->rate_num ? SECOND * image->rate_den / image->rate_num : 0;
    struct picture_facts *facts = &source->facts;

    if (!damage->started && damage->before_key && damage->first_key_serial && !source->live &&
        damage->packet.key)
        media_say(source->context, MEDIA_EVENT, "%s starts between key frames: leaving out %s",
                  source->name, text_count(damage->before_key, "frame").chars);
    facts->source_time_ns =
        demuxer_time_ns(encoded->demuxer, decoder->frame->best_effort_timestamp);
    if (source->live)
        source->moments = live_set_times(&encoded->clock, encoded->demuxer,
                                         decoder->codec->framerate, &damage->packet, facts);
    facts->damaged = damage->damaged;
    source->missed = damage_count_missed(damage, facts->source_time_ns, period_ns);
    source->packet = (struct packet_mark){.serial = damage->packet.serial,
                                          .key = damage->packet.key,
                                          .after_gap = source->missed,
                                          .reorders = decoder->codec->has_b_frames};
    source->decoded_by = decoder->api ? GPURING_DECODER_GPU : GPURING_DECODER_CPU;
    source->decoder_api = decoder->api;
}

static enum media_result next_encoded(struct source *source)
{
    struct encoded *encoded = source->state;

    log_capture_begin(&encoded->log);
    enum media_result status = decode(source, encoded);
    if (!status) {
        describe_from_stream(source, encoded);
        set_facts(source, encoded);
    }
    log_capture_end();
    return status;
}

static enum media_result read_encoded(struct source *source)
{
    pixels_copy_to_picture(((struct encoded *)source->state)->decoder.frame, &source->picture);
    return MEDIA_OK;
}

const struct source_kind encoded_source = {
    .state_size = sizeof(struct encoded),
    .open = open_encoded,
    .close = close_encoded,
    .next = next_encoded,
    .read = read_encoded,
};
