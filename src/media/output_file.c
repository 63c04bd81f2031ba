#include "media/output_file.h"

#include "media/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PRIVATE_MODE 0600
#define SHARED_MODE 0640
#define NO_GROUP UINT32_MAX
#define FIFO_RETRY (20 * MILLISECOND)

enum media_result output_file_fail(const struct output_file *file)
{
    return media_fail(file->context, "cannot write to %s: %s", file->name, strerror(errno));
}

/* == Claiming == */

/* On a file system that has no locks, every claim succeeds. */
static bool lock(int fd, int kind)
{
    return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool output_file_is_claimed(int fd)
{
    bool is_claimed = !lock(fd, LOCK_SH);

    flock(fd, LOCK_UN);
    return is_claimed;
}

static bool still_has_name(const struct output_file *file)
{
    struct stat named, held;

    return stat(file->name, &named) == 0 && fstat(file->fd, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static bool is_fifo(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

static bool can_create(const char *path)
{
    char copy[PATH_MAX + 1];

    /* With a letter added, a name that ends in a slash is its own directory. */
    snprintf(copy, sizeof copy, "%sx", path);
    return faccessat(AT_FDCWD, dirname(copy), W_OK | X_OK, AT_EACCESS) == 0;
}

/* Without O_NONBLOCK, opening a FIFO would wait for its reader, deaf to an interrupt. */
static int open_once(struct output_file *file)
{
    const int flags = O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

    if (file->if_exists == EXISTING_AMEND)
        return open(file->name, flags | O_RDWR);
    if (file->if_exists == EXISTING_REPLACE)
        return open(file->name, flags | O_WRONLY);

    int fd = open(file->name, flags | O_WRONLY | O_CREAT | O_EXCL, PRIVATE_MODE);
    file->is_new = fd >= 0;
    return fd >= 0 || errno != EEXIST ? fd
                                      : open(file->name, flags | O_WRONLY | O_CREAT, PRIVATE_MODE);
}

static enum media_result refuse_as_foreign(const struct output_file *file)
{
    return media_fail(file->context,
                      "%s belongs to another user, who could read it: remove it first", file->name);
}

/* Root's are trusted, as /dev/stdout must be. */
static bool is_foreign_link_or_fifo(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && (S_ISLNK(info.st_mode) || S_ISFIFO(info.st_mode)) &&
           info.st_uid != geteuid() && info.st_uid != 0;
}

static enum media_result open_name(struct output_file *file)
{
    for (;;) {
        file->fd = -1;
        if (is_foreign_link_or_fifo(file->name))
            return refuse_as_foreign(file);
        file->fd = open_once(file);
        if (file->fd >= 0)
            return MEDIA_OK;
        if (errno == ENOENT && file->if_exists == EXISTING_REPLACE && can_create(file->name))
            return MEDIA_OK;
        if (errno != ENXIO || !is_fifo(file->name))
            return output_file_fail(file);
        media_say(file->context, MEDIA_WAITING, "waiting for a reader of %s", file->name);
        if (media_sleep(file->context, FIFO_RETRY))
            return MEDIA_END;
    }
}

/* Files that are replaced in one step do each other no harm, so their writers share the lock. */
static enum media_result take_lock(struct output_file *file)
{
    struct stat info;

    if (fstat(file->fd, &info) < 0)
        return output_file_fail(file);
    file->can_cut = S_ISREG(info.st_mode) && !file->is_standard;
    if (!S_ISREG(info.st_mode) && (file->is_standard || !S_ISFIFO(info.st_mode)))
        return MEDIA_OK;
    if (lock(file->fd, file->if_exists == EXISTING_REPLACE ? LOCK_SH : LOCK_EX))
        return MEDIA_OK;
    file->is_new = false;
    return media_fail(file->context, "%s is being written by another process", file->name);
}

static enum media_result check_existing(const struct output_file *file)
{
    struct stat info;

    if (fstat(file->fd, &info) < 0)
        return output_file_fail(file);
    if (info.st_size && file->if_exists == EXISTING_REFUSE)
        return media_fail(file->context, "%s exists; add --overwrite to replace it", file->name);
    return file->is_new || info.st_uid == geteuid() ? MEDIA_OK : refuse_as_foreign(file);
}

static enum media_result claim(struct output_file *file)
{
    enum media_result result;

    /* The last writer may remove its empty file between our opening it and our getting the lock. */
    do {
        if (file->fd >= 0)
            close(file->fd);
        result = open_name(file);
        if (result || file->fd < 0)
            return result;
        result = take_lock(file);
    } while (!result && file->can_cut && !still_has_name(file));

    bool is_emptied = file->if_exists == EXISTING_REFUSE || file->if_exists == EXISTING_OVERWRITE;
    return !result && file->can_cut && is_emptied ? check_existing(file) : result;
}

enum media_result output_file_open(struct output_file *file, struct media_context *context,
                                   const char *path, enum if_exists if_exists)
{
    bool is_standard = strcmp(path, "-") == 0;

    *file = (struct output_file){.context = context,
                                 .if_exists = if_exists,
                                 .fd = is_standard ? STDOUT_FILENO : -1,
                                 .is_standard = is_standard,
                                 .unix_group = NO_GROUP};
    if (strlen(path) >= sizeof file->name)
        return media_fail(context, "the file's name is too long");
    snprintf(file->name, sizeof file->name, "%s", is_standard ? "standard output" : path);

    enum media_result result = is_standard ? take_lock(file) : claim(file);
    if (!result && isatty(file->fd))
        return media_fail_usage(context, "%s is a terminal: redirect it, or name a file",
                                file->name);
    return result;
}

/* == Writing == */

void output_file_note_ring(struct output_file *file, struct gpuring *ring)
{
    struct gpuring_status status = {.struct_size = sizeof status, .unix_group = NO_GROUP};

    if (file->has_ring && file->unix_group == NO_GROUP)
        return;
    gpuring_get_status(ring, &status);
    file->unix_group =
        file->has_ring && status.unix_group != file->unix_group ? NO_GROUP : status.unix_group;
    file->has_ring = true;
}

/* Where no new file can stand in for the old one, that is overwritten. */
static enum media_result begin_replacement(struct output_file *file)
{
    enum media_result result = file->fd < 0 ? claim(file) : MEDIA_OK;

    if (result || (file->fd >= 0 && !file->can_cut))
        return result;

    int fd = atomic_file_begin(&file->atomic_file, file->name);
    if (fd < 0) {
        file->if_exists = EXISTING_OVERWRITE;
        return claim(file);
    }
    if (file->fd >= 0)
        close(file->fd);
    file->fd = fd;
    file->can_cut = true;
    return MEDIA_OK;
}

/* No new mode binds those who have the old file open, so a new one takes its name if it can. */
static void shut_out_readers(struct output_file *file)
{
    struct atomic_file fresh = {0};
    int fd = atomic_file_begin(&fresh, file->name);

    if (fd < 0)
        return;
    lock(fd, LOCK_EX);
    if (atomic_file_end(&fresh, true) == 0)
        dup3(fd, file->fd, O_CLOEXEC);
    close(fd);
}

/* A disk such as a FAT one has no modes, and must still take a recording. */
static void make_private(const struct output_file *file)
{
    struct stat info;

    fchmod(file->fd, PRIVATE_MODE);
    if (fstat(file->fd, &info) == 0 && info.st_mode & (S_IRGRP | S_IROTH))
        media_say(file->context, MEDIA_EVENT,
                  "the mode of %s cannot be set, so other users may be able to read it",
                  file->name);
}

enum media_result output_file_start(struct output_file *file)
{
    enum media_result result =
        file->if_exists == EXISTING_REPLACE ? begin_replacement(file) : MEDIA_OK;
    struct stat info;

    if (result)
        return result;
    if (fstat(file->fd, &info) < 0)
        return output_file_fail(file);
    if (S_ISREG(info.st_mode) && file->if_exists != EXISTING_AMEND) {
        if (file->can_cut && !file->is_new && !file->atomic_file.path[0] &&
            info.st_mode & (S_IRGRP | S_IROTH))
            shut_out_readers(file);
        make_private(file);
        if (file->can_cut && info.st_size && ftruncate(file->fd, 0) < 0)
            return output_file_fail(file);
    }
    if (S_ISREG(info.st_mode) && !(file->sync = file_sync_start(file->fd)))
        return output_file_fail(file);
    file->started = true;
    return MEDIA_OK;
}

enum media_result output_file_note_write(struct output_file *file)
{
    errno = file->sync ? file_sync_note_write(file->sync) : 0;
    return errno ? output_file_fail(file) : MEDIA_OK;
}

/* == Closing == */

/* The group's bits would also let in whoever an inherited access list names. */
static void share(const struct output_file *file)
{
    if (fchown(file->fd, (uid_t)-1, file->unix_group) < 0)
        return;
    fremovexattr(file->fd, "system.posix_acl_access");
    fchmod(file->fd, SHARED_MODE);
}

static enum media_result close_descriptor(struct output_file *file)
{
    struct stat info;

    if (fstat(file->fd, &info) == 0 && S_ISREG(info.st_mode)) {
        if (file->started && file->unix_group != NO_GROUP)
            share(file);
        if (file->is_new && !info.st_size && still_has_name(file))
            unlink(file->name);
    }
    flock(file->fd, LOCK_UN); /* which a copy of the descriptor would keep */
    /* A network file system may report a full disk only now. */
    return close(file->fd) < 0 && errno != EINTR ? output_file_fail(file) : MEDIA_OK;
}

enum media_result output_file_close(struct output_file *file, bool complete)
{
    errno = file_sync_end(file->sync);

    enum media_result result = errno ? output_file_fail(file) : MEDIA_OK;
    if (file->fd >= 0 && close_descriptor(file))
        result = MEDIA_ERROR;
    file->sync = NULL;
    file->fd = -1;
    return atomic_file_end(&file->atomic_file, complete && !result) < 0 ? output_file_fail(file)
                                                                        : result;
}
