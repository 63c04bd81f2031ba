#include "serve/access.h"

#include "serve/login.h"
#include "toolkit/listen.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BEARER "Bearer "
/* Not a cookie, which browsers would also send to other users' servers on other ports. Not
 * Authorization, which a proxy may need for its own passwords. */
#define PAGE_HEADER "Gpuring-Token"

enum status access_load_token(struct access *access, const char *path)
{
    const char *text = getenv("GPURING_TOKEN");

    return text && !path ? secret_parse("token", text, &access->token)
                         : secret_load("token", path, &access->token);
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

bool access_has_token(const struct access *access, struct MHD_Connection *connection)
{
    const char *credentials = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    char *password = NULL;

    if (secret_matches(&access->token, header(connection, PAGE_HEADER)))
        return true;
    if (strncasecmp(credentials, BEARER, strlen(BEARER)) == 0)
        return secret_matches(&access->token, credentials + strlen(BEARER));
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    bool allowed = password && secret_matches(&access->token, password);
    MHD_free(password);
    return allowed;
}

bool access_is_public(const struct access *access, const char *path)
{
    return strcmp(path, "/") == 0 || strcmp(path, "/login") == 0 ||
           (access->public_metrics && strcmp(path, "/metrics") == 0);
}

bool access_log_in(const struct access *access, struct MHD_Connection *connection)
{
    const char *guess = header(connection, PAGE_HEADER);

    return secret_matches(&access->token, guess) || login_redeem(guess);
}

bool is_from_the_page(struct MHD_Connection *connection)
{
    return *header(connection, PAGE_HEADER);
}

bool is_from_another_site(struct MHD_Connection *connection)
{
    const char *site = header(connection, "Sec-Fetch-Site");

    return strcmp(site, "cross-site") == 0 || strcmp(site, "same-site") == 0;
}
