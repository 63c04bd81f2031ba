#include "media/ffmpeg/demuxer.h"

#include "media/clock.h"
#include "media/ffmpeg/heif.h"
#include "media/ffmpeg/still.h"
#include "media/ffmpeg/tile_grid.h"

#include <libavutil/avstring.h>
#include <stdlib.h>
#include <string.h>

#define IO_BUFFER_SIZE 65536
#define DEFAULT_SILENCE (10 * SECOND)

/* Some cameras start their encoder only when they are asked for the stream. */
#define SHORTEST_START (4 * SECOND)

/* For RTSP's TEARDOWN, without which a camera keeps one of its few sessions for a minute. */
#define TIME_TO_CLOSE (100 * MILLISECOND)

/* FFmpeg asks whether to give up every 100 ms. After longer than this, we were not listening. */
#define LONGEST_LOOK_AWAY (400 * MILLISECOND)

/* Reading what has come already takes less. */
#define SHORTEST_WAIT (5 * MILLISECOND)

/* The sum or difference of two such times cannot overflow. */
#define LARGEST_TIME (INT64_MAX / 2)

/* == Deadlines and failures == */

void demuxer_limit_silence(struct demuxer *demuxer)
{
    const struct source_spec *spec = &demuxer->source->spec;
    struct silence *silence = &demuxer->silence;

    if (spec->silence_ns) {
        silence->limit_ns = spec->silence_ns;
        silence->allowed_ns = FFMAX(spec->silence_ns, SHORTEST_START);
    } else {
        silence->limit_ns = spec->timeout_ns < 0 ? DEFAULT_SILENCE : FFMAX(spec->timeout_ns, 1);
        silence->allowed_ns = silence->limit_ns;
    }
    silence->allowed_ns = FFMAX(silence->allowed_ns, spec->patience_ns);
}

/* A source that has been too slow before may be as slow between its frames. */
static void note_packet_came(struct silence *silence, bool was_slow)
{
    int64_t now = now_ns();

    if (!silence->quick_since_ns || now - silence->since_ns > silence->limit_ns)
        silence->quick_since_ns = now;
    if (!was_slow || now - silence->quick_since_ns > silence->limit_ns)
        silence->allowed_ns = silence->limit_ns;
}

int demuxer_should_give_up(void *demuxer)
{
    const struct media_context *context = ((struct demuxer *)demuxer)->source->context;
    struct silence *silence = &((struct demuxer *)demuxer)->silence;
    int64_t now = now_ns(), away_ns = now - FFMAX(silence->looked_ns, silence->since_ns);

    /* A stop of this process is not the source's silence: its frames may be waiting. */
    if (away_ns > LONGEST_LOOK_AWAY && !silence->timed_out)
        silence->since_ns += away_ns;
    silence->looked_ns = now;
    if (silence->probed_io && silence->probed_io->bytes_read != silence->probed_bytes) {
        silence->probed_bytes = silence->probed_io->bytes_read;
        silence->since_ns = now;
    }
    if (silence->allowed_ns && now - silence->since_ns > silence->allowed_ns)
        silence->timed_out = true;
    return silence->timed_out || (!silence->closing && media_interrupted(context));
}

enum media_result demuxer_fail(struct demuxer *demuxer, const char *action, int code,
                               const char *remedy)
{
    const struct source *source = demuxer->source;

    if (source->input.status)
        return source->input.status;
    if (media_interrupted(source->context))
        return MEDIA_END;
    if (demuxer->silence.timed_out) {
        media_timed_out(source->context, source->name, demuxer->silence.allowed_ns);
        av_strlcat(source->context->message, "; --timeout sets that limit",
                   sizeof source->context->message);
        demuxer->source->waited_ns = demuxer->silence.allowed_ns;
        return MEDIA_TIMEOUT;
    }
    return media_fail(source->context, "cannot %s %s: %s%s", action, source->name,
                      log_explain(demuxer->log, code).chars, remedy);
}

enum media_result demuxer_finish_remote(struct demuxer *demuxer, bool meant)
{
    const struct source *source = demuxer->source;
    int error = demuxer->error;
    bool failed = error != AVERROR_EOF;

    if ((failed && !source->live) || demuxer->silence.timed_out ||
        media_interrupted(source->context))
        return demuxer_fail(demuxer, "read to the end of", error, "");
    if (meant && !failed)
        return MEDIA_OK;
    return media_fail(source->context, "lost %s: %s", source->name,
                      failed && error != AVERROR(EIO) ? av_err2str(error) : "the stream broke off");
}

/* == The container == */

enum media_result demuxer_open(const struct demuxer_kind *kind, struct source *source,
                               struct log_capture *log, struct demuxer **result)
{
    struct demuxer *demuxer = *result = calloc(1, kind->size);

    if (!demuxer)
        return media_fail(source->context, "out of memory");
    *demuxer = (struct demuxer){.kind = kind, .source = source, .log = log};
    return kind->open(demuxer);
}

