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

/* The offset of the first word that announces a secret, or the text's length. */
static size_t before_secret(const char *text)
{
    static const char *const words[] = {"pass", "pwd", "token", "secret", "auth", "key"};
    size_t length = strlen(text);

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        const char *found = strcasestr(text, words[i]);

        if (found && (size_t)(found - text) < length)
            length = (size_t)(found - text);
    }
    return length;
}

bool may_hold_password(const char *text)
{
    const char *colon = strchr(text, ':');

    return (colon && strpbrk(colon, "@/\\")) || strchr(text + before_secret(text), '=') ||
           strchr(text + strcspn(text, "?&"), '=');
}

/* The length of the host, the port and the start of the path, as far as they are plain. */
static size_t plain_length(const char *host)
{
    size_t end = *host == '[' ? strspn(host, "[]:.abcdefABCDEF" DIGITS) : strspn(host, PLAIN);

    if (host[end] == ':') {
        size_t port = strspn(host + end + 1, DIGITS);

        if (port > 5 || !strchr("/?", host[end + 1 + port]))
            return end + 1;
        end += 1 + port;
    }
    size_t path = strspn(host + end, PLAIN "/"), safe = before_secret(host + end);
    return end + (path < safe ? path : safe);
}

struct url_name url_without_password(const char *url)
{
    size_t scheme = scheme_length(url);
    const char *rest = url + scheme, *at = strrchr(rest, '@');
    const char *host = at ? at + 1 : rest;
    const char *path = rest + strcspn(rest, "/?");
    struct url_name name;

    /* The last '@' may lie inside a password in the path or the query. */
    if (at && (path + strcspn(path, "=") < at || path + before_secret(path) < at))
        host = "";

    size_t length = plain_length(host);
    const char *hidden = !at ? "" : *host ? "***@" : "***";
    snprintf(name.chars, sizeof name.chars, "%.*s%s%.*s%s", (int)scheme, url, hidden, (int)length,
             host, host[length + strspn(host + length, BLANKS)] ? "***" : "");
    return name;
}
