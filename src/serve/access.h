/* Who may ask the server. */
#ifndef SERVE_ACCESS_H
#define SERVE_ACCESS_H

#include "toolkit/secret_file.h"

#include <microhttpd.h>
#include <stdbool.h>

struct access {
    bool on_loopback;
    bool public_metrics;
    struct secret token;
};

/* Takes the token from a file or, if path is NULL, from $GPURING_TOKEN or the user's own file. */
enum status access_load_token(struct access *access, const char *path);

/* A foreign site can point its own name at 127.0.0.1, but cannot change the Host header. */
bool access_allows_host(const struct access *access, struct MHD_Connection *connection);

/* Whether the request has the token: in the page's header, as a bearer token or as a password. */
bool access_has_token(const struct access *access, struct MHD_Connection *connection);

/* Whether a path needs no token. The page is the same for everyone, and /login checks for itself.
 */
bool access_is_public(const struct access *access, const char *path);

/* Whether the page's header has the token or a ticket, which this spends. */
bool access_log_in(const struct access *access, struct MHD_Connection *connection);

/* Whether the page's script made this request. */
bool is_from_the_page(struct MHD_Connection *connection);

/* Whether a browser says that another site's page has made this request for itself. */
bool is_from_another_site(struct MHD_Connection *connection);

#endif
