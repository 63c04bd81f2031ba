#include "discovery/waiters.h"

#include <fcntl.h>
#include <libgen.h>

#include "base/fork_safe.h"
#include "base/name.h"

static int open_root(const struct gr_ring_dir *dir)
{
    struct gr_ring_dir root = *dir;

    gr_fd_begin();
    return gr_fd_end(open(dirname(root.path), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static struct flock lock_of(const struct gr_ring_dir *dir, uint64_t ring_id, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)((gr_name_hash(dir->name) ^ ring_id) >> 2), .l_len = 1};
}

void gr_waiters_mark(int *fd, const struct gr_ring_dir *dir, uint64_t ring_id, bool waits)
{
    struct flock lock = lock_of(dir, ring_id, waits ? F_RDLCK : F_UNLCK);

    if (*fd < 0 && waits)
        *fd = open_root(dir);
    if (*fd >= 0)
        fcntl(*fd, F_OFD_SETLK, &lock);
}

bool gr_waiters_exist(const struct gr_ring_dir *dir, uint64_t ring_id)
{
    struct flock lock = lock_of(dir, ring_id, F_WRLCK);
    int fd = open_root(dir);
    bool exist = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    gr_fd_close(&fd);
    return exist;
}
