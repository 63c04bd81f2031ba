/* A ring's directory, where its attachments meet. The owner and mode decide who may come. */
#ifndef GR_RING_DIR_H
#define GR_RING_DIR_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "gpuring.h"

#define GR_RING_DIR_PREFIX "gpuring."
#define GR_PACKETS_DIR_PREFIX "gpuring-packets."
#define GR_NO_GROUP ((gid_t)-1)

struct gr_ring_dir {
    char name[GPURING_MAX_NAME + 1];
    char path[PATH_MAX];
    int fd;      /* -1 while closed, as it is once an attachment's service runs */
    uid_t owner; /* these two are as gr_ring_dir_open() found them */
    gid_t group; /* the group that is let in, or GR_NO_GROUP */
};

/* The absolute path of the directory that holds every ring directory. */
int gr_ring_dir_root(char path[PATH_MAX]);

/* Checks the name and works out the path. The ring directory starts closed. */
int gr_ring_dir_init(struct gr_ring_dir *dir, const char *name);

/* The same, in a root that is known. */
int gr_ring_dir_locate(struct gr_ring_dir *dir, const char *root, const char *name);

/* The directory of the ring that carries another's packets. No name leads to it, and no pattern. */
int gr_ring_dir_of_packets(struct gr_ring_dir *dir, const struct gr_ring_dir *frames);

/* The same name and path, for a thread that must not share the descriptor. */
struct gr_ring_dir gr_ring_dir_closed_copy(const struct gr_ring_dir *dir);

/* Finds a group by name or number. NULL gives GR_NO_GROUP. */
int gr_ring_dir_find_group(const char *name, gid_t *group);

/* Opens the directory, if it is the caller's or shared with one of the caller's groups. Gives
 * -ENOENT or -EACCES otherwise. */
int gr_ring_dir_open(struct gr_ring_dir *dir);

/* The same, for one job. Gives a descriptor to close, or an error. */
int gr_ring_dir_borrow(const struct gr_ring_dir *dir);

/* As gr_ring_dir_open(), but makes the directory if need be. Someone else's must be shared with
 * group. Gives -ENOENT if a leaver removed it meanwhile. */
int gr_ring_dir_make(struct gr_ring_dir *dir, gid_t group);

/* The same, without the pause that lets another maker finish sharing it. */
int gr_ring_dir_make_at_once(struct gr_ring_dir *dir, gid_t group);

/* Lets in exactly one group, or none. Someone else's directory must do so already. */
int gr_ring_dir_share(struct gr_ring_dir *dir, gid_t group);

/* Reads the group again: a creator may have set it since the directory was opened. */
void gr_ring_dir_refresh(struct gr_ring_dir *dir);

/* Whether the process behind a connected socket belongs here. */
bool gr_ring_dir_admits(const struct gr_ring_dir *dir, int socket);

/* Closes the directory, and removes it if it is empty. */
void gr_ring_dir_close(struct gr_ring_dir *dir);

#endif
