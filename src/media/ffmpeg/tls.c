/* FFmpeg checks a certificate only when it is asked to, and many of its parts do not pass the
 * request on. So TLS is on the container's list of barred protocols, and is let through only on
 * the two ways where the request is known to arrive: open_checked() and RTSP. */
#include "media/ffmpeg/tls.h"

#include "media/ffmpeg/openssl_checks.h"

#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <stdlib.h>
#include <string.h>

/* These hand their settings down to TLS, after a redirect too. */
#define CHECKED_PROTOCOLS "http,https,crypto,tls,rtmps"

static void add_settings(const struct tls_guard *guard, AVDictionary **settings)
{
    const char *authorities = getenv("SSL_CERT_FILE");

    av_dict_set_int(settings, "tls_verify", guard->verify, 0);
    if (authorities && *authorities)
        av_dict_set(settings, "ca_file", authorities, 0);
}

/* librtmp makes connections of its own, which take no settings. */
static bool is_checked(const char *url)
{
    const char *protocol = avio_find_protocol_name(url);

    return protocol && av_match_name(protocol, CHECKED_PROTOCOLS) &&
           !(av_strstart(protocol, "rtmp", NULL) &&
             strstr(avformat_configuration(), "--enable-librtmp"));
}

/* Opens the address itself, and the playlists, keys and segments of HLS. */
static int open_checked(AVFormatContext *container, AVIOContext **io, const char *url, int flags,
                        AVDictionary **given)
{
    const struct tls_guard *guard = container->opaque;
    AVDictionary *own = NULL, **settings = given ? given : &own;
    char *barred = container->protocol_blacklist;

    add_settings(guard, settings);
    if (is_checked(url))
        container->protocol_blacklist = NULL;
    int result = guard->default_io_open(container, io, url, flags, settings);
    container->protocol_blacklist = barred;
    av_dict_free(&own);
    return result;
}

/* Before release 8, RTSP gives its connections no settings at all. It may make several, since it
 * follows redirects. One that is not TLS has none of these options. */
static void set_up_rtsp_connection(void *connection, void *guard)
{
    AVDictionary *settings = NULL;

    add_settings(guard, &settings);
    av_opt_set_dict2(connection, &settings, AV_OPT_SEARCH_CHILDREN);
    av_dict_free(&settings);
}

int tls_guard(struct tls_guard *guard, struct demuxer *demuxer, const char *url,
              AVDictionary **settings)
{
    AVFormatContext *container = demuxer->container;

    *guard = (struct tls_guard){!demuxer->source->spec.insecure, container->io_open};
    container->opaque = guard;
    container->io_open = open_checked;
    add_settings(guard, settings);
    if (!guard->verify)
        return 0;
    openssl_add_checks();
    if (av_strstart(url, "rtsp:", NULL) || av_strstart(url, "rtsps:", NULL)) {
        demuxer->log->before_connecting = set_up_rtsp_connection;
        demuxer->log->user = guard;
        return 0;
    }
    /* The last two reach TLS without the list. */
    return av_opt_set(container, "protocol_blacklist", "tls,rtmps,rtmpts", 0);
}

enum media_result tls_explain_failure(struct demuxer *demuxer)
{
    const struct source *source = demuxer->source;

    if (source->spec.insecure)
        return MEDIA_OK;
    if (log_take_event(demuxer->log, LOG_BAD_CERTIFICATE))
        return media_fail(source->context,
                          "a certificate for %s is untrusted, out of date or for another name: "
                          "name a file that vouches for it in SSL_CERT_FILE, or add --insecure",
                          source->name);
    if (log_take_event(demuxer->log, LOG_BARRED_PROTOCOL))
        return media_fail(source->context,
                          "FFmpeg cannot check the certificates of this kind of stream from %s: "
                          "add --insecure to accept any",
                          source->name);
    return MEDIA_OK;
}
