#include "venue.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "error.h"
#include "guest.h"
#include "text.h"

#define PRIVATE_MODE S_IRWXU
#define SHARED_MODE (S_IRWXU | S_IRWXG)
#define GROUP_ENTRY_SIZE (1 << 20)

/* A new directory is private for a moment before its maker shares it. */
#define SHARING_TRIES 5
#define SHARING_PAUSE (10 * GR_MS)

int gr_venue_root(char path[PATH_MAX])
{
    const char *root = secure_getenv("GPURING_DIR");

    if (!root || !*root)
        root = "/dev/shm";
    if (realpath(root, path))
        return 0;
    /* Not -ENOENT, which would mean a ring that is yet to come. */
    gr_explain_errno(errno, "cannot use the directory '%s' (GPURING_DIR chooses it)", root);
    return errno == ENOENT ? -ENOTDIR : gr_negative(errno);
}

int gr_venue_init(struct gr_venue *venue, const char *name)
{
    char root[PATH_MAX];
    int error = gr_text_check_name("ring name", name, GR_MAX_NAME);

    *venue = (struct gr_venue){.fd = -1, .group = GR_NO_GROUP};
    if (error)
        return error;
    if (strchr(name, '/'))
        return gr_fail(EINVAL, "the ring name '%s' has a slash: it is a name, not a path", name);
    error = gr_venue_root(root);
    if (error)
        return error;
    memcpy(venue->name, name, strlen(name) + 1);
    if (snprintf(venue->path, sizeof venue->path, "%s/" GR_VENUE_PREFIX "%s", root, name) >=
        (int)sizeof venue->path)
        return gr_fail(ENAMETOOLONG, "the path in GPURING_DIR is too long");
    return 0;
}

int gr_venue_find_group(const char *name, gid_t *group)
{
    struct group entry, *found = NULL;
    char *end;

    *group = GR_NO_GROUP;
    if (!name)
        return 0;
    unsigned long number = strtoul(name, &end, 10);
    if (*name >= '0' && *name <= '9' && !*end && number < GR_NO_GROUP) {
        *group = (gid_t)number;
        return 0;
    }
    char *buffer = malloc(GROUP_ENTRY_SIZE);
    if (buffer && getgrnam_r(name, &entry, buffer, GROUP_ENTRY_SIZE, &found) == 0 && found)
        *group = entry.gr_gid;
    free(buffer);
    return found ? 0 : gr_fail(EINVAL, "there is no Unix group '%s'", name);
}

static bool listed(gid_t group, const gid_t *groups, long count)
{
    for (long i = 0; i < count; i++)
        if (groups[i] == group)
            return true;
    return false;
}

static bool caller_is_in(gid_t group)
{
    int count = getgroups(0, NULL);
    gid_t *groups = count > 0 ? calloc(count, sizeof *groups) : NULL;
    bool member = group == getegid() || (groups && listed(group, groups, getgroups(count, groups)));

    free(groups);
    return member;
}

static int refuse(const struct gr_venue *venue, const struct stat *status)
{
    return gr_fail(EACCES,
                   "%s belongs to uid %u (group %u, mode %04o), and this process has uid %u: run "
                   "as its owner, or have the ring created for a Unix group that both are in",
                   venue->path, status->st_uid, status->st_gid, status->st_mode & 07777, geteuid());
}

static void note_access(struct gr_venue *venue, const struct stat *status)
{
    venue->owner = status->st_uid;
    venue->group = (status->st_mode & 0777) == SHARED_MODE ? status->st_gid : GR_NO_GROUP;
}

static int open_once(struct gr_venue *venue, struct stat *status)
{
    gr_fd_begin();
    venue->fd = gr_fd_end(open(venue->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (venue->fd < 0 || fstat(venue->fd, status) < 0) {
        int error = errno;
        gr_fd_close(&venue->fd);
        if (error == ENOENT)
            return gr_fail(ENOENT, "there is no ring '%s' (looked for %s)", venue->name,
                           venue->path);
        if (error == EMFILE || lstat(venue->path, status) < 0)
            return gr_fail_errno(error, "cannot open %s", venue->path);
        if (!S_ISDIR(status->st_mode))
            return gr_fail(EACCES, "%s, owned by uid %u, is not a directory: remove it",
                           venue->path, status->st_uid);
        return refuse(venue, status);
    }
    note_access(venue, status);
    /* Root gets no exception: a directory that it can enter may still be a stranger's. */
    if (venue->owner == geteuid() || (venue->group != GR_NO_GROUP && caller_is_in(venue->group)))
        return 0;
    gr_fd_close(&venue->fd);
    return refuse(venue, status);
}

static int open_patiently(struct gr_venue *venue, struct stat *status)
{
    int error = open_once(venue, status);

    for (int i = 0; i < SHARING_TRIES && error == -EACCES; i++) {
        if (llabs(time(NULL) - status->st_ctime) > 1)
            break;
        gr_nap(SHARING_PAUSE);
        error = open_once(venue, status);
    }
    return error;
}

int gr_venue_open(struct gr_venue *venue)
{
    struct stat status = {0};

    return open_patiently(venue, &status);
}

int gr_venue_make(struct gr_venue *venue, gid_t group)
{
    bool made = mkdir(venue->path, PRIVATE_MODE) == 0;
    struct stat status = {0};

    if (!made && errno != EEXIST) {
        gr_explain_errno(errno, "cannot make %s (GPURING_DIR chooses the place)", venue->path);
        return errno == ENOENT ? -ENOTDIR : gr_negative(errno);
    }
    int error = open_patiently(venue, &status);
    if (!error && venue->owner != geteuid() && venue->group != group)
        error = refuse(venue, &status);
    else if (!error && made)
        error = gr_venue_share(venue, group);
    if (error)
        gr_venue_close(venue);
    return error;
}

int gr_venue_share(struct gr_venue *venue, gid_t group)
{
    if (venue->owner != geteuid())
        return 0; /* gr_venue_make() saw that it is shared with this group */
    if (fchown(venue->fd, (uid_t)-1, group) < 0 ||
        fchmod(venue->fd, group == GR_NO_GROUP ? PRIVATE_MODE : SHARED_MODE) < 0)
        return gr_fail_errno(errno, "cannot give %s to group %d (is this process in it?)",
                             venue->path, (int)group);
    venue->group = group;
    return 0;
}

void gr_venue_refresh(struct gr_venue *venue)
{
    struct stat status;

    if (fstat(venue->fd, &status) == 0)
        note_access(venue, &status);
}

static bool peer_is_in(int socket, gid_t group)
{
    socklen_t size = 0;
    bool member = false;

    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* fails, and gives the size */
    gid_t *groups = size ? malloc(size) : NULL;
    if (groups && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        member = listed(group, groups, (long)(size / sizeof *groups));
    free(groups);
    return member;
}

bool gr_venue_admits(const struct gr_venue *venue, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    if (peer.uid == venue->owner || peer.uid == geteuid())
        return true;
    return venue->group != GR_NO_GROUP &&
           (peer.gid == venue->group || peer_is_in(socket, venue->group));
}

void gr_venue_close(struct gr_venue *venue)
{
    if (venue->fd >= 0)
        rmdir(venue->path); /* anyone about to bind in it sees -ENOENT, and starts again */
    gr_fd_close(&venue->fd);
}
