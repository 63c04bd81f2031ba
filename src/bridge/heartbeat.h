/* Sends a byte twice a second on the connection on which the two ends met, and shuts its socket
 * down when the other end's bytes stop. The transports' own keepalives take far longer, and do not
 * notice a stopped process. This has a thread, so that neither a long transfer nor a wait for a
 * ring is taken for silence. */
#ifndef BRIDGE_HEARTBEAT_H
#define BRIDGE_HEARTBEAT_H

#include "bridge/tls.h"

#include <pthread.h>

/* Zero it first. */
struct heartbeat {
    struct tls *tls;
    pthread_t thread;
    bool is_running;
    atomic_bool went_silent;
};

/* The connection is the thread's until it is stopped. */
enum media_result heartbeat_start(struct media_context *context, struct heartbeat *heartbeat,
                                  struct tls *tls);

/* Why the socket has hung up. */
const char *heartbeat_reason(const struct heartbeat *heartbeat);

/* Hangs up. */
void heartbeat_stop(struct heartbeat *heartbeat);

#endif
