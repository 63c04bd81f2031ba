#include "media/url.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define PLAIN LETTERS DIGITS "._~-"
#define BLANKS " \t\r\n"

/* The length of the blanks, the scheme and "://" that start a URL, or 0. */
static size_t scheme_length(const char *url)
{
    size_t blanks = strspn(url, BLANKS);
    size_t end = blanks + strspn(url + blanks, LETTERS DIGITS);

    return end > blanks && strncmp(url + end, "://", 3) == 0 ? end + 3 : 0;
}

bool is_url(const char *path)
{
    return scheme_length(path) && access(path, F_OK) != 0;
}

static bool has_secret_setting(const char *text)
{
    static const char *const words[] = {"pass", "pwd", "token", "secret", "auth", "key", "?", "&"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        const char *found = strcasestr(text, words[i]);

        if (found && strchr(found, '='))
            return true;
    }
    return false;
}

bool may_hold_password(const char *text)
{
    const char *colon = strchr(text, ':');

    return (colon && strpbrk(colon, "@/\\")) || has_secret_setting(text);
}

bool may_be_address(const char *path)
{
    return *path != '/' && (may_hold_password(path) || strstr(path, "//")) &&
           access(path, F_OK) != 0;
}

/* The length of the host and the port, or 0 if anything else comes before the path. */
static size_t host_length(const char *host)
{
    size_t end = *host == '[' ? strspn(host, "[]:.abcdefABCDEF" DIGITS) : strspn(host, PLAIN);
    size_t port = host[end] == ':' ? strspn(host + end + 1, DIGITS) : 0;

    if (port && port <= 5)
        end += 1 + port;
    return strchr("/?#", host[end + strspn(host + end, BLANKS)]) ? end : 0;
}

struct url_name url_without_password(const char *url)
{
    size_t scheme = scheme_length(url);
    const char *rest = url + scheme, *at = strrchr(rest, '@');
    const char *host = at ? at + 1 : rest;
    struct url_name name;

    /* After a slash, an '@' may end a password that has a slash, or lie within one in the path. */
    size_t length = at && rest + strcspn(rest, "/?#") < at ? 0 : host_length(host);
    snprintf(name.chars, sizeof name.chars, "%.*s%.*s%s", (int)scheme, url, (int)length, host,
             length ? "" : "***");
    return name;
}
