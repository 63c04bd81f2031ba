#include "media/url.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool is_url(const char *path)
{
    size_t scheme = strspn(path, "abcdefghijklmnopqrstuvwxyz");

    return scheme && strncmp(path + scheme, "://", 3) == 0 && access(path, F_OK) != 0;
}

struct url_name url_without_password(const char *url)
{
    const char *after_password = strrchr(url, '@');
    struct url_name name;

    if (after_password)
        snprintf(name.chars, sizeof name.chars, "%.*s://***%s", (int)strcspn(url, ":"), url,
                 after_password);
    else
        snprintf(name.chars, sizeof name.chars, "%s", url);
    return name;
}
