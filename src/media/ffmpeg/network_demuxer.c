/* RTSP, HTTP and other network addresses. */
#include "media/clock.h"
#include "media/ffmpeg/demuxer.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <stdlib.h>
#include <string.h>

/* HLS comes a segment at a time, and segments are often 10 s long. */
#define HLS_SILENCE (30 * SECOND)

#define RTSPS_PORT 322
#define UDP_BUFFER_SIZE (4 << 20) /* a key frame comes in one burst */

struct network {
    struct demuxer demuxer;
    bool verify_tls;
    int (*default_io_open)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);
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

static void add_tls_settings(const struct network *network, AVDictionary **settings)
{
    const char *authorities = getenv("SSL_CERT_FILE");

    av_dict_set_int(settings, "tls_verify", network->verify_tls, 0);
    if (authorities && *authorities)
        av_dict_set(settings, "ca_file", authorities, 0);
}

/* HLS does not pass the TLS settings on to the playlists and segments that it opens. */
static int open_part(AVFormatContext *container, AVIOContext **io, const char *url, int flags,
                     AVDictionary **given)
{
    const struct network *network = container->opaque;
    AVDictionary *own = NULL, **settings = given ? given : &own;

    add_tls_settings(network, settings);
    int result = network->default_io_open(container, io, url, flags, settings);
    av_dict_free(&own);
    return result;
}

/* Before release 8, FFmpeg's RTSP cannot be asked to check a certificate. */
static int check_rtsps_certificate(struct network *network, const char *url)
{
    struct demuxer *demuxer = &network->demuxer;
    input_format *rtsp = av_find_input_format("rtsp");
    AVDictionary *settings = NULL;
    AVIOContext *io = NULL;
    char host[1024];
    int port;

    if (!network->verify_tls || !av_strstart(url, "rtsps:", NULL) || !rtsp ||
        av_opt_find((void *)&rtsp->priv_class, "tls_verify", NULL, 0, AV_OPT_SEARCH_FAKE_OBJ))
        return 0;
    av_url_split(NULL, 0, NULL, 0, host, sizeof host, &port, NULL, 0, url);
    char *address = av_asprintf(strchr(host, ':') ? "tls://[%s]:%d" : "tls://%s:%d", host,
                                port < 0 ? RTSPS_PORT : port);
    if (!address)
        return AVERROR(ENOMEM);

    add_tls_settings(network, &settings);
    demuxer->silence.since_ns = now_ns();
    int result = avio_open2(&io, address, AVIO_FLAG_READ,
                            &(AVIOInterruptCB){demuxer_should_give_up, demuxer}, &settings);
    avio_closep(&io);
    av_dict_free(&settings);
    av_free(address);
    return result;
}

static int connect_once(struct network *network, const char *url, bool udp)
{
    struct demuxer *demuxer = &network->demuxer;
    AVDictionary *settings = NULL;
    int result = check_rtsps_certificate(network, url);

    if (result >= 0)
        result = demuxer_new_container(demuxer);
    if (result < 0)
        return result;
    demuxer->container->opaque = network;
    network->default_io_open = demuxer->container->io_open;
    demuxer->container->io_open = open_part;

    add_tls_settings(network, &settings);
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
    static const char problem[] = "is untrusted, out of date or for another name";
    struct network *network = (struct network *)demuxer;
    const struct source *source = demuxer->source;
    enum bad_certificate policy = source->spec.bad_certificate;

    network->verify_tls = policy != BAD_CERTIFICATE_IGNORE;
    int result = connect_once(network, url, false);

    if (result < 0 && network->verify_tls && log_take_event(demuxer->log, LOG_BAD_CERTIFICATE)) {
        if (policy == BAD_CERTIFICATE_REFUSE)
            return media_fail(source->context, "the certificate of %s %s", source->name, problem);
        media_say(source->context, MEDIA_EVENT, "warning: the certificate of %s %s", source->name,
                  problem);
        network->verify_tls = false;
        result = connect_once(network, url, false);
    }
    if (av_strstart(url, "rtsp:", NULL) && may_want_udp(result))
        result = connect_once(network, url, true);
    return result < 0 ? demuxer_fail(demuxer, "open", result, "") : MEDIA_OK;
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
