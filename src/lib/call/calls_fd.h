/* A client's descriptor for epoll. All of this needs the client's lock. */
#ifndef GR_CALLS_FD_H
#define GR_CALLS_FD_H

#include "call/calls.h"

struct gr_calls_fd {
    int epoll; /* it has the reader's descriptor, and these two */
    int ended; /* an eventfd, for the calls that the reader has already ended */
    int timer; /* for deserted_at */
    bool is_raised;
    int64_t due;
};

#define GR_CALLS_FD_UNOPENED                                                                       \
    {                                                                                              \
        .epoll = -1, .ended = -1, .timer = -1                                                      \
    }

/* It may be open already. */
int gr_calls_fd_open(struct gr_calls_fd *fd, const struct gr_calls *calls);
void gr_calls_fd_close(struct gr_calls_fd *fd);

/* Makes it match the calls, if it is open. */
void gr_calls_fd_update(struct gr_calls_fd *fd, struct gr_calls *calls);

#endif
