/* A TLS connection that carries transfers in one direction, in order, on a thread of its own. It
 * encrypts from their memory, or decrypts into it. */
#ifndef BRIDGE_LANE_H
#define BRIDGE_LANE_H

#include "bridge/tls.h"
#include "bridge/transport.h"

#include <pthread.h>

struct lane {
    enum direction direction;
    int news_fd; /* an eventfd, written when a transfer ends or the lane fails */
    struct tls *tls;
    pthread_t thread;
    struct media_context context; /* the thread's */
    atomic_bool has_failed;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    struct transfer *first, **end;
    bool is_closing;
};

void lane_init(struct lane *lane, enum direction direction, int news_fd);

/* Takes over a connection, even if it fails. Transfers may be added before this. */
enum media_result lane_start(struct media_context *context, struct lane *lane, struct tls *tls);

/* Its pending field becomes NULL once it has crossed, and never if the lane fails. */
void lane_add(struct lane *lane, struct transfer *transfer);

/* Why it has failed, or NULL. */
const char *lane_failure(const struct lane *lane);

void lane_close(struct lane *lane);

#endif
