/* The sockets in a venue: one for each attachment, named after its id. */
#ifndef GR_DOOR_H
#define GR_DOOR_H

#include <stdint.h>

#include "venue.h"

#define GR_MAX_DOORS 512

struct gr_door {
    uint64_t id; /* random, not 0, and below 2^56 */
    int fd;      /* -1 while closed */
};

struct gr_doors {
    size_t count;
    uint64_t ids[GR_MAX_DOORS];
};

/* Starts listening under door->id. Gives -ENOENT if someone swept the door or the venue away. */
int gr_door_open(struct gr_door *door, const struct gr_venue *venue);

void gr_door_close(struct gr_door *door, const struct gr_venue *venue);

/* Whether a newcomer would still find this door by its path. */
bool gr_door_is_visible(const struct gr_door *door, const struct gr_venue *venue);

/* Lists the doors other than self. */
int gr_door_list(const struct gr_venue *venue, uint64_t self, struct gr_doors *doors);

/* Connects without blocking. Gives the socket, -EAGAIN if its owner is alive and far behind, or
 * -ENOENT if nobody is there, in which case it removes what a crash left. */
int gr_door_knock(const struct gr_venue *venue, uint64_t id);

/* Gives 0 if anyone is listening in a venue. If not, it has swept the venue, and gives -ENOENT
 * with no message. */
int gr_door_find_anyone(const struct gr_venue *venue);

/* Takes a door's name away, whether or not its owner lives. */
void gr_door_remove(const struct gr_venue *venue, uint64_t id);

/* Gives a connection that was waiting, or -1 with errno set. */
int gr_door_accept(const struct gr_door *door);

#endif
