/* A ring's directory, where its attachments meet. The owner and mode decide who may come. */
#ifndef GR_VENUE_H
#define GR_VENUE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define GR_MAX_NAME 200
#define GR_VENUE_PREFIX "gpuring."
#define GR_NO_GROUP ((gid_t)-1)

struct gr_venue {
    char name[GR_MAX_NAME + 1];
    char path[PATH_MAX];
    int fd;      /* -1 while closed */
    uid_t owner; /* these two are as gr_venue_open() found them */
    gid_t group; /* the group that is let in, or GR_NO_GROUP */
};

/* The absolute path of the directory that holds every venue. */
int gr_venue_root(char path[PATH_MAX]);

/* Checks the name and works out the path. The venue starts closed. */
int gr_venue_init(struct gr_venue *venue, const char *name);

/* Finds a group by name or number. NULL gives GR_NO_GROUP. */
int gr_venue_find_group(const char *name, gid_t *group);

/* Opens the directory, if it is the caller's or shared with one of the caller's groups. Gives
 * -ENOENT or -EACCES otherwise. */
int gr_venue_open(struct gr_venue *venue);

/* The same, but makes the directory if need be. Someone else's must be shared with group. Gives
 * -ENOENT if a leaver removed it meanwhile. */
int gr_venue_make(struct gr_venue *venue, gid_t group);

/* Lets in exactly one group, or none. */
int gr_venue_share(struct gr_venue *venue, gid_t group);

/* Reads the group again: a creator may have set it since the directory was opened. */
void gr_venue_refresh(struct gr_venue *venue);

/* Whether the process behind a connected socket belongs here. */
bool gr_venue_admits(const struct gr_venue *venue, int socket);

/* Closes the directory, and removes it if it is empty. */
void gr_venue_close(struct gr_venue *venue);

#endif
