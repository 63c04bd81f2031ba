/* One TLS 1.3 connection whose two ends have the same key. Only tls.c calls OpenSSL.
 *
 * Here and in the files above it, MEDIA_TIMEOUT means that the other end is gone or out of reach,
 * so that another try may work. MEDIA_ERROR means that it would not. */
#ifndef BRIDGE_TLS_H
#define BRIDGE_TLS_H

#include "bridge/wire.h"
#include "media/clock.h"
#include "media/context.h"
#include "toolkit/secret_file.h"

#define NEVER INT64_MAX /* a deadline */
#define HUNG_UP "the other end hung up"

/* One thread uses it at a time. */
struct tls {
    int fd;
    struct ssl_st *ssl;
    enum opening opening; /* of what the other end has sent */
    bool is_broken;       /* a call has failed, and not by its deadline or an interrupt */
    uint32_t records;     /* sent under the present traffic key */
};

/* Sets the message, and gives MEDIA_TIMEOUT. */
enum media_result peer_lost(struct media_context *context, const char *reason);

/* Gives the whole process its key, which must last. Call it before there are threads. */
enum media_result tls_prepare(struct media_context *context, const struct secret *key);

/* Takes over a connected, non-blocking socket, even if it fails. */
enum media_result tls_new(struct media_context *context, int fd, bool is_exporter,
                          struct tls **tls);

/* Takes the handshake as far as it goes without waiting. events is what to poll for before the next
 * call, or 0 once the other end has proved that it has the key. */
enum media_result tls_shake(struct media_context *context, struct tls *tls, short *events);

/* Whether the other end's first message was made with the key. It may still be a replay. */
bool tls_has_seen_key(const struct tls *tls);

/* Waits for poll events on a socket. */
enum media_result socket_wait(struct media_context *context, int fd, short events,
                              int64_t deadline_ns);

/* From now on, each system call moves many records. It costs a buffer. */
enum media_result tls_batch(struct media_context *context, struct tls *tls, bool sends);

/* What is sent may stay in the buffer until a flush. */
enum media_result tls_send(struct media_context *context, struct tls *tls, struct slice bytes,
                           int64_t deadline_ns);
enum media_result tls_flush(struct media_context *context, struct tls *tls, int64_t deadline_ns);
enum media_result tls_receive(struct media_context *context, struct tls *tls, uint8_t *bytes,
                              size_t size, int64_t deadline_ns);

/* Hangs up. tls may be NULL. */
void tls_close(struct tls *tls);

#endif
