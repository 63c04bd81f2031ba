#include "discovery/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/error.h"
#include "base/fork_safe.h"
#include "base/test_steps.h"
#include "discovery/shared_files.h"

/* A socket that is bound and not yet listening looks dead, so it starts under a draft name. */
enum kind { FINAL = 'm', DRAFT = 't' };

#define ID_DIGITS 14

struct name {
    char text[ID_DIGITS + 8];
};

static struct name name_of(enum kind kind, uint64_t id)
{
    struct name name;

    (void)snprintf(name.text, sizeof name.text, "%c-%0*" PRIx64, kind, ID_DIGITS, id);
    return name;
}

/* The id in a name of one kind, or 0. */
static uint64_t id_in(const char *text, enum kind kind)
{
    if (strlen(text) != ID_DIGITS + 2)
        return 0;
    uint64_t id = strtoull(text + 2, NULL, 16);
    return strcmp(text, name_of(kind, id).text) == 0 ? id : 0;
}

struct path {
    char text[PATH_MAX + sizeof(struct name)];
};

static struct path path_of(const struct gr_ring_dir *dir, uint64_t id)
{
    struct path path;

    (void)snprintf(path.text, sizeof path.text, "%s/%s", dir->path, name_of(FINAL, id).text);
    return path;
}

/* Whoever is listed or connected to is trusted, so that goes through a checked descriptor. */
static int enter(const struct gr_ring_dir *dir)
{
    return dir->fd >= 0 ? dir->fd : gr_ring_dir_borrow(dir);
}

static void leave(const struct gr_ring_dir *dir, int entered)
{
    if (dir->fd < 0)
        gr_fd_close(&entered);
}

static struct sockaddr_un address_of(int directory, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct gr_fd_path path = gr_fd_path(directory, name);

    memcpy(address.sun_path, path.text, strlen(path.text));
    return address;
}

