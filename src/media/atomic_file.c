#include "media/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Before Linux 5.8, only one from another file system shows, by its device. */
static bool is_mount_point(const char *path)
{
    enum { MOUNT_ROOT = 0x2000 }; /* STATX_ATTR_MOUNT_ROOT, which older headers lack */
    struct statx info;

    return statx(AT_FDCWD, path, 0, 0, &info) == 0 && info.stx_attributes & MOUNT_ROOT;
}

/* Renaming would leave another link with the old contents, and cannot replace a mount point. */
static bool can_stand_in(int fd, const struct stat *old)
{
    struct stat fresh;

    return fstat(fd, &fresh) == 0 && fresh.st_dev == old->st_dev && old->st_nlink <= 1;
}

int atomic_file_begin(struct atomic_file *file, const char *path)
{
    struct stat old;
    bool exists = lstat(path, &old) == 0;

    if (!exists)
        snprintf(file->target, sizeof file->target, "%s", path);
    else if (!realpath(path, file->target) || stat(path, &old) < 0 || !S_ISREG(old.st_mode) ||
             is_mount_point(path))
        return -1;
    snprintf(file->path, sizeof file->path, "%s.%d~", file->target, (int)getpid());

    int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && (!exists || can_stand_in(fd, &old)))
        return fd;
    if (fd >= 0) {
        close(fd);
        unlink(file->path);
    }
    file->path[0] = '\0';
    return -1;
}

int atomic_file_end(struct atomic_file *file, bool keep)
{
    if (!file->path[0] || (keep && rename(file->path, file->target) == 0))
        return 0;
    int error = errno;
    unlink(file->path);
    errno = error;
    return keep ? -1 : 0;
}
