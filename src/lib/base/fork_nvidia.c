/* Keeps a forked child from keeping its parent's GPU work alive.
 *
 * The driver stops a dead process's kernels when its descriptors close. While a child has copies,
 * the kernels run on after the parent's pidfd has reported it dead, into slots that the survivors
 * reuse. Only /dev/nvidia-uvm is taken: it serves CUDA, which does not work in a forked child,
 * while the others may be memory that the program has exported. See doc/design.md for the limits.
 */
#include "base/fork_nvidia.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"

struct sweep {
    dev_t device;
    int stand_in;
};

static void replace_if_drivers(const char *name, void *context)
{
    const struct sweep *sweep = context;
    struct stat status;
    char *end;
    int fd = (int)strtol(name, &end, 10);

    /* Not closed: the driver remembers the number, which must not come to mean another file. */
    if (end != name && fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) &&
        status.st_rdev == sweep->device)
        dup3(sweep->stand_in, fd, O_CLOEXEC);
}

void gr_fork_nvidia_drop(void)
{
    struct stat status;

    if (stat("/dev/nvidia-uvm", &status) < 0 || !S_ISCHR(status.st_mode))
        return;
    int descriptors = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptors < 0)
        return;
    struct sweep sweep = {status.st_rdev, open("/dev/null", O_RDONLY | O_CLOEXEC)};
    if (sweep.stand_in >= 0) {
        gr_directory_walk(descriptors, replace_if_drivers, &sweep);
        close(sweep.stand_in);
    }
    close(descriptors);
}
