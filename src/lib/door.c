#include "door.h"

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

#include "directory.h"
#include "error.h"
#include "guest.h"
#include "steps.h"
#include "store.h"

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

static struct sockaddr_un address_of(const struct gr_venue *venue, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct gr_fd_path path = gr_fd_path(venue->fd, name);

    memcpy(address.sun_path, path.text, strlen(path.text));
    return address;
}

static int new_socket(void)
{
    gr_fd_begin();
    int fd = gr_fd_end(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return fd < 0 ? gr_fail_errno(errno, "cannot open a socket") : fd;
}

static int listen_as(int fd, const struct gr_venue *venue, uint64_t id)
{
    struct name draft = name_of(DRAFT, id);
    struct sockaddr_un address = address_of(venue, draft.text);

    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    GR_STEP(MEET_BOUND);
    /* The directory is the gate. The umask must not shut a permitted group out. */
    if (fchmodat(venue->fd, draft.text, 0666, 0) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return renameat(venue->fd, draft.text, venue->fd, name_of(FINAL, id).text);
}

int gr_door_open(struct gr_door *door, const struct gr_venue *venue)
{
    int fd = new_socket();

    if (fd < 0)
        return fd;
    if (listen_as(fd, venue, door->id) == 0) {
        door->fd = fd;
        return 0;
    }
    int error = errno;
    unlinkat(venue->fd, name_of(DRAFT, door->id).text, 0);
    gr_fd_close(&fd);
    if (error == ENOENT && access(gr_fd_path(venue->fd, NULL).text, F_OK) < 0)
        return gr_fail(ENOSYS, "gpuring needs /proc to be mounted");
    return gr_fail_errno(error, "cannot listen in %s", venue->path);
}

void gr_door_close(struct gr_door *door, const struct gr_venue *venue)
{
    if (door->fd >= 0)
        gr_door_remove(venue, door->id);
    gr_fd_close(&door->fd);
}

bool gr_door_is_visible(const struct gr_door *door, const struct gr_venue *venue)
{
    char path[PATH_MAX + sizeof(struct name)];
    struct stat status;

    (void)snprintf(path, sizeof path, "%s/%s", venue->path, name_of(FINAL, door->id).text);
    return door->fd >= 0 && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

static int knock(const struct gr_venue *venue, enum kind kind, uint64_t id)
{
    struct name name = name_of(kind, id);
    struct sockaddr_un address = address_of(venue, name.text);
    int fd = new_socket();

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int error = errno;
    gr_fd_close(&fd);
    if (error == ECONNREFUSED || (kind == DRAFT && error == EACCES)) {
        gr_store_sweep(id);
        unlinkat(venue->fd, name.text, 0); /* a live draft's owner just starts again */
        return -ENOENT;
    }
    if (error == ENOENT || error == EAGAIN)
        return -error;
    return gr_fail_errno(error, "cannot connect to %s/%s", venue->path, name.text);
}

int gr_door_knock(const struct gr_venue *venue, uint64_t id)
{
    return knock(venue, FINAL, id);
}

struct listing {
    const struct gr_venue *venue;
    uint64_t self;
    struct gr_doors *doors;
};

static void note_entry(const char *name, void *context)
{
    const struct listing *listing = context;
    struct gr_doors *doors = listing->doors;
    uint64_t id = id_in(name, FINAL);
    uint64_t draft = id_in(name, DRAFT);

    if (id && id != listing->self && doors->count < GR_MAX_DOORS)
        doors->ids[doors->count++] = id;
    if (draft) {
        int fd = knock(listing->venue, DRAFT, draft);
        gr_fd_close(&fd);
    }
}

int gr_door_list(const struct gr_venue *venue, uint64_t self, struct gr_doors *doors)
{
    struct listing listing = {venue, self, doors};

    doors->count = 0;
    if (gr_directory_walk(venue->fd, note_entry, &listing) < 0)
        return gr_fail_errno(errno, "cannot read %s", venue->path);
    return 0;
}

int gr_door_find_anyone(const struct gr_venue *venue)
{
    struct gr_doors doors;
    int error = gr_door_list(venue, 0, &doors);

    if (error)
        return error;
    for (size_t i = 0; i < doors.count; i++) {
        int fd = gr_door_knock(venue, doors.ids[i]);
        if (fd == -ENOENT)
            continue;
        error = fd >= 0 || fd == -EAGAIN ? 0 : fd;
        gr_fd_close(&fd);
        return error;
    }
    return -ENOENT;
}

void gr_door_remove(const struct gr_venue *venue, uint64_t id)
{
    unlinkat(venue->fd, name_of(FINAL, id).text, 0);
}

int gr_door_accept(const struct gr_door *door)
{
    gr_fd_begin();
    return gr_fd_end(accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}
