/* Network addresses, and keeping their passwords out of messages. */
#ifndef MEDIA_URL_H
#define MEDIA_URL_H

#include <stdbool.h>

struct url_name {
    char chars[1024];
};

/* A file that exists is never a URL, whatever its name. */
bool is_url(const char *path);

/* Whether a text may have an address with a secret in it, however it is mistyped. */
bool may_hold_password(const char *text);

/* Whether a source that names no file may have been meant as an address. */
bool may_be_address(const char *path);

/* An address for messages: its scheme, host and port. Cameras take secrets in every other part.
 * "***" stands for a host that cannot be told from a password. */
struct url_name url_without_password(const char *url);

#endif
