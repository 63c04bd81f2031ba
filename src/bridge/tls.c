#include "bridge/tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define IDENTITY "gpuring" /* of the key; it travels in the clear */
#define SUITE "TLS_AES_128_GCM_SHA256"
#define SUITE_CODE ((const uint8_t[]){0x13, 0x01})

/* A system call for each record costs as much as its encryption. This much still fits the cache. */
#define BATCH_SIZE (256 * 1024)

/* AES-GCM is safe for 2^24 records (RFC 8446, 5.5), which a fast link carries in minutes. OpenSSL
 * leaves it to us to move on to the next key, which takes microseconds. */
#define RECORDS_PER_KEY 1024

static SSL_CTX *settings;
static const char *key_file;
static uint8_t shared_key[SHA256_DIGEST_LENGTH];

enum media_result peer_lost(struct media_context *context, const char *reason)
{
    return media_fail_as(context, MEDIA_TIMEOUT, "%s", reason);
}

static const char *openssl_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    return reason ? reason : "it gives no reason";
}

static enum media_result openssl_failed(struct media_context *context)
{
    return media_fail(context, "OpenSSL has failed: %s", openssl_reason());
}

/* OpenSSL takes a shared key in the form of a session to resume. */
static SSL_SESSION *new_session(SSL *ssl)
{
    SSL_SESSION *session = SSL_SESSION_new();
    const SSL_CIPHER *cipher = SSL_CIPHER_find(ssl, SUITE_CODE);

    if (session && cipher && SSL_SESSION_set1_master_key(session, shared_key, sizeof shared_key) &&
        SSL_SESSION_set_cipher(session, cipher) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const uint8_t **identity, size_t *size,
                     SSL_SESSION **session)
{
    (void)digest; /* there is one suite */
    *identity = (const uint8_t *)IDENTITY;
    *size = strlen(IDENTITY);
    *session = new_session(ssl);
    return *session != NULL;
}

static int find_key(SSL *ssl, const uint8_t *identity, size_t size, SSL_SESSION **session)
{
    *session = slice_is((struct slice){identity, size}, IDENTITY) ? new_session(ssl) : NULL;
    return *session != NULL;
}

enum media_result tls_prepare(struct media_context *context, const struct secret *key)
{
    key_file = key->path;
    settings = SSL_CTX_new(TLS_method());
    if (!settings ||
        !EVP_Digest(key->text, strlen(key->text), shared_key, NULL, EVP_sha256(), NULL) ||
        !SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(settings, SUITE) || !SSL_CTX_set_num_tickets(settings, 0))
        return openssl_failed(context);
    /* Whatever openssl.cnf says, a key that is stolen later opens no earlier traffic. */
    SSL_CTX_clear_options(settings, SSL_OP_ALLOW_NO_DHE_KEX);
    /* The bridge's own messages say when a stream is complete. */
    SSL_CTX_set_options(settings, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_use_session_callback(settings, offer_key);
    SSL_CTX_set_psk_find_session_callback(settings, find_key);
    return MEDIA_OK;
}

/* Without keepalives, a firewall may forget a connection that is idle, and tell nobody. */
static void tune(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){10}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){1}, sizeof(int));
}

enum media_result tls_new(struct media_context *context, int fd, bool is_exporter, struct tls **tls)
{
    SSL *ssl = SSL_new(settings);
    BIO *nothing = BIO_new(BIO_s_mem()); /* OpenSSL reads this until we have seen the opening */

    *tls = ssl && nothing && SSL_set_wfd(ssl, fd) ? malloc(sizeof **tls) : NULL;
    if (!*tls) {
        BIO_free(nothing);
        SSL_free(ssl);
        close(fd);
        return media_fail(context, "out of memory");
    }
    tune(fd);
    SSL_set0_rbio(ssl, nothing);
    if (is_exporter) {
        SSL_set_accept_state(ssl);
    } else {
        SSL_set_connect_state(ssl);
        /* No authority is loaded, so a server that shows a certificate for the key fails. */
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    }
    **tls = (struct tls){.fd = fd, .ssl = ssl};
    return MEDIA_OK;
}

/* After a call that did not succeed, gives the events that it waits for, or 0 and a message. */
static short events_wanted(struct media_context *context, struct tls *tls)
{
    int system_error = errno, error = SSL_get_error(tls->ssl, 0);

    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    tls->is_broken = true;
    if (error == SSL_ERROR_SSL)
        media_fail(context, "TLS has failed: %s", openssl_reason());
    else if (error == SSL_ERROR_ZERO_RETURN || system_error == ECONNRESET || system_error == EPIPE)
        media_fail(context, HUNG_UP);
    else
        media_fail(context, "%s", strerror(system_error));
    return 0;
}

/* Says what the other end is if it does not speak TLS, which OpenSSL could not. */
static enum media_result look_at_opening(struct media_context *context, struct tls *tls)
{
    uint8_t bytes[WIRE_HEADER_SIZE];
    ssize_t count = recv(tls->fd, bytes, sizeof bytes, MSG_PEEK);

