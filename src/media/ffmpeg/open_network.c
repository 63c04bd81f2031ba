/* Opens RTSP, HTTP and other network addresses. */
#include "media/clock.h"
#include "media/ffmpeg/decoder.h"

#include <ctype.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <stdlib.h>
#include <string.h>

/* HLS comes a segment at a time, and segments are often 10 s long. */
#define HLS_SILENCE (30 * SECOND)

#define RTSPS_PORT 322
#define UDP_BUFFER_SIZE (4 << 20) /* a key frame comes in one burst */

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

static void add_tls_settings(const struct decoder *decoder, AVDictionary **settings)
{
    const char *authorities = getenv("SSL_CERT_FILE");

    av_dict_set_int(settings, "tls_verify", decoder->verify_tls, 0);
    if (authorities && *authorities)
        av_dict_set(settings, "ca_file", authorities, 0);
}

/* HLS does not pass the TLS settings on to the playlists and segments that it opens. */
static int open_part(AVFormatContext *container, AVIOContext **io, const char *url, int flags,
                     AVDictionary **given)
{
    const struct decoder *decoder = container->opaque;
    AVDictionary *own = NULL, **settings = given ? given : &own;

    add_tls_settings(decoder, settings);
    int result = decoder->default_io_open(container, io, url, flags, settings);
    av_dict_free(&own);
    return result;
}

/* Before release 8, FFmpeg's RTSP cannot be asked to check a certificate. */
static int check_rtsps_certificate(struct decoder *decoder, const char *url)
{
    input_format *rtsp = av_find_input_format("rtsp");
    AVDictionary *settings = NULL;
    AVIOContext *io = NULL;
    char host[1024];
    int port;

    if (!decoder->verify_tls || !av_strstart(url, "rtsps:", NULL) || !rtsp ||
        av_opt_find((void *)&rtsp->priv_class, "tls_verify", NULL, 0, AV_OPT_SEARCH_FAKE_OBJ))
        return 0;
    av_url_split(NULL, 0, NULL, 0, host, sizeof host, &port, NULL, 0, url);
    char *address = av_asprintf(strchr(host, ':') ? "tls://[%s]:%d" : "tls://%s:%d", host,
                                port < 0 ? RTSPS_PORT : port);
    if (!address)
        return AVERROR(ENOMEM);

    add_tls_settings(decoder, &settings);
    decoder->waiting_since_ns = now_ns();
    int result = avio_open2(&io, address, AVIO_FLAG_READ,
                            &(AVIOInterruptCB){decoder_interrupt_callback, decoder}, &settings);
    avio_closep(&io);
    av_dict_free(&settings);
    av_free(address);
    return result;
}

static int connect_once(struct decoder *decoder, const char *url, bool udp)
{
    AVDictionary *settings = NULL;
    int result = check_rtsps_certificate(decoder, url);

    if (result >= 0)
        result = decoder_new_container(decoder);
    if (result < 0)
        return result;
    decoder->container->opaque = decoder;
    decoder->default_io_open = decoder->container->io_open;
    decoder->container->io_open = open_part;

    add_tls_settings(decoder, &settings);
    if (av_strstart(url, "rtsp", NULL)) {
        av_dict_set(&settings, "allowed_media_types", "video", 0);
        av_dict_set(&settings, "rtsp_transport", udp ? "udp+udp_multicast" : "tcp", 0);
        /* FFmpeg sees a gap in RTP's numbers only if it has a queue to put them in order. Over
         * TCP, a gap means that the camera or a relay dropped packets. */
        av_dict_set_int(&settings, udp ? "buffer_size" : "reorder_queue_size",
                        udp ? UDP_BUFFER_SIZE : 2, 0);
    }
    return decoder_open_container(decoder, url, NULL, settings);
}

/* Cameras that lack TCP say so in many ways. */
static bool may_want_udp(int result)
{
    return result == AVERROR(EPROTONOSUPPORT) || result == AVERROR_INVALIDDATA ||
           result == AVERROR_HTTP_BAD_REQUEST || result == AVERROR_HTTP_OTHER_4XX ||
           result == AVERROR_HTTP_SERVER_ERROR;
}

static enum media_result connect_to(struct decoder *decoder, const char *url)
{
    static const char problem[] = "is untrusted, out of date or for another name";
    enum bad_certificate policy = decoder->spec->bad_certificate;

    decoder->verify_tls = policy != BAD_CERTIFICATE_IGNORE;
    int result = connect_once(decoder, url, false);

    if (result < 0 && decoder->verify_tls && log_take_event(&decoder->log, LOG_BAD_CERTIFICATE)) {
        if (policy == BAD_CERTIFICATE_REFUSE)
            return media_fail(decoder->context, "the certificate of %s %s", decoder->name, problem);
        media_say(decoder->context, MEDIA_EVENT, "warning: the certificate of %s %s", decoder->name,
                  problem);
        decoder->verify_tls = false;
        result = connect_once(decoder, url, false);
    }
    if (av_strstart(url, "rtsp:", NULL) && may_want_udp(result))
        result = connect_once(decoder, url, true);
    return result < 0 ? decoder_fail(decoder, "open", result, "") : MEDIA_OK;
}

/* A recording has a known length or size. */
static bool is_live(const struct decoder *decoder)
{
    AVFormatContext *container = decoder->container;

    if (container->duration > 0)
        return false;
    return decoder_reads(decoder, "hls") || !container->pb || avio_size(container->pb) <= 0;
}

static enum media_result finish(struct decoder *decoder)
{
    const AVIOContext *io = decoder->container->pb;
    unsigned events = decoder->log.events;
    bool hls = decoder_reads(decoder, "hls");
    bool meant = hls ? !(events & LOG_PLAYLIST_LOST) : !decoder->live || (events & LOG_GOODBYE);

    if (io && io->error < 0 && !hls)
        decoder->read_error = io->error;
    return decoder_finish_remote(decoder, meant);
}

static enum media_result open_url(struct decoder *decoder, const char *url)
{
    enum media_result status = connect_to(decoder, url);

    if (status)
        return status;
    decoder->live = is_live(decoder);
    bool hls = decoder_reads(decoder, "hls");
    if (hls && decoder->spec->timeout_ns < 0)
        decoder->patience_ns = decoder->silence_ns = FFMAX(decoder->silence_ns, HLS_SILENCE);
    /* HLS has whole segments in hand, and its best variant shows only in a probe. */
    return decoder_find_video(decoder, hls || !decoder->live);
}

enum media_result decoder_open_network(const struct decoder_options *options,
                                       struct decoder **result)
{
    enum media_result status = decoder_new(options, result);

    if (status)
        return status;
    char *url = tidy_url(options->spec->path);
    if (!url)
        return media_fail(options->context, "out of memory");

    struct decoder *decoder = *result;
    decoder->finish = finish;
    decoder->log.discreet = true;
    decoder_limit_silence(decoder);
    avformat_network_init();
    log_capture_begin(&decoder->log);
    status = open_url(decoder, url);
    log_capture_end();
    av_free(url);
    return status;
}
