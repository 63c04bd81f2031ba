/* Has the certificate of every TLS connection checked, and bars those that cannot be. */
#ifndef MEDIA_FFMPEG_TLS_H
#define MEDIA_FFMPEG_TLS_H

#include "media/ffmpeg/demuxer.h"

struct tls_guard {
    bool verify;
    int (*default_io_open)(AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);
};

/* Prepares a demuxer's new container, and the settings to open the address with. The guard must
 * last as long as the container. Gives FFmpeg's result. */
int tls_guard(struct tls_guard *guard, struct demuxer *demuxer, const char *url,
              AVDictionary **settings);

/* After a failure to open: MEDIA_ERROR with a message if a certificate was the cause. */
enum media_result tls_explain_failure(struct demuxer *demuxer);

#endif
