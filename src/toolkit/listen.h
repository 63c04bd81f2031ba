/* The address that the server listens on. */
#ifndef TOOLKIT_LISTEN_H
#define TOOLKIT_LISTEN_H

#include "media/text.h"
#include "toolkit/status.h"

#include <netinet/in.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Reads HOST:PORT, where an IPv6 address is in brackets. */
enum status address_resolve(const char *text, union address *address);

bool address_is_loopback(const union address *address);

/* Whether a Host header can only mean this machine. No name is looked up. */
bool host_is_loopback(const char *header);

struct text address_text(const union address *address);

/* Makes a listening socket, and fills in the port if it was 0. */
enum status listen_on(union address *address, int *fd);

#endif
