/* What the service thread does for one attachment: it answers the listener, puts the listener back
 * if it is deleted, and keeps links to the peers. */
#ifndef GR_SERVICE_H
#define GR_SERVICE_H

#include "base/event_loop.h"
#include "discovery/listener.h"
#include "discovery/peers.h"
#include "discovery/shared_files.h"

struct gr_service;

/* The thread has the use of dir, whose descriptor it closes, and of listener until the service is
 * stopped. It runs on_memory whenever a generation may have become finished. */
int gr_service_start(struct gr_service **result, struct gr_ring_dir *dir,
                     struct gr_listener *listener, struct gr_shared_files *files,
                     struct gr_handler on_memory, gr_death_handler *on_death);

/* Unlocks the files and hangs up on the peers. service may be NULL. */
void gr_service_stop(struct gr_service *service);

/* The Unix group that the ring lets in. Any thread may ask. */
gid_t gr_service_group(const struct gr_service *service);

/* Tells those who watch the directory that a producer is live, which brings back any set that has
 * left the ring. */
void gr_service_announce_producer(struct gr_service *service);

/* Has every attachment look for new and finished generations. It needs the service thread's lock.
 */
void gr_service_announce_memory(struct gr_service *service);

struct gr_replacement_watch {
    struct gr_handler handler; /* run on the service thread, perhaps more than once */
    struct gr_replacement_watch *next;
};

/* Tells a watch when another ring takes the name, even while the program makes no call. These
 * two need the service thread's lock. */
void gr_service_add_watch(struct gr_service *service, struct gr_replacement_watch *watch);
void gr_service_remove_watch(struct gr_service *service, struct gr_replacement_watch *watch);

#endif
