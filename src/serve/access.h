/* Who may ask the server. */
#ifndef SERVE_ACCESS_H
#define SERVE_ACCESS_H

#include "toolkit/status.h"

#include <microhttpd.h>
#include <stdbool.h>

#define MIN_TOKEN 16
#define MAX_TOKEN 256

struct access {
    bool on_loopback;
    char token[MAX_TOKEN + 1]; /* padded with zeros, and empty if there is none */
};

/* Takes the token from a file or, if path is NULL, from $GPURING_TOKEN if that is set. */
enum status access_load_token(struct access *access, const char *path);

/* A foreign site can point its own name at 127.0.0.1, but cannot change the Host header. */
bool access_allows_host(const struct access *access, struct MHD_Connection *connection);

/* Whether the request has the token, as a bearer token or as a password, or none is needed. */
bool access_allows_client(const struct access *access, struct MHD_Connection *connection);

/* Whether a browser says that another site's page has made this request for itself. */
bool is_from_another_site(struct MHD_Connection *connection);

#endif
