/* Network addresses, and keeping their passwords out of messages. */
#ifndef MEDIA_URL_H
#define MEDIA_URL_H

#include <stdbool.h>

struct url_name {
    char chars[1024];
};

/* A file that exists is never a URL, whatever its name. */
bool is_url(const char *path);

/* Whether a text may be an address with a secret in it, however it is mistyped. */
bool may_hold_password(const char *text);

/* An address for messages. Cameras take passwords before the host, in the path and in the query,
 * under names of their own, so this keeps only what is plainly none: "***" stands for the rest. */
struct url_name url_without_password(const char *url);

#endif