void demuxer_close(struct demuxer *demuxer)
{
    if (!demuxer)
        return;
    for (unsigned i = 0; i < MAX_PACKETS_AHEAD; i++)
        av_packet_free(&demuxer->ahead[i].data);
    demuxer->silence =
        (struct silence){.allowed_ns = TIME_TO_CLOSE, .since_ns = now_ns(), .closing = true};
    avformat_close_input(&demuxer->container);
    if (demuxer->kind->close)
        demuxer->kind->close(demuxer);
    if (demuxer->io)
        av_free(demuxer->io->buffer);
    avio_context_free(&demuxer->io);
    free(demuxer);
}

int demuxer_new_container(struct demuxer *demuxer)
{
    avformat_close_input(&demuxer->container);
    *demuxer->log = (struct log_capture){.discreet = demuxer->log->discreet};
    demuxer->container = avformat_alloc_context();
    if (!demuxer->container)
        return AVERROR(ENOMEM);
    demuxer->container->interrupt_callback = (AVIOInterruptCB){demuxer_should_give_up, demuxer};
    return 0;
}

int demuxer_use_own_io(struct demuxer *demuxer, void *user, int (*read)(void *, uint8_t *, int),
                       int64_t (*seek)(void *, int64_t, int))
{
    uint8_t *buffer = av_malloc(IO_BUFFER_SIZE);

    if (buffer)
        demuxer->io = avio_alloc_context(buffer, IO_BUFFER_SIZE, 0, user, read, NULL, seek);
    if (!demuxer->io) {
        av_free(buffer);
        return AVERROR(ENOMEM);
    }
    demuxer->container->pb = demuxer->io;
    demuxer->container->flags |= AVFMT_FLAG_CUSTOM_IO;
    return 0;
}

int demuxer_open_container(struct demuxer *demuxer, const char *url, input_format *format,
                           AVDictionary *settings)
{
    struct ratio rate = demuxer->source->spec.rate;

    /* Otherwise images and MJPEG are given 25 frames a second. */
    if (rate.num && demuxer->source->path_type != PATH_URL)
        av_dict_set(&settings, "framerate", text_format("%u/%u", rate.num, rate.den).chars, 0);
    demuxer->silence.since_ns = now_ns();
    int result = avformat_open_input(&demuxer->container, url, format, &settings);

    demuxer->log->container = demuxer->container;
    av_dict_free(&settings);
    return result;
}

static int choose_stream(struct demuxer *demuxer)
{
    int index = av_find_best_stream(demuxer->container, AVMEDIA_TYPE_VIDEO, -1, -1, NULL, 0);

    if (index >= 0)
        demuxer->stream = demuxer->container->streams[index];
    return index;
}

enum media_result demuxer_fail_to_find_video(struct demuxer *demuxer, int code)
{
    bool is_file = demuxer->source->path_type == PATH_FILE;

    return demuxer_fail(demuxer, "find video in", code,
                        is_file ? ". For raw frames, give --format and --size" : "");
}

enum media_result demuxer_find_video(struct demuxer *demuxer, bool probe)
{
    demuxer->orientation = heif_orientation(demuxer->container);

    int result = tile_grid_join(demuxer->container, &demuxer->stream, &demuxer->ahead[0].data);
    if (result < 0)
        return demuxer_fail(demuxer, "join the tiles of", result, "");
    if (demuxer->stream) {
        demuxer->ahead[demuxer->count++].facts.key = true;
        demuxer->error = AVERROR_EOF;
        return MEDIA_OK;
    }
    if (probe) {
        demuxer->silence.since_ns = now_ns();
        demuxer->silence.probed_io = demuxer->container->pb;
        result = avformat_find_stream_info(demuxer->container, NULL);
        demuxer->silence.probed_io = NULL;
    }
    if (result >= 0)
        result = choose_stream(demuxer);
    /* The first packet may bring the stream itself, or its codec's settings. */
    if (!probe && (result >= 0 || (demuxer->container->ctx_flags & AVFMTCTX_NOHEADER))) {
        demuxer_peek(demuxer, 0);
        result = demuxer->stream ? 0 : demuxer->error;
    }
    return result < 0 ? demuxer_fail_to_find_video(demuxer, result) : MEDIA_OK;
}

struct packet_stream demuxer_stream(const struct demuxer *demuxer)
{
    const struct source *source = demuxer->source;

    return (struct packet_stream){
        .codec = demuxer->stream->codecpar,
        .time_base = demuxer->stream->time_base,
        .origin = source->path_type != PATH_FILE ? PACKETS_FROM_ELSEWHERE
                  : source->input.seekable       ? PACKETS_FROM_FILE
                                                 : PACKETS_FROM_PIPE,
        .silence_ns = source->live ? demuxer->silence.limit_ns : 0,
        .drops_silently = source->path_type == PATH_CAMERA,
    };
}

bool demuxer_reads(const struct demuxer *demuxer, const char *format)
{
    return av_match_name(format, demuxer->container->iformat->name);
}

