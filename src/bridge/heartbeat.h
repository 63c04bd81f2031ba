/* Sends a byte on the socket twice a second, and shuts the socket down when the other end's bytes
 * stop. UCX's own keepalive takes far longer, and does not notice a stopped process. This has a
 * thread, so that neither a long transfer nor a wait for a ring is taken for silence. */
#ifndef BRIDGE_HEARTBEAT_H
#define BRIDGE_HEARTBEAT_H

#include "media/context.h"

#include <pthread.h>

/* Zero it first. */
struct heartbeat {
    int fd;
    pthread_t thread;
    bool is_running;
    atomic_bool went_silent;
};

enum media_result heartbeat_start(struct media_context *context, struct heartbeat *heartbeat,
                                  int fd);

/* Why the socket has hung up. */
const char *heartbeat_reason(const struct heartbeat *heartbeat);

/* Hangs up. */
void heartbeat_stop(struct heartbeat *heartbeat);

#endif
