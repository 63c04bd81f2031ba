/* One link to another attachment: its socket and its pidfd, as the service thread watches them. All
 * of this needs that thread's lock. */
#ifndef GR_LINK_H
#define GR_LINK_H

#include "base/event_loop.h"

struct gr_peers;

struct gr_link {
    struct gr_peers *peers;
    struct gr_link *next;
    uint64_t id;        /* 0 until the peer has said hello */
    int socket;         /* -1 once it has hung up */
    int pidfd;          /* -1 if it gave none */
    int64_t hung_up_ns; /* when it was first seen with no socket, or 0 */
    int64_t gone_ns;    /* when its lock was first seen free, or 0 */
    struct gr_handler on_message, on_exit;
};

/* Takes over a socket. If it cannot be watched, the link stays hung up. */
void gr_link_set_socket(struct gr_link *link, int socket);
void gr_link_hang_up(struct gr_link *link);

/* Takes *pidfd, and sets it to -1, unless the link has one. */
void gr_link_offer_pidfd(struct gr_link *link, int *pidfd);

/* From Linux 6.5 the kernel gives the pidfd, so a peer that is stopped or killed early need not. */
void gr_link_fetch_pidfd(struct gr_link *link);

/* Closes both descriptors and clears the id, after which the link may be freed. */
void gr_link_forget(struct gr_link *link);

#endif
