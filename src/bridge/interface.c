#include "bridge/interface.h"

#include "bridge/tls.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const union address *address_of(const struct ifaddrs *entry)
{
    return (const union address *)entry->ifa_addr;
}

/* An address with a label, such as eth0:1, belongs to eth0. */
static struct text name_of(const struct ifaddrs *entry)
{
    return text_format("%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
}

static bool has_address(const struct ifaddrs *entry, const union address *address)
{
    const union address *own = address_of(entry);

    if (!own || own->any.sa_family != address->any.sa_family)
        return false;
    if (entry->ifa_flags & IFF_LOOPBACK && address_is_loopback(address))
        return true;
    return own->any.sa_family == AF_INET6
               ? IN6_ARE_ADDR_EQUAL(&own->v6.sin6_addr, &address->v6.sin6_addr)
               : own->v4.sin_addr.s_addr == address->v4.sin_addr.s_addr;
}

static const struct ifaddrs *find(const struct ifaddrs *entry, const union address *address)
{
    while (entry && !has_address(entry, address))
        entry = entry->ifa_next;
    return entry;
}

static bool suits_ucx(const struct ifaddrs *entry, const char *interface, int family)
{
    const union address *own = address_of(entry);

    return own && own->any.sa_family == family && strcmp(name_of(entry).chars, interface) == 0 &&
           !(family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&own->v6.sin6_addr));
}

enum media_result interface_check_first(struct media_context *context, const union address *address)
{
    enum media_result result = MEDIA_OK;
    struct ifaddrs *all;

    if (getifaddrs(&all))
        return media_fail(context, "cannot list the network interfaces: %s", strerror(errno));

    const struct ifaddrs *named = find(all, address), *first = named ? all : NULL;
    while (first && !suits_ucx(first, name_of(named).chars, address->any.sa_family))
        first = first->ifa_next;
    if (first && first != named) {
        union address other = *address;

        if (other.any.sa_family == AF_INET6)
            other.v6.sin6_addr = address_of(first)->v6.sin6_addr;
        else
            other.v4.sin_addr = address_of(first)->v4.sin_addr;
        result = media_fail_usage(context,
                                  "UCX would open its ports on the first address of %s, so listen "
                                  "on %s, or leave out --ucx",
                                  name_of(named).chars, address_text(&other).chars);
    }
    freeifaddrs(all);
    return result;
}

/* Linux counts a card's ports from 0, and RDMA from 1. */
static unsigned long rdma_port(const char *interface)
{
    FILE *file = fopen(text_format("/sys/class/net/%s/dev_port", interface).chars, "re");
    char line[16];
    unsigned long port = file && fgets(line, sizeof line, file) ? strtoul(line, NULL, 10) : 0;

    if (file)
        fclose(file);
    return port + 1;
}

static struct text with_rdma(const char *interface)
{
    struct text pattern = text_format("/sys/class/net/%s/device/infiniband/*", interface);
    struct text devices = text_format("%s", interface);
    glob_t found;

    if (glob(pattern.chars, 0, NULL, &found) == 0)
        devices = text_format("%s,%s:%lu", interface, strrchr(found.gl_pathv[0], '/') + 1,
                              rdma_port(interface));
    globfree(&found);
    return devices;
}

enum media_result interface_devices(struct media_context *context, int fd, struct text *devices)
{
    union address address = {0};
    struct ifaddrs *all;

    if (getsockname(fd, &address.any, &(socklen_t){sizeof address}) || getifaddrs(&all))
        return media_fail(context, "cannot list the network interfaces: %s", strerror(errno));

    const struct ifaddrs *entry = find(all, &address);
    struct text name = entry ? name_of(entry) : (struct text){""};
    bool is_running = entry && entry->ifa_flags & IFF_RUNNING;

    freeifaddrs(all);
    if (!name.chars[0])
        return media_fail_usage(context, "%s is not the address of one network interface",
                                address_text(&address).chars);
    *devices = with_rdma(name.chars);
    return is_running ? MEDIA_OK
                      : peer_lost(context, text_format("interface %s is down", name.chars).chars);
}
