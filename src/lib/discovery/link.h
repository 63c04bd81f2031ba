/* One link to another attachment: its socket and its process, as the service thread watches them.
 * All of this needs that thread's lock. */
#ifndef GR_LINK_H
#define GR_LINK_H

#include "discovery/process.h"

struct gr_peers;

struct gr_link {
    struct gr_peers *peers;
    struct gr_link *next;
    uint64_t id;        /* 0 until the peer has said hello */
    int socket;         /* -1 once it has hung up */
    int64_t hung_up_ns; /* when it was first seen with no socket, or 0 */
    int64_t gone_ns;    /* when its lock was first seen free, or 0 */
    struct gr_handler on_message;
    struct gr_exit_watch exit; /* which watches nothing if the peer gave no pidfd */
};

/* Takes over a socket. If it cannot be watched, the link stays hung up. */
void gr_link_set_socket(struct gr_link *link, int socket);
void gr_link_hang_up(struct gr_link *link);

/* For a peer that has greeted us. It may take *pidfd, and set it to -1. */
void gr_link_identify(struct gr_link *link, uint64_t token, int *pidfd);

/* From Linux 6.5 the kernel gives the pidfd, so a peer that is stopped or killed early need not. */
void gr_link_fetch_pidfd(struct gr_link *link);

/* Stops watching both, and clears the id, after which the link may be freed. */
void gr_link_forget(struct gr_link *link);

#endif
