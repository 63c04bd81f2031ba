#include "serve/access.h"

#include "toolkit/console.h"
#include "toolkit/listen.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BEARER "Bearer "

static enum status set_token(struct access *access, const char *text, size_t length)
{
    while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
        length--;
    bool usable = length >= MIN_TOKEN && length <= MAX_TOKEN;
    for (size_t i = 0; i < length; i++)
        usable &= text[i] > ' ' && text[i] <= '~';
    if (!usable)
        return fail_usage("a token is %d to %d characters of printable ASCII, with no spaces",
                          MIN_TOKEN, MAX_TOKEN);
    memcpy(access->token, text, length);
    return STATUS_OK;
}

/* No message has the path, which may be the token itself, given by mistake. */
static enum status read_token(struct access *access, const char *path)
{
    char text[2 * MAX_TOKEN];
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, sizeof text, file) : 0;
    enum status status = !file || ferror(file)
                             ? fail("cannot read the token's file: %s", strerror(errno))
                             : set_token(access, text, length);

    if (file)
        fclose(file);
    return status;
}

enum status access_load_token(struct access *access, const char *path)
{
    const char *text = getenv("GPURING_TOKEN");

    if (path)
        return read_token(access, path);
    return text ? set_token(access, text, strlen(text)) : STATUS_OK;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

    return value ? value : "";
}

bool access_allows_host(const struct access *access, struct MHD_Connection *connection)
{
    return !access->on_loopback || host_is_loopback(header(connection, MHD_HTTP_HEADER_HOST));
}

/* The time that this takes depends on neither the token's bytes nor its length. */
static bool is_token(const struct access *access, const char *guess)
{
    char padded[sizeof access->token] = "";
    volatile char difference = 0;

    memcpy(padded, guess, strnlen(guess, sizeof padded));
    for (size_t i = 0; i < sizeof padded; i++)
        difference = (char)(difference | (padded[i] ^ access->token[i]));
    return difference == 0;
}

bool access_allows_client(const struct access *access, struct MHD_Connection *connection)
{
    const char *credentials = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    char *password = NULL;

    if (!access->token[0])
        return true;
    if (strncasecmp(credentials, BEARER, strlen(BEARER)) == 0)
        return is_token(access, credentials + strlen(BEARER));
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    bool allowed = password && is_token(access, password);
    MHD_free(password);
    return allowed;
}

bool is_from_another_site(struct MHD_Connection *connection)
{
    const char *site = header(connection, "Sec-Fetch-Site");

    return strcmp(site, "cross-site") == 0 || strcmp(site, "same-site") == 0;
}
