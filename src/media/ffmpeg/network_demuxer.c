/* RTSP, HTTP and other network addresses. */
#include "media/clock.h"
#include "media/ffmpeg/demuxer.h"
#include "media/ffmpeg/tls.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <string.h>

/* HLS comes a segment at a time, and segments are often 10 s long. */
#define HLS_SILENCE (30 * SECOND)

#define UDP_BUFFER_SIZE (4 << 20) /* a key frame comes in one burst */

struct network {
    struct demuxer demuxer;
    struct tls_guard tls;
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

static int connect_once(struct demuxer *demuxer, const char *url, bool udp)
{
    AVDictionary *settings = NULL;
    int result = demuxer_new_container(demuxer);

    if (result >= 0)
        result = tls_guard(&((struct network *)demuxer)->tls, demuxer, url, &settings);
    if (result < 0) {
        av_dict_free(&settings);
        return result;
    }
    if (av_strstart(url, "rtsp", NULL)) {
        av_dict_set(&settings, "allowed_media_types", "video", 0);
        av_dict_set(&settings, "rtsp_transport", udp ? "udp+udp_multicast" : "tcp", 0);
        /* FFmpeg sees a gap in RTP's numbers only if it has a queue to put them in order. Over
         * TCP, a gap means that the camera or a relay dropped packets. */
        av_dict_set_int(&settings, udp ? "buffer_size" : "reorder_queue_size",
                        udp ? UDP_BUFFER_SIZE : 2, 0);
    }
    return demuxer_open_container(demuxer, url, NULL, settings);
}

/* Cameras that lack TCP say so in many ways. */
static bool may_want_udp(int result)
{
    return result == AVERROR(EPROTONOSUPPORT) || result == AVERROR_INVALIDDATA ||
           result == AVERROR_HTTP_BAD_REQUEST || result == AVERROR_HTTP_OTHER_4XX ||
           result == AVERROR_HTTP_SERVER_ERROR;
}

static enum media_result connect_to(struct demuxer *demuxer, const char *url)
{
    int result = connect_once(demuxer, url, false);

    if (av_strstart(url, "rtsp:", NULL) && may_want_udp(result))
        result = connect_once(demuxer, url, true);
    if (result >= 0)
        return MEDIA_OK;
    return tls_explain_failure(demuxer) ? MEDIA_ERROR : demuxer_fail(demuxer, "open", result, "");
}

/* A recording has a known length or size. */
static bool is_live(const struct demuxer *demuxer)
{
    AVFormatContext *container = demuxer->container;

    if (container->duration > 0)
        return false;
    return demuxer_reads(demuxer, "hls") || !container->pb || avio_size(container->pb) <= 0;
}

static enum media_result finish(struct demuxer *demuxer)
{
    const AVIOContext *io = demuxer->container->pb;
    unsigned events = demuxer->log->events;
    bool hls = demuxer_reads(demuxer, "hls");
    bool meant =
        hls ? !(events & LOG_PLAYLIST_LOST) : !demuxer->source->live || (events & LOG_GOODBYE);

    if (io && io->error < 0 && !hls)
        demuxer->error = io->error;
    return demuxer_finish_remote(demuxer, meant);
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
    return demuxer_find_video(demuxer, hls || !source->live);
}

const struct demuxer_kind network_demuxer = {sizeof(struct network), open_network, finish};
