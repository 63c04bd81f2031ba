/* A thread that turns posts on a poller's semaphore into signals on the ring's eventfd. A pollable
 * member needs one only while its ring has an attachment that cannot signal that eventfd itself. */
#ifndef GR_RELAY_H
#define GR_RELAY_H

#include <pthread.h>

#include "protocol/wakeup.h"

struct gr_relay {
    struct gr_wakeup wakeup;
    int wake_fd;
    bool running;
    atomic_bool stopping;
    pthread_t thread;
};

/* Starts or ends the thread, unless that is done. Gives false if it could not be started. */
bool gr_relay_set(struct gr_relay *relay, bool running);

#endif
