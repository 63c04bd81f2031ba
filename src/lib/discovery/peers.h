/* The other attachments of a ring: answering them, and noticing when they die. Once initialised,
 * all of this needs the service thread's lock. */
#ifndef GR_PEERS_H
#define GR_PEERS_H

#include "discovery/link.h"
#include "discovery/listener.h"
#include "discovery/shared_files.h"

#define GR_MAX_LINKS 1024

/* Hears of a dead attachment before its members' slots are freed, and perhaps more than once. */
typedef void gr_death_handler(struct gr_shared_files *files, uint64_t id);

struct gr_peers {
    const struct gr_ring_dir *dir;
    struct gr_shared_files *files;
    uint64_t self;
    struct gr_link *links;
    size_t count;
    uint64_t linked_owners[GPURING_MAX_MEMBERS]; /* spares a search of the links for each member */
    int64_t next_connect_ns;
    struct gr_timer review, sweep;
    struct gr_handler after_review; /* which follows each message and each death */
    gr_death_handler *on_death;
};

void gr_peers_init(struct gr_peers *peers, const struct gr_ring_dir *dir,
                   struct gr_shared_files *files, uint64_t self);
void gr_peers_close(struct gr_peers *peers);

/* Links to every listener in the directory that has no link yet, and recovers from any death that
 * shows. It never waits for an answer. */
int gr_peers_greet(struct gr_peers *peers);

/* Makes each peer review. One that is not linked yet does so when it is. */
void gr_peers_tell_of_memory(const struct gr_peers *peers);

/* Takes over a connection that came to our listener. */
void gr_peers_accept(struct gr_peers *peers, int socket);

#endif
