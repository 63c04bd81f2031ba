/* UCX listens on every network device unless it is given a list. */
#ifndef BRIDGE_INTERFACE_H
#define BRIDGE_INTERFACE_H

#include "media/context.h"
#include "toolkit/listen.h"

/* Lists the interface that has a socket's own address, and that interface's RDMA port if it has
 * one, in the form of UCX_NET_DEVICES. It gives MEDIA_TIMEOUT as well if the interface is down,
 * since UCX would not start on it. */
enum media_result interface_devices(struct media_context *context, int fd, struct text *devices);

/* Refuses an address on which UCX would not listen. It takes an interface's first. */
enum media_result interface_check_first(struct media_context *context,
                                        const union address *address);

#endif
