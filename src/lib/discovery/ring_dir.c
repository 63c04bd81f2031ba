#include "discovery/ring_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "base/name.h"

#define PRIVATE_MODE S_IRWXU
#define SHARED_MODE (S_IRWXU | S_IRWXG)
#define GROUP_ENTRY_SIZE (1 << 20)

/* A new directory is private for a moment before its maker shares it. */
#define SHARING_TRIES 5
#define SHARING_PAUSE (10 * GR_MS)

int gr_ring_dir_root(char path[PATH_MAX])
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

static int check_name(const char *name)
{
    int error = gr_name_check("ring name", name, GPURING_MAX_NAME);

    if (!error && strchr(name, '/'))
        return gr_fail(EINVAL, "the ring name '%s' has a slash: it is a name, not a path", name);
    return error;
}

int gr_ring_dir_locate(struct gr_ring_dir *dir, const char *root, const char *name)
{
    int error = check_name(name);

    *dir = (struct gr_ring_dir){.fd = -1, .group = GR_NO_GROUP};
    if (error)
        return error;
    memcpy(dir->name, name, strlen(name) + 1);
    if (snprintf(dir->path, sizeof dir->path, "%s/" GR_RING_DIR_PREFIX "%s", root, name) >=
        (int)sizeof dir->path)
        return gr_fail(ENAMETOOLONG, "the path in GPURING_DIR is too long");
    return 0;
}

int gr_ring_dir_init(struct gr_ring_dir *dir, const char *name)
{
    char root[PATH_MAX];
    int error = check_name(name);

    if (!error)
        error = gr_ring_dir_root(root);
    return error ? error : gr_ring_dir_locate(dir, root, name);
}

int gr_ring_dir_of_packets(struct gr_ring_dir *dir, const struct gr_ring_dir *frames)
{
    int root_length = (int)(strrchr(frames->path, '/') - frames->path);

    *dir = gr_ring_dir_closed_copy(frames);
    if (snprintf(dir->path, sizeof dir->path, "%.*s/" GR_PACKETS_DIR_PREFIX "%s", root_length,
                 frames->path, frames->name) >= (int)sizeof dir->path)
        return gr_fail(ENAMETOOLONG, "the path in GPURING_DIR is too long");
    return 0;
}

struct gr_ring_dir gr_ring_dir_closed_copy(const struct gr_ring_dir *dir)
{
    struct gr_ring_dir copy = {.fd = -1, .group = GR_NO_GROUP};

    memcpy(copy.name, dir->name, sizeof copy.name);
    memcpy(copy.path, dir->path, sizeof copy.path);
    return copy;
}

int gr_ring_dir_find_group(const char *name, gid_t *group)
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

static int refuse(const struct gr_ring_dir *dir, const struct stat *status)
{
    return gr_fail(EACCES,
                   "%s belongs to uid %u (group %u, mode %04o), and this process has uid %u: run "
                   "as its owner, or have the ring created for a Unix group that both are in",
                   dir->path, status->st_uid, status->st_gid, status->st_mode & 07777, geteuid());
}

static void note_access(struct gr_ring_dir *dir, const struct stat *status)
{
    dir->owner = status->st_uid;
    dir->group = (status->st_mode & 0777) == SHARED_MODE ? status->st_gid : GR_NO_GROUP;
}

static int open_once(struct gr_ring_dir *dir, struct stat *status)
{
    gr_fd_begin();
    dir->fd = gr_fd_end(open(dir->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (dir->fd < 0 || fstat(dir->fd, status) < 0) {
        int error = errno;
        gr_fd_close(&dir->fd);
        if (error == ENOENT)
            return gr_fail(ENOENT, "there is no ring '%s' (looked for %s)", dir->name, dir->path);
        if (error == EMFILE || lstat(dir->path, status) < 0)
            return gr_fail_errno(error, "cannot open %s", dir->path);
        if (!S_ISDIR(status->st_mode))
            return gr_fail(EACCES, "%s, owned by uid %u, is not a directory: remove it", dir->path,
                           status->st_uid);
        return refuse(dir, status);
    }
    note_access(dir, status);
    /* Root gets no exception: a directory that it can enter may still be a stranger's. */
    if (dir->owner == geteuid() || (dir->group != GR_NO_GROUP && caller_is_in(dir->group)))
        return 0;
    gr_fd_close(&dir->fd);
    return refuse(dir, status);
}

static int open_patiently(struct gr_ring_dir *dir, struct stat *status)
{
    int error = open_once(dir, status);

    for (int i = 0; i < SHARING_TRIES && error == -EACCES; i++) {
        if (llabs(time(NULL) - status->st_ctime) > 1)
            break;
        gr_nap(SHARING_PAUSE);
        error = open_once(dir, status);
    }
    return error;
}

int gr_ring_dir_open(struct gr_ring_dir *dir)
{
    struct stat status = {0};

    return open_patiently(dir, &status);
}

int gr_ring_dir_borrow(const struct gr_ring_dir *dir)
{
    struct gr_ring_dir copy = gr_ring_dir_closed_copy(dir);
    struct stat status = {0};
    int error = open_once(&copy, &status);

    return error ? error : copy.fd;
}

static int make(struct gr_ring_dir *dir, gid_t group, bool patiently)
{
    bool made = mkdir(dir->path, PRIVATE_MODE) == 0;
    struct stat status = {0};

    if (!made && errno != EEXIST) {
        gr_explain_errno(errno, "cannot make %s (GPURING_DIR chooses the place)", dir->path);
        return errno == ENOENT ? -ENOTDIR : gr_negative(errno);
    }
    int error = patiently ? open_patiently(dir, &status) : open_once(dir, &status);
    if (!error && dir->owner != geteuid() && dir->group != group)
        error = refuse(dir, &status);
    else if (!error && made)
        error = gr_ring_dir_share(dir, group);
    if (error)
        gr_ring_dir_close(dir);
    return error;
}

int gr_ring_dir_make(struct gr_ring_dir *dir, gid_t group)
{
    return make(dir, group, true);
}

int gr_ring_dir_make_at_once(struct gr_ring_dir *dir, gid_t group)
{
    return make(dir, group, false);
}

int gr_ring_dir_share(struct gr_ring_dir *dir, gid_t group)
{
    struct stat status = {0};

    if (dir->owner != geteuid()) {
        fstat(dir->fd, &status);
        return dir->group == group ? 0 : refuse(dir, &status);
    }
    if (fchown(dir->fd, (uid_t)-1, group) < 0 ||
        fchmod(dir->fd, group == GR_NO_GROUP ? PRIVATE_MODE : SHARED_MODE) < 0)
        return gr_fail_errno(errno, "cannot give %s to group %d (is this process in it?)",
                             dir->path, (int)group);
    dir->group = group;
    return 0;
}

void gr_ring_dir_refresh(struct gr_ring_dir *dir)
{
    struct stat status;

    if (fstat(dir->fd, &status) == 0)
        note_access(dir, &status);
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

bool gr_ring_dir_admits(const struct gr_ring_dir *dir, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    if (peer.uid == dir->owner || peer.uid == geteuid())
        return true;
    return dir->group != GR_NO_GROUP && (peer.gid == dir->group || peer_is_in(socket, dir->group));
}

void gr_ring_dir_close(struct gr_ring_dir *dir)
{
    if (dir->fd >= 0)
        rmdir(dir->path); /* anyone about to bind in it sees -ENOENT, and starts again */
    gr_fd_close(&dir->fd);
}
