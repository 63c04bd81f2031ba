/* RTSP, HTTP and other network addresses. */
#include "media/clock.h"
#include "media/ffmpeg/demuxer.h"
#include "media/ffmpeg/tls.h"
#include "media/ffmpeg/web_pictures.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <string.h>

/* HLS comes a segment at a time, and segments are often 10 s long. */
#define HLS_SILENCE (30 * SECOND)

#define UDP_BUFFER_SIZE (4 << 20) /* a key frame comes in one burst */

/* So many late RTP packets in a row mean that the numbers have started again. */
#define LATE_OVER_TCP 1
#define LATE_OVER_UDP 16

/* A recording's length is rounded, and may be that of its sound. */
#define LENGTH_SLACK SECOND

struct network {
    struct demuxer demuxer;
    struct tls_guard tls;
    int (*open_guarded)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);
    struct web_pictures pictures;
    unsigned most_late;
    bool ends_in_loss;           /* no key frame has come since data was lost */
    int64_t reached_ns, step_ns; /* the latest time so far, and the step to it */
};

/* Without blanks around it, and with its scheme in lower case. */
static char *tidy_url(const char *given)
{
    char *url = av_strdup(given + strspn(given, " \t\r\n"));

    if (!url)
        return NULL;
    for (size_t end = strlen(url); end && isspace((unsigned char)url[end - 1]); end--)
        url[end - 1] = '\0';
    for (char *letter = url; *letter && *letter != ':'; letter++)
        *letter = (char)av_tolower(*letter);
    return url;
}

static bool has_lost_count(const struct network *network)
{
    return network->most_late && network->demuxer.log->late_packets >= network->most_late;
}

static int should_stop_reading(void *network)
{
    return has_lost_count(network) || demuxer_should_give_up(network);
}

static int new_guarded_container(struct network *network, const char *url, AVDictionary **settings)
{
    int result = demuxer_new_container(&network->demuxer);

    return result < 0 ? result : tls_guard(&network->tls, &network->demuxer, url, settings);
}

/* Sees the response before FFmpeg does, since a camera may not allow a second request. */
static int open_address(AVFormatContext *container, AVIOContext **io, const char *url, int flags,
                        AVDictionary **settings)
{
    struct network *network = container->interrupt_callback.opaque;

    container->io_open = network->open_guarded;
    int result = container->io_open(container, io, url, flags, settings);
    if (result >= 0 && web_pictures_take(&network->pictures, &network->demuxer, url, io))
        return AVERROR_EXIT;
    return result;
}

static int open_pictures(struct network *network, const char *url)
{
    AVDictionary *settings = NULL;
    int result = new_guarded_container(network, url, &settings);

    av_dict_free(&settings);
    return result < 0 ? result : web_pictures_open(&network->pictures);
}

static int connect_once(struct demuxer *demuxer, const char *url, bool udp)
{
    struct network *network = (struct network *)demuxer;
    AVDictionary *settings = NULL;
    int result = new_guarded_container(network, url, &settings);

    if (result < 0) {
        av_dict_free(&settings);
        return result;
    }
    demuxer->container->interrupt_callback.callback = should_stop_reading;
    if (av_strstart(url, "http", NULL)) {
        network->open_guarded = demuxer->container->io_open;
        demuxer->container->io_open = open_address;
    }
    if (av_strstart(url, "rtsp", NULL)) {
        av_dict_set(&settings, "allowed_media_types", "video", 0);
        av_dict_set(&settings, "rtsp_transport", udp ? "udp+udp_multicast" : "tcp", 0);
        /* FFmpeg sees a gap in RTP's numbers only if it has a queue to put them in order. Over
         * TCP, a gap means that the camera or a relay dropped packets. */
        av_dict_set_int(&settings, udp ? "buffer_size" : "reorder_queue_size",
                        udp ? UDP_BUFFER_SIZE : 2, 0);
        network->most_late = udp ? LATE_OVER_UDP : LATE_OVER_TCP;
    }
    result = demuxer_open_container(demuxer, url, NULL, settings);
    return network->pictures.response ? open_pictures(network, url) : result;
}

/* Cameras that lack TCP say so in many ways. */
static bool may_want_udp(int result)
{
    return result == AVERROR(EPROTONOSUPPORT) || result == AVERROR_INVALIDDATA ||
           result == AVERROR_HTTP_BAD_REQUEST || result == AVERROR_HTTP_OTHER_4XX ||
           result == AVERROR_HTTP_SERVER_ERROR;
}

/* A browser would ask for the password, or find the stream in the page. */
static const char *remedy_for(int result, const struct web_pictures *pictures)
{
    if (result == AVERROR_HTTP_UNAUTHORIZED)
        return "; check the user and password, which go before the host, with an @ after them";
    return pictures->is_page
               ? "; it is a web page, so give the address of the picture or the stream in it"
               : "";
}

static enum media_result connect_to(struct demuxer *demuxer, const char *url)
{
    const struct web_pictures *pictures = &((struct network *)demuxer)->pictures;
    int result = connect_once(demuxer, url, false);

    if (av_strstart(url, "rtsp:", NULL) && may_want_udp(result))
        result = connect_once(demuxer, url, true);
    if (result >= 0)
        return MEDIA_OK;
    if (pictures->response && !pictures->codec && !demuxer_should_give_up(demuxer))
        return media_fail(demuxer->source->context, "%s sends no JPEG, PNG, WebP or BMP pictures",
                          demuxer->source->name);
    if (tls_explain_failure(demuxer))
        return MEDIA_ERROR;
    return demuxer_fail(demuxer, "open", result, remedy_for(result, pictures));
}

