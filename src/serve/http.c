#include "serve/http.h"

#include "serve/connections.h"
#include "serve/routes.h"

#include <stdlib.h>
#include <string.h>

#define MAX_REQUEST_BYTES ((size_t)32 << 10)
#define MAX_IDLE_SECONDS 10U /* for a client that does not read its answer */

#define POLICY                                                                                     \
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"
#define PAGE_POLICY                                                                                \
    POLICY "; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; img-src data:"

static bool has_body(struct MHD_Connection *connection)
{
    const char *length =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_LENGTH);

    return (length && strcmp(length, "0") != 0) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
                                       MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

/* Gives the status with which to refuse a request, and the reason, or else 0. */
static unsigned refusal(const struct access *access, struct MHD_Connection *connection,
                        const char *path, const char *method, const char **reason)
{
    if (!access_allows_host(access, connection)) {
        *reason = "This server answers only to localhost, 127.0.0.1 and [::1].";
        return MHD_HTTP_FORBIDDEN;
    }
    /* Another site may link to the page, but may not set previews going. */
    if (is_from_another_site(connection) && strcmp(path, "/") != 0) {
        *reason = "Other sites may not use this server.";
        return MHD_HTTP_FORBIDDEN;
    }
    if (!access_is_public(access, path) && !access_has_token(access, connection)) {
        *reason = "Give the token as a bearer token, or as the password of any user name.";
        return MHD_HTTP_UNAUTHORIZED;
    }
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        *reason = "This server only reads: use GET.";
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    }
    *reason = "A request may have no body.";
    return has_body(connection) ? MHD_HTTP_BAD_REQUEST : 0;
}

/* A browser answers a Basic challenge with a dialogue, and the page has a form of its own. */
static const char *challenge(struct MHD_Connection *connection)
{
    return is_from_the_page(connection) ? "Bearer realm=\"gpuring\"" : "Basic realm=\"gpuring\"";
}

static bool add_headers(struct MHD_Connection *connection, struct MHD_Response *response,
                        const struct reply *reply)
{
    char page_policy[sizeof PAGE_POLICY + 2 * sizeof reply->nonce];
    const char *const headers[][2] = {
        {"Content-Type", reply->type},
        {"Content-Security-Policy", reply->nonce[0] ? page_policy : POLICY},
        {"Cache-Control", "no-store"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Allow", reply->status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {"WWW-Authenticate", reply->status == MHD_HTTP_UNAUTHORIZED ? challenge(connection) : NULL},
    };

    snprintf(page_policy, sizeof page_policy, PAGE_POLICY, reply->nonce, reply->nonce);
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        if (headers[i][1] && !MHD_add_response_header(response, headers[i][0], headers[i][1]))
            return false;
    }
    return true;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, const struct reply *reply,
                                  char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(size, body, free);

    if (!response) {
        free(body);
        return MHD_NO;
    }
    enum MHD_Result result = add_headers(connection, response, reply)
                                 ? MHD_queue_response(connection, reply->status, response)
                                 : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

/* This is called once with the headers and again when the request is whole. An answer to the first
 * call closes the connection without reading any more. */
static enum MHD_Result on_request(void *access, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, // NOLINT(readability-non-const-parameter)
                                  void **accepted)
{
    const char *reason = NULL;
    unsigned refused = *accepted ? 0 : refusal(access, connection, path, method, &reason);
    char *body = NULL;
    size_t size = 0;

    (void)version, (void)upload, (void)upload_size;
    if (!*accepted && !refused) {
        *accepted = access;
        return MHD_YES;
    }
    if (!refused)
        connections_got_request(connection, access_has_token(access, connection));
    struct reply reply = {.status = MHD_HTTP_OK, .body = open_memstream(&body, &size)};
    if (!reply.body)
        return MHD_NO;
    if (refused)
        reply_error(&reply, refused, reason);
    else
        route(access, connection, path, &reply);
    bool whole = !ferror(reply.body);
    if (fclose(reply.body) == 0 && whole)
        return send_reply(connection, &reply, body, size);
    free(body);
    return MHD_NO;
}

struct MHD_Daemon *http_start(int fd, struct access *access)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_SOCKETS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, MAX_IDLE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };

    /* With a thread each, a request that waits for a ring delays no other. The library's own log
     * stays off, since it would quote what strangers send. */
    return MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, access, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_CONNECTION,
        connections_notify, NULL, MHD_OPTION_NOTIFY_COMPLETED, connections_answered, NULL,
        MHD_OPTION_END);
}
