/* The other attachments of a ring: answering them, and noticing when they die. */
#ifndef GR_PEERS_H
#define GR_PEERS_H

#include <poll.h>

#include "discovery/listener.h"
#include "discovery/shared_files.h"

#define GR_MAX_LINKS 1024
#define GR_POLLS_PER_LINK 2

struct gr_link {
    uint64_t id;     /* 0 until the peer has said hello */
    int socket;      /* -1 once it has hung up */
    int pidfd;       /* -1 if it gave none */
    int64_t gone_ns; /* when its lock was first seen free, or 0 */
};

struct gr_peers {
    const struct gr_ring_dir *dir;
    const struct gr_shared_files *files;
    uint64_t self;
    int own_pidfd;
    int64_t next_connect_ns;
    size_t count;
    struct gr_link links[GR_MAX_LINKS];
};

void gr_peers_init(struct gr_peers *peers, const struct gr_ring_dir *dir,
                   const struct gr_shared_files *files, uint64_t self);
void gr_peers_close(struct gr_peers *peers);

/* Links to every listener in the ring directory that has no link yet. It never waits for an answer.
 */
int gr_peers_greet(struct gr_peers *peers);

/* Takes over a connection that came to our listener. */
void gr_peers_accept(struct gr_peers *peers, int socket);

/* Lists the descriptors to wait on, and gives their number. Then answers those that are ready. */
size_t gr_peers_polls(const struct gr_peers *peers, struct pollfd *polls);
void gr_peers_answer(struct gr_peers *peers, const struct pollfd *polls, size_t count);

/* Deals with members whose attachment has no link. Gives the time to call again. */
int64_t gr_peers_review(struct gr_peers *peers);

#endif
