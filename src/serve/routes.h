/* What each path answers. */
#ifndef SERVE_ROUTES_H
#define SERVE_ROUTES_H

#include "serve/access.h"

#include <stdio.h>

struct reply {
    unsigned status;
    const char *type;
    char nonce[33]; /* that lets the page's script and style run; empty for any other reply */
    FILE *body;
};

/* Call it before writing anything to the body. */
void reply_error(struct reply *reply, unsigned status, const char *reason);

void route(const struct access *access, struct MHD_Connection *connection, const char *path,
           struct reply *reply);

#endif
