/* Preloaded, it stands in for a disk on which a sync lasts until there is a file named "synced",
 * and fails if there is one named "broken". */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int fdatasync(int fd)
{
    (void)fd;
    fputs("syncing\n", stderr);
    while (access("synced", F_OK) != 0) {
        if (access("broken", F_OK) == 0) {
            errno = EIO;
            return -1;
        }
        usleep(10000);
    }
    return 0;
}