    if (count <= 0)
        return count && errno == EAGAIN ? MEDIA_OK : peer_lost(context, HUNG_UP);
    tls->opening = opening_of((struct slice){bytes, (size_t)count});
    if (tls->opening != OPENING_TLS)
        return media_fail(context, tls->opening == OPENING_PLAIN ? OTHER_VERSION : NOT_A_BRIDGE);
    return SSL_set_rfd(tls->ssl, tls->fd) ? MEDIA_OK : openssl_failed(context);
}

static enum media_result explain_handshake(struct media_context *context, const struct tls *tls)
{
    int reason = ERR_GET_REASON(ERR_peek_error());

    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY)
        return media_fail(context, "it has another key than the one in %s", key_file);
    /* Releases of OpenSSL differ in which of these alerts they send. */
    if (!SSL_is_server(tls->ssl) && (reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER ||
                                     reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR))
        return media_fail(context,
                          "the exporter has another key than the one in %s; copy its key file "
                          "over that one, or give a copy to --key-file",
                          key_file);
    if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL)
        return media_fail(context, NOT_A_BRIDGE " with this key (%s)", openssl_reason());
    return MEDIA_TIMEOUT;
}

enum media_result tls_shake(struct media_context *context, struct tls *tls, short *events)
{
    enum media_result result = tls->opening ? MEDIA_OK : look_at_opening(context, tls);

    *events = 0;
    if (result)
        return result;
    ERR_clear_error();
    if (SSL_do_handshake(tls->ssl) == 1)
        return tls_has_seen_key(tls) ? MEDIA_OK : media_fail(context, NOT_A_BRIDGE);
    *events = events_wanted(context, tls);
    return *events ? MEDIA_OK : explain_handshake(context, tls);
}

bool tls_has_seen_key(const struct tls *tls)
{
    return SSL_session_reused(tls->ssl);
}

enum media_result socket_wait(struct media_context *context, int fd, short events,
                              int64_t deadline_ns)
{
    int64_t left_ns = MAX(deadline_ns - now_ns(), 0);
    enum media_result result = media_wait(context, fd, events, deadline_ns == NEVER ? -1 : left_ns);

    return result == MEDIA_TIMEOUT ? peer_lost(context, "the other end does not answer") : result;
}

enum media_result tls_batch(struct media_context *context, struct tls *tls, bool sends)
{
    if (!sends) {
        SSL_set_read_ahead(tls->ssl, 1);
        SSL_set_default_read_buffer_len(tls->ssl, BATCH_SIZE);
        SSL_free_buffers(tls->ssl); /* the next read makes one of the new size */
        return MEDIA_OK;
    }

    BIO *buffer = BIO_new(BIO_f_buffer()), *socket = SSL_get_wbio(tls->ssl);
    if (!buffer || BIO_set_write_buffer_size(buffer, BATCH_SIZE) <= 0 || !BIO_up_ref(socket)) {
        BIO_free(buffer);
        return openssl_failed(context);
    }
    /* Replacing a BIO frees it with all that follow it, so the chain is made afterwards. */
    SSL_set0_wbio(tls->ssl, buffer);
    BIO_push(buffer, socket);
    return MEDIA_OK;
}

static enum media_result wait_to_retry(struct media_context *context, struct tls *tls,
                                       int64_t deadline_ns)
{
    short events = events_wanted(context, tls);

    return events ? socket_wait(context, tls->fd, events, deadline_ns) : MEDIA_TIMEOUT;
}

enum media_result tls_send(struct media_context *context, struct tls *tls, struct slice bytes,
                           int64_t deadline_ns)
{
    enum media_result result = MEDIA_OK;
    size_t count;

    ERR_clear_error();
    if (tls->records >= RECORDS_PER_KEY) {
        if (!SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
            return openssl_failed(context);
        tls->records = 0;
    }
    tls->records += howmany(bytes.size, SSL3_RT_MAX_PLAIN_LENGTH);
    while (!result && !SSL_write_ex(tls->ssl, bytes.data, bytes.size, &count))
        result = wait_to_retry(context, tls, deadline_ns);
    return result;
}

enum media_result tls_flush(struct media_context *context, struct tls *tls, int64_t deadline_ns)
{
    BIO *out = SSL_get_wbio(tls->ssl);
    enum media_result result = MEDIA_OK;

    while (!result && BIO_flush(out) <= 0) {
        tls->is_broken = !BIO_should_retry(out);
        result = tls->is_broken ? peer_lost(context, HUNG_UP)
                                : socket_wait(context, tls->fd, POLLOUT, deadline_ns);
    }
    return result;
}

enum media_result tls_receive(struct media_context *context, struct tls *tls, uint8_t *bytes,
                              size_t size, int64_t deadline_ns)
{
    enum media_result result = MEDIA_OK;

    ERR_clear_error();
    for (size_t done = 0, count; !result && done < size;) {
        if (SSL_read_ex(tls->ssl, bytes + done, size - done, &count))
            done += count;
        else
            result = wait_to_retry(context, tls, deadline_ns);
    }
    return result;
}

void tls_close(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    close(tls->fd);
    free(tls);
}
