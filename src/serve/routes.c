#include "serve/routes.h"

#include "serve/metrics.h"
#include "serve/previews.h"
#include "serve/ring_table.h"
#include "toolkit/ring_query.h"
#include "toolkit/ring_state_json.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define NONCE_MARK "{nonce}"

static const unsigned char page[] = {
#include "page.inc"
    0};

void reply_error(struct reply *reply, unsigned status, const char *reason)
{
    reply->status = status;
    reply->type = "text/plain; charset=utf-8";
    fprintf(reply->body, "%s\n", reason);
}

static void write_page(struct reply *reply)
{
    const char *rest = (const char *)page;
    uint64_t secret[2];

    if (getentropy(secret, sizeof secret) < 0) {
        reply_error(reply, MHD_HTTP_INTERNAL_SERVER_ERROR, "There are no random numbers.");
        return;
    }
    snprintf(reply->nonce, sizeof reply->nonce, "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
    reply->type = "text/html; charset=utf-8";
    for (const char *mark; (mark = strstr(rest, NONCE_MARK)); rest = mark + strlen(NONCE_MARK))
        fprintf(reply->body, "%.*s%s", (int)(mark - rest), rest, reply->nonce);
    fputs(rest, reply->body);
}

static void print_rings(FILE *out, const struct ring_states *states)
{
    struct json json = {.out = out};
    char host[256] = "";

    gethostname(host, sizeof host - 1);
    json_begin_object(&json, NULL);
    json_string(&json, "host", host);
    json_string(&json, "directory", ring_directory());
    json_uint(&json, "omitted", states->omitted);
    json_ring_states(&json, "rings", states, RING_FOR_PAGE);
    json_end_object(&json);
}

static void write_rings(struct reply *reply, const char *type,
                        void (*print)(FILE *, const struct ring_states *))
{
    reply->type = type;
    if (ring_table_print(reply->body, print) < 0)
        reply_error(reply, MHD_HTTP_SERVICE_UNAVAILABLE, gpuring_error());
}

/* Reads a number and the separator that follows it, which the text's last number lacks. */
static bool scan(const char **text, char separator, uint64_t *number)
{
    char *rest;

    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &rest, 10);
    *text = rest + (*rest != '\0');
    return errno == 0 && (*rest == separator || !*rest);
}

/* Gives how many requests are for rings that exist, or -1 if the text is wrong. */
static int parse_requests(const char *text, struct preview_request *requests)
{
    int count = 0;

    for (int parsed = 0; *text; parsed++) {
        struct preview_request *request = &requests[count];
        uint64_t id;

        if (parsed == MAX_RINGS || !scan(&text, '.', &id) || !scan(&text, '.', &request->side) ||
            !scan(&text, ',', &request->known_stamp))
            return -1;
        bool exists = ring_table_name(id, request->name);
        /* One picture, asked for many times, would make a huge answer. */
        for (int i = 0; exists && i < count; i++) {
            if (strcmp(requests[i].name, request->name) == 0)
                return -1;
        }
        count += exists;
    }
    return count;
}

static void write_previews(struct reply *reply, const char *query)
{
    struct preview_request requests[MAX_RINGS];
    int count = query ? parse_requests(query, requests) : -1;

    reply->type = "application/octet-stream";
    if (count < 0)
        reply_error(reply, MHD_HTTP_BAD_REQUEST,
                    "Ask for ?want=ID.SIDE.STAMP,... with no ID twice.");
    else
        previews_print(reply->body, requests, (size_t)count);
}

static void write_token(struct reply *reply, const struct access *access,
                        struct MHD_Connection *connection)
{
    reply->type = "text/plain; charset=utf-8";
    if (access_log_in(access, connection))
        fputs(access->token.text, reply->body);
    else
        reply_error(reply, MHD_HTTP_UNAUTHORIZED, "That is not the token.");
}

void route(const struct access *access, struct MHD_Connection *connection, const char *path,
           struct reply *reply)
{
    if (strcmp(path, "/") == 0)
        write_page(reply);
    else if (strcmp(path, "/login") == 0)
        write_token(reply, access, connection);
    else if (strcmp(path, "/metrics") == 0)
        write_rings(reply, "text/plain; version=0.0.4; charset=utf-8", metrics_print);
    else if (strcmp(path, "/rings") == 0)
        write_rings(reply, "application/json", print_rings);
    else if (strcmp(path, "/previews") == 0)
        write_previews(reply,
                       MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "want"));
    else
        reply_error(reply, MHD_HTTP_NOT_FOUND, "There is no such page. Try / or /metrics.");
}