static int new_socket(void)
{
    gr_fd_begin();
    int fd = gr_fd_end(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return fd < 0 ? gr_fail_errno(errno, "cannot open a socket") : fd;
}

static int listen_as(int fd, const struct gr_ring_dir *dir, uint64_t id)
{
    struct name draft = name_of(DRAFT, id);
    struct sockaddr_un address = address_of(dir->fd, draft.text);

    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    GR_STEP(FIND_BOUND);
    /* The directory decides access. The umask must not shut a permitted group out. */
    if (fchmodat(dir->fd, draft.text, 0666, 0) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return renameat(dir->fd, draft.text, dir->fd, name_of(FINAL, id).text);
}

int gr_listener_open(struct gr_listener *listener, const struct gr_ring_dir *dir)
{
    int fd = new_socket();

    if (fd < 0)
        return fd;
    if (listen_as(fd, dir, listener->id) == 0) {
        listener->fd = fd;
        return 0;
    }
    int error = errno;
    unlinkat(dir->fd, name_of(DRAFT, listener->id).text, 0);
    gr_fd_close(&fd);
    if (error == ENOENT && access(gr_fd_path(dir->fd, NULL).text, F_OK) < 0)
        return gr_fail(ENOSYS, "gpuring needs /proc to be mounted");
    return gr_fail_errno(error, "cannot listen in %s", dir->path);
}

void gr_listener_close(struct gr_listener *listener, const struct gr_ring_dir *dir)
{
    if (listener->fd >= 0)
        gr_listener_remove(dir, listener->id);
    gr_fd_close(&listener->fd);
}

bool gr_listener_is_visible(const struct gr_listener *listener, const struct gr_ring_dir *dir)
{
    return listener->fd >= 0 && gr_listener_exists(dir, listener->id);
}

bool gr_listener_exists(const struct gr_ring_dir *dir, uint64_t id)
{
    struct stat status;

    return lstat(path_of(dir, id).text, &status) == 0 && S_ISSOCK(status.st_mode);
}

uint64_t gr_listener_id(const char *name)
{
    return id_in(name, FINAL);
}

void gr_listener_touch(const struct gr_listener *listener, const struct gr_ring_dir *dir)
{
    utimensat(AT_FDCWD, path_of(dir, listener->id).text, NULL, AT_SYMLINK_NOFOLLOW);
}

static int connect_to(const struct gr_ring_dir *dir, int entered, enum kind kind, uint64_t id)
{
    struct name name = name_of(kind, id);
    struct sockaddr_un address = address_of(entered, name.text);
    int fd = new_socket();

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int error = errno;
    gr_fd_close(&fd);
    if (error == ECONNREFUSED || (kind == DRAFT && error == EACCES)) {
        gr_shared_files_remove_name(id);
        unlinkat(entered, name.text, 0); /* a live draft's owner just starts again */
        return -ENOENT;
    }
    if (error == ENOENT || error == EAGAIN)
        return -error;
    return gr_fail_errno(error, "cannot connect to %s/%s", dir->path, name.text);
}

int gr_listener_connect(const struct gr_ring_dir *dir, uint64_t id)
{
    int entered = enter(dir);

    if (entered < 0)
        return entered;
    int fd = connect_to(dir, entered, FINAL, id);
    leave(dir, entered);
    return fd;
}

struct listing {
    const struct gr_ring_dir *dir;
    int entered;
    uint64_t self;
    struct gr_listener_ids *listeners;
};

static void note_entry(const char *name, void *context)
{
    const struct listing *listing = context;
    struct gr_listener_ids *listeners = listing->listeners;
    uint64_t id = id_in(name, FINAL);
    uint64_t draft = id_in(name, DRAFT);

    if (id && id != listing->self && listeners->count < GR_MAX_LISTENERS)
        listeners->ids[listeners->count++] = id;
    if (draft) {
        int fd = connect_to(listing->dir, listing->entered, DRAFT, draft);
        gr_fd_close(&fd);
    }
}

int gr_listener_list(const struct gr_ring_dir *dir, uint64_t self,
                     struct gr_listener_ids *listeners)
{
    struct listing listing = {dir, enter(dir), self, listeners};
    int error = 0;

    listeners->count = 0;
    if (listing.entered < 0)
        return listing.entered;
    if (gr_directory_walk(listing.entered, note_entry, &listing) < 0)
        error = gr_fail_errno(errno, "cannot read %s", dir->path);
    leave(dir, listing.entered);
    return error;
}

int gr_listener_list_keepers(const struct gr_ring_dir *dir, uint64_t self,
                             struct gr_listener_ids *listeners)
{
    int error = gr_listener_list(dir, self, listeners);
    size_t kept = 0;

    for (size_t i = 0; i < listeners->count; i++)
        if (gr_attachment_kind(listeners->ids[i]) != GR_ATTACHED_TO_OBSERVE)
            listeners->ids[kept++] = listeners->ids[i];
    listeners->count = kept;
    return error;
}

int gr_listener_find_anyone(const struct gr_ring_dir *dir)
{
    struct gr_listener_ids listeners;
    int error = gr_listener_list(dir, 0, &listeners);

    if (error)
        return error;
    for (size_t i = 0; i < listeners.count; i++) {
        int fd = gr_listener_connect(dir, listeners.ids[i]);
        error = fd >= 0 || fd == -EAGAIN ? 0 : fd;
        gr_fd_close(&fd);
        if (error != -ENOENT && gr_attachment_kind(listeners.ids[i]) != GR_ATTACHED_TO_OBSERVE)
            return error;
    }
    return -ENOENT;
}

int gr_listener_probe(const struct gr_ring_dir *closed)
{
    struct gr_ring_dir dir = gr_ring_dir_closed_copy(closed);
    int error = gr_ring_dir_open(&dir);

    if (!error)
        error = gr_listener_find_anyone(&dir);
    gr_ring_dir_close(&dir);
    return error;
}

void gr_listener_probe_packets(const struct gr_ring_dir *frames)
{
    struct gr_ring_dir packets;

    if (gr_ring_dir_of_packets(&packets, frames) == 0)
        gr_listener_probe(&packets);
}

void gr_listener_remove(const struct gr_ring_dir *dir, uint64_t id)
{
    unlink(path_of(dir, id).text);
}

int gr_listener_accept(const struct gr_listener *listener)
{
    gr_fd_begin();
    return gr_fd_end(accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}
