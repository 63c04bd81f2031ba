#include "base/eventfd.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/error.h"
#include "base/fork_safe.h"

int gr_eventfd_open(int *fd)
{
    gr_fd_begin();
    *fd = gr_fd_end(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return *fd < 0 ? gr_fail_errno(errno, "cannot open an eventfd") : 0;
}
