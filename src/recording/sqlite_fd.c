#include "recording/sqlite_fd.h"

#include "media/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define VFS_NAME "gpuring-fd"

struct fd_file {
    sqlite3_file base;
    int fd;
};

/* It is the system's, but for the main file, whose "path" is the descriptor's number. */
static sqlite3_vfs *system_vfs, fd_vfs;

static int close_file(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

/* SQLite would take the missing end of a page for zeros, so only its header may be short. */
static int read_file(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    ssize_t count = TEMP_FAILURE_RETRY(pread(((struct fd_file *)file)->fd, bytes, size, offset));

    if (count == size)
        return SQLITE_OK;
    memset(bytes, 0, (size_t)size);
    return count < 0 ? SQLITE_IOERR_READ : offset ? SQLITE_CORRUPT : SQLITE_IOERR_SHORT_READ;
}

static int get_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat info;

    if (fstat(((struct fd_file *)file)->fd, &info) < 0)
        return SQLITE_IOERR_FSTAT;
    *size = info.st_size;
    return SQLITE_OK;
}

static int lock(sqlite3_file *file, int level)
{
    (void)file, (void)level;
    return SQLITE_OK;
}

static int control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int describe_device(sqlite3_file *file)
{
    (void)file;
    return SQLITE_IOCAP_IMMUTABLE;
}

static const sqlite3_io_methods methods = {
    .iVersion = 1,
    .xClose = close_file,
    .xRead = read_file,
    .xFileSize = get_size,
    .xLock = lock,
    .xUnlock = lock,
    .xFileControl = control,
    .xDeviceCharacteristics = describe_device,
};

static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *given)
{
    (void)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB) || !path)
        return system_vfs->xOpen(system_vfs, path, file, flags, given);
    *(struct fd_file *)file = (struct fd_file){{&methods}, (int)strtol(path, NULL, 10)};
    if (given)
        *given = flags;
    return SQLITE_OK;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int room, char *result)
{
    (void)vfs;
    sqlite3_snprintf(room, result, "%s", path);
    return SQLITE_OK;
}

static void add_vfs(void)
{
    system_vfs = sqlite3_vfs_find(NULL);
    if (!system_vfs)
        return;
    fd_vfs = *system_vfs;
    fd_vfs.szOsFile = MAX(fd_vfs.szOsFile, (int)sizeof(struct fd_file));
    fd_vfs.zName = VFS_NAME;
    fd_vfs.xOpen = open_file;
    fd_vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&fd_vfs, false);
}

int sqlite_open_fd(int fd, sqlite3 **database)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, add_vfs);
    return sqlite3_open_v2(text_format("%d", fd).chars, database, SQLITE_OPEN_READONLY, VFS_NAME);
}
