#include "base/directory.h"

#include <dirent.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int gr_directory_walk(int fd, void (*visit)(const char *name, void *context), void *context)
{
    char buffer[8192];
    long size;

    lseek(fd, 0, SEEK_SET);
    while ((size = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (char *next = buffer; next < buffer + size;) {
            unsigned short length;
            memcpy(&length, next + offsetof(struct dirent64, d_reclen), sizeof length);
            visit(next + offsetof(struct dirent64, d_name), context);
            next += length;
        }
    }
    return size < 0 ? -1 : 0;
}