/* A recording has a known length or size. */
static bool is_live(const struct demuxer *demuxer)
{
    AVFormatContext *container = demuxer->container;

    if (container->duration > 0)
        return false;
    return demuxer_reads(demuxer, "hls") || !container->pb || avio_size(container->pb) <= 0;
}

/* FFmpeg drops every packet whose number is below the last, and forgets that number only when it
 * asks the server to play. The request itself is interrupted, since has_lost_count() still holds,
 * and so the server sees nothing. The stream's times start again too. */
static void restart_count(struct demuxer *demuxer)
{
    av_read_play(demuxer->container);
    demuxer->camera_clock = (struct camera_clock){.timed = true};
    demuxer->log->events |= LOG_DATA_LOST;
    demuxer->log->late_packets = 0;
}

static void note_time(struct network *network, int64_t time_ns)
{
    if (time_ns == GPURING_NO_TIME || time_ns <= network->reached_ns)
        return;
    network->step_ns = network->reached_ns ? time_ns - network->reached_ns : 0;
    network->reached_ns = time_ns;
}

static int read_packet(struct demuxer *demuxer, AVPacket *packet)
{
    struct network *network = (struct network *)demuxer;
    int result = av_read_frame(demuxer->container, packet);

    if (has_lost_count(network)) {
        restart_count(demuxer);
        /* The interrupt flushed out a frame, which may have had more to come. */
        packet->flags |= result < 0 ? 0 : AV_PKT_FLAG_CORRUPT;
        return result < 0 ? AVERROR(EAGAIN) : result;
    }
    demuxer->log->late_packets = 0;
    /* Otherwise a PNG would be taken as the difference from the last. */
    if (result >= 0 && network->pictures.codec)
        packet->flags |= AV_PKT_FLAG_KEY;
    if (result >= 0 && demuxer->stream && packet->stream_index == demuxer->stream->index) {
        note_time(network, demuxer_time_ns(demuxer, packet->pts));
        network->ends_in_loss &= !(packet->flags & AV_PKT_FLAG_KEY);
    }
    network->ends_in_loss |= demuxer->log->events & LOG_DATA_LOST;
    return result;
}

static bool has_played_all(const struct network *network)
{
    const AVFormatContext *container = network->demuxer.container;
    int64_t end_us = network->reached_ns / 1000 + (network->step_ns + LENGTH_SLACK) / 1000;

    return end_us - FFMAX(container->start_time, 0) >= container->duration;
}

static enum media_result finish(struct demuxer *demuxer)
{
    const struct network *network = (struct network *)demuxer;
    const AVIOContext *io = demuxer->container->pb;
    unsigned events = demuxer->log->events;
    bool hls = demuxer_reads(demuxer, "hls");
    bool meant = hls ? !(events & LOG_PLAYLIST_LOST) && !network->ends_in_loss
                     : !demuxer->source->live || (events & LOG_GOODBYE);

    /* At the end of a recording, an RTSP server may also hang up or fall silent. */
    if (demuxer_reads(demuxer, "rtsp") && !demuxer->source->live && !(events & LOG_GOODBYE)) {
        if (has_played_all(network))
            return MEDIA_OK;
        meant = false;
    }
    if (io && io->error < 0 && !hls)
        demuxer->error = io->error;
    return demuxer_finish_remote(demuxer, meant);
}

static int64_t area_of(const AVStream *stream)
{
    return (int64_t)stream->codecpar->width * stream->codecpar->height;
}

/* FFmpeg fetches every variant that is not discarded. */
static void keep_largest_variant(struct demuxer *demuxer)
{
    const AVFormatContext *container = demuxer->container;

    for (unsigned i = 0; i < container->nb_streams; i++) {
        if (area_of(container->streams[i]) > area_of(demuxer->stream) &&
            !(container->streams[i]->disposition & AV_DISPOSITION_ATTACHED_PIC))
            demuxer->stream = container->streams[i];
    }
    for (unsigned i = 0; i < container->nb_streams; i++) {
        if (container->streams[i] != demuxer->stream)
            container->streams[i]->discard = AVDISCARD_ALL;
    }
}

static enum media_result open_network(struct demuxer *demuxer)
{
    struct source *source = demuxer->source;
    struct silence *silence = &demuxer->silence;
    char *url = tidy_url(source->spec.path);

    if (!url)
        return media_fail(source->context, "out of memory");
    demuxer->log->discreet = true;
    demuxer_limit_silence(demuxer);
    avformat_network_init();
    enum media_result status = connect_to(demuxer, url);
    av_free(url);
    if (status)
        return status;

    source->live = is_live(demuxer);
    source->is_camera =
        source->live && (demuxer_reads(demuxer, "rtsp") || demuxer_reads(demuxer, "mpjpeg"));
    bool hls = demuxer_reads(demuxer, "hls");
    if (hls && source->spec.timeout_ns < 0)
        silence->allowed_ns = silence->limit_ns = FFMAX(silence->limit_ns, HLS_SILENCE);
    /* HLS has whole segments in hand, and its best variant shows only in a probe. */
    status = demuxer_find_video(demuxer, hls || !source->live);
    if (!status && (hls || demuxer_reads(demuxer, "dash")))
        keep_largest_variant(demuxer);
    return status;
}

static void close_network(struct demuxer *demuxer)
{
    web_pictures_close(&((struct network *)demuxer)->pictures);
}

const struct demuxer_kind network_demuxer = {.size = sizeof(struct network),
                                             .open = open_network,
                                             .finish = finish,
                                             .read = read_packet,
                                             .close = close_network};
