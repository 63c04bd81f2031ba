/* Network addresses, and keeping their passwords out of messages. */
#ifndef MEDIA_URL_H
#define MEDIA_URL_H

#include <stdbool.h>

struct url_name {
    char chars[1024];
};

/* A file that exists is never a URL, whatever its name. */
bool is_url(const char *path);

struct url_name url_without_password(const char *url);

#endif
