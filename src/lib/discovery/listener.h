/* The sockets in a ring directory: one for each attachment, named after its id. */
#ifndef GR_LISTENER_H
#define GR_LISTENER_H

#include <stdint.h>

#include "discovery/ring_dir.h"
#include "protocol/attachment_id.h"

#define GR_MAX_LISTENERS 512

struct gr_listener {
    enum gr_attachment_kind kind;
    uint64_t id; /* from gr_attachment_id() */
    int fd;      /* -1 while closed */
};

struct gr_listener_ids {
    size_t count;
    uint64_t ids[GR_MAX_LISTENERS];
};

/* Starts listening under listener->id. Gives -ENOENT if someone swept the listener or the ring
 * directory away. */
int gr_listener_open(struct gr_listener *listener, const struct gr_ring_dir *dir);

void gr_listener_close(struct gr_listener *listener, const struct gr_ring_dir *dir);

/* Whether a newcomer would still find this listener by its path. */
bool gr_listener_is_visible(const struct gr_listener *listener, const struct gr_ring_dir *dir);

/* Whether an attachment's listener is still in the directory, alive or not. */
bool gr_listener_exists(const struct gr_ring_dir *dir, uint64_t id);

/* The id of the listener that an entry of the directory is, or 0. */
uint64_t gr_listener_id(const char *name);

/* Changes its times, which a watch on the directory hears. */
void gr_listener_touch(const struct gr_listener *listener, const struct gr_ring_dir *dir);

/* Lists the listeners other than self. Gives -ENOENT if the directory has been removed. */
int gr_listener_list(const struct gr_ring_dir *dir, uint64_t self,
                     struct gr_listener_ids *listeners);

/* The same, without observers: those that keep the name, and can be asked for the ring. */
int gr_listener_list_keepers(const struct gr_ring_dir *dir, uint64_t self,
                             struct gr_listener_ids *listeners);

/* Connects without blocking. Gives the socket, -EAGAIN if its owner is alive and far behind, or
 * -ENOENT if nobody is there, in which case it removes what a crash left. */
int gr_listener_connect(const struct gr_ring_dir *dir, uint64_t id);

/* Gives 0 if anyone but an observer is listening in a ring directory. If not, it has swept the
 * directory, and gives -ENOENT with no message. */
int gr_listener_find_anyone(const struct gr_ring_dir *dir);

/* The same, for a directory that is closed. It may also give -EACCES. */
int gr_listener_probe(const struct gr_ring_dir *closed);

/* Clears up after a crashed keeper of a ring's packets, once that ring has nobody left. */
void gr_listener_probe_packets(const struct gr_ring_dir *frames);

/* Takes a listener's name away, whether or not its owner lives. */
void gr_listener_remove(const struct gr_ring_dir *dir, uint64_t id);

/* Gives a connection that was waiting, or -1 with errno set. */
int gr_listener_accept(const struct gr_listener *listener);

#endif