int64_t demuxer_time_ns(const struct demuxer *demuxer, int64_t time)
{
    if (time == AV_NOPTS_VALUE)
        return GPURING_NO_TIME;

    int64_t ns = av_rescale_q(time, demuxer->stream->time_base, (AVRational){1, SECOND});
    return ns > -LARGEST_TIME && ns < LARGEST_TIME ? ns : GPURING_NO_TIME;
}

/* == Packets == */

/* A parser gives out a frame when it meets the start of the next one, so whatever comes with a
 * packet may concern the next. */
static bool lags_a_frame(const struct demuxer *demuxer)
{
    const AVCodecParserContext *parser = av_stream_get_parser(demuxer->stream);

    return parser && !(parser->flags & PARSER_FLAG_COMPLETE_FRAMES);
}

static int read_video(struct demuxer *demuxer, AVPacket *packet)
{
    demuxer->silence.since_ns = now_ns();
    while (!demuxer_should_give_up(demuxer)) {
        int result = demuxer->kind->read ? demuxer->kind->read(demuxer, packet)
                                         : av_read_frame(demuxer->container, packet);

        if (result == AVERROR(EAGAIN)) {
            media_sleep(demuxer->source->context, MILLISECOND);
            continue;
        }
        /* Some containers announce a stream only with its first packet. */
        if (result >= 0 && !demuxer->stream)
            choose_stream(demuxer);
        if (result < 0 || (demuxer->stream && packet->stream_index == demuxer->stream->index))
            return result;
        av_packet_unref(packet);
    }
    return AVERROR_EXIT;
}

static int read_another(struct demuxer *demuxer, struct packet *packet)
{
    struct silence *silence = &demuxer->silence;
    int64_t asked_ns = now_ns();

    if (!packet->data && !(packet->data = av_packet_alloc()))
        return AVERROR(ENOMEM);
    int result = read_video(demuxer, packet->data);
    if (result < 0)
        return result;

    bool lost = log_take_event(demuxer->log, LOG_DATA_LOST);
    bool in_mid_frame = lost && lags_a_frame(demuxer) && !demuxer_reads(demuxer, "hls");
    packet->facts = (struct packet_facts){
        .key = packet->data->flags & AV_PKT_FLAG_KEY,
        .broken = (packet->data->flags & AV_PKT_FLAG_CORRUPT) || in_mid_frame,
        .after_loss = lost,
    };
    if (packet->data->pos >= 0)
        demuxer->last_position = packet->data->pos;
    if (demuxer->source->live) {
        packet->facts.camera_clock_ns =
            camera_clock_follow(&demuxer->camera_clock, demuxer->container, packet->data,
                                demuxer_time_ns(demuxer, packet->data->pts));
        /* Silence flushes out the frame that came before it. */
        packet->facts.arrival_ns = silence->timed_out ? silence->since_ns : now_ns();
        packet->facts.awaited = packet->facts.arrival_ns - asked_ns > SHORTEST_WAIT;
    }
    if (!silence->timed_out)
        note_packet_came(silence, demuxer->source->spec.patience_ns);
    return 0;
}

struct packet *demuxer_peek(struct demuxer *demuxer, unsigned index)
{
    while (index >= demuxer->count && demuxer->count < MAX_PACKETS_AHEAD && !demuxer->error) {
        demuxer->error = read_another(demuxer, &demuxer->ahead[demuxer->count]);
        demuxer->count += !demuxer->error;
    }
    return index < demuxer->count ? &demuxer->ahead[index] : NULL;
}

/* Where whole MPEG-TS segments are joined, the continuity counter jumps as it does after a loss,
 * and one of the two packets before the new segment's key frame is blamed. */
static bool is_between_segments(struct demuxer *demuxer)
{
    if (!demuxer_reads(demuxer, "mpegts") && !demuxer_reads(demuxer, "hls"))
        return false;
    for (unsigned i = 1; i <= 2; i++) {
        const struct packet *later = demuxer_peek(demuxer, i);

        if (later && later->facts.key && !later->facts.broken)
            return true;
    }
    return false;
}

struct packet *demuxer_next(struct demuxer *demuxer)
{
    bool has_photos = demuxer_reads(demuxer, "jpeg_pipe") || demuxer_reads(demuxer, "mjpeg") ||
                      demuxer_reads(demuxer, "mpjpeg");
    struct packet *next;

    while (!media_interrupted(demuxer->source->context) && (next = demuxer_peek(demuxer, 0))) {
        if (next->facts.broken && !next->facts.after_loss && is_between_segments(demuxer))
            next->facts.broken = false;
        if (!has_photos || !still_is_attachment(&demuxer->attachments, next->data))
            return next;
        demuxer_release(demuxer);
    }
    return NULL;
}

void demuxer_release(struct demuxer *demuxer)
{
    struct packet spent = demuxer->ahead[0];

    av_packet_unref(spent.data);
    memmove(demuxer->ahead, demuxer->ahead + 1, --demuxer->count * sizeof spent);
    demuxer->ahead[demuxer->count] = spent;
}
