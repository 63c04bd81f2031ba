/* Before release 8, an FFmpeg that is built on OpenSSL loads none of the system's authorities, and
 * accepts a certificate for any name. Release 8 still does that for a numeric host. */
#ifndef MEDIA_FFMPEG_OPENSSL_CHECKS_H
#define MEDIA_FFMPEG_OPENSSL_CHECKS_H

/* Makes OpenSSL do both for FFmpeg's connections from now on. It does nothing for an FFmpeg that
 * has another TLS library, or has a copy of OpenSSL built in. */
void openssl_add_checks(void);

#endif
