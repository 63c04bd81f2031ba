/* Reads the video's packets, a few ahead where need be, and notes what is known of each. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"

#include <string.h>

/* A parser gives out a frame when it meets the start of the next one, so whatever comes with a
 * packet may concern the next. */
static bool lags_a_frame(const struct decoder *decoder)
{
    const AVCodecParserContext *parser = av_stream_get_parser(decoder->stream);

    return parser && !(parser->flags & PARSER_FLAG_COMPLETE_FRAMES);
}

static int read_video(struct decoder *decoder, AVPacket *packet)
{
    decoder->waiting_since_ns = now_ns();
    while (!decoder_should_give_up(decoder)) {
        int result = av_read_frame(decoder->container, packet);

        if (result == AVERROR(EAGAIN)) {
            media_sleep(decoder->context, MILLISECOND);
            continue;
        }
        /* Some containers announce a stream only with its first packet. */
        if (result >= 0 && !decoder->stream)
            decoder_choose_stream(decoder);
        if (result < 0 || (decoder->stream && packet->stream_index == decoder->stream->index))
            return result;
        av_packet_unref(packet);
    }
    return AVERROR_EXIT;
}

static int read_another(struct decoder *decoder, struct read_packet *read)
{
    struct packets *packets = &decoder->packets;

    if (!read->packet && !(read->packet = av_packet_alloc()))
        return AVERROR(ENOMEM);
    int result = read_video(decoder, read->packet);
    if (result < 0)
        return result;

    bool lost = log_take_event(&decoder->log, LOG_DATA_LOST);
    bool in_mid_frame = lost && lags_a_frame(decoder) && !decoder_reads(decoder, "hls");
    read->facts = (struct packet_facts){
        .key = read->packet->flags & AV_PKT_FLAG_KEY,
        .broken = (read->packet->flags & AV_PKT_FLAG_CORRUPT) || in_mid_frame,
        .after_loss = lost,
    };
    if (read->packet->pos >= 0)
        packets->last_position = read->packet->pos;
    if (decoder->live) {
        read->facts.camera_clock_ns =
            camera_clock_follow(&decoder->camera_clock, decoder->container, read->packet,
                                decoder_time_ns(decoder, read->packet->pts));
        /* Silence flushes out the frame that came before it. */
        read->facts.arrival_ns = decoder->timed_out ? decoder->waiting_since_ns : now_ns();
    }
    if (!decoder->timed_out)
        decoder->patience_ns = decoder->silence_ns;
    return 0;
}

struct read_packet *packets_peek(struct decoder *decoder, unsigned index)
{
    struct packets *packets = &decoder->packets;

    while (index >= packets->count && packets->count < MAX_PACKETS_AHEAD && !packets->error) {
        packets->error = read_another(decoder, &packets->ahead[packets->count]);
        packets->count += !packets->error;
    }
    return index < packets->count ? &packets->ahead[index] : NULL;
}

/* Where whole MPEG-TS segments are joined, the continuity counter jumps as it does after a loss,
 * and one of the two packets before the new segment's key frame is blamed. */
static bool is_at_a_join(struct decoder *decoder)
{
    if (!decoder_reads(decoder, "mpegts") && !decoder_reads(decoder, "hls"))
        return false;
    for (unsigned i = 1; i <= 2; i++) {
        const struct read_packet *later = packets_peek(decoder, i);

        if (later && later->facts.key && !later->facts.broken)
            return true;
    }
    return false;
}

bool packets_take(struct decoder *decoder, struct packet_facts *facts)
{
    struct packets *packets = &decoder->packets;
    struct read_packet *next = packets_peek(decoder, 0);

    if (!next)
        return false;
    if (next->facts.broken && !next->facts.after_loss && is_at_a_join(decoder))
        next->facts.broken = false;

    struct read_packet taken = *next;
    *facts = taken.facts;
    av_packet_move_ref(decoder->packet, taken.packet);
    memmove(next, next + 1, --packets->count * sizeof *next);
    packets->ahead[packets->count] = taken;
    return true;
}

void packets_close(struct packets *packets)
{
    for (unsigned i = 0; i < MAX_PACKETS_AHEAD; i++)
        av_packet_free(&packets->ahead[i].packet);
    *packets = (struct packets){0};
}
