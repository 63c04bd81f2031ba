#include "toolkit/listen.h"

#include "toolkit/console.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct authority {
    char host[256];   /* without brackets */
    const char *port; /* NULL if none is given */
};

static bool is_port(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

static bool split(const char *text, struct authority *parts)
{
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");

    if (length == 0 || length >= sizeof parts->host || (bracketed && !host[length]))
        return false;
    const char *rest = host + length + bracketed;
    memcpy(parts->host, host, length);
    parts->host[length] = '\0';
    parts->port = *rest == ':' ? rest + 1 : NULL;
    return parts->port ? is_port(parts->port) : !*rest;
}

enum status address_resolve(const char *text, union address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    struct authority parts;

    if (!split(text, &parts) || !parts.port)
        return fail_usage("an address is HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080, not '%s'",
                          text);
    int error = getaddrinfo(parts.host, parts.port, &hints, &found);
    if (error)
        return fail("cannot find the address of '%s': %s", parts.host, gai_strerror(error));
    memcpy(address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return STATUS_OK;
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool host_is_loopback(const char *header)
{
    union address v4 = {.v4.sin_family = AF_INET}, v6 = {.v6.sin6_family = AF_INET6};
    struct authority parts;

    if (!split(header, &parts))
        return false;
    if (inet_pton(AF_INET, parts.host, &v4.v4.sin_addr) == 1)
        return address_is_loopback(&v4);
    if (inet_pton(AF_INET6, parts.host, &v6.v6.sin6_addr) == 1)
        return address_is_loopback(&v6);
    return strcasecmp(parts.host, "localhost") == 0;
}

struct text address_text(const union address *address)
{
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET6)
        return text_format("[%s]:%u",
                           inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                           ntohs(address->v6.sin6_port));
    return text_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                       ntohs(address->v4.sin_port));
}

enum status listen_on(union address *address, int *fd)
{
    socklen_t size = sizeof *address;

    *fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*fd, &address->any, size) == 0 && listen(*fd, SOMAXCONN) == 0 &&
        getsockname(*fd, &address->any, &size) == 0)
        return STATUS_OK;

    int error = errno;
    if (*fd >= 0)
        close(*fd);
    return fail("cannot listen on %s: %s%s", address_text(address).chars, strerror(error),
                error == EADDRINUSE ? "; choose another port with --listen" : "");
}
