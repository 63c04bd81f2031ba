#include "discovery/link.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/fork_safe.h"
#include "discovery/service_thread.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* on x86-64 and aarch64 */
#endif

static int watch(int fd, struct gr_handler *handler)
{
    if (fd >= 0 && gr_loop_add(&gr_service_thread, fd, EPOLLIN, handler))
        gr_fd_close(&fd);
    return fd;
}

static void unwatch(int *fd)
{
    gr_loop_remove(&gr_service_thread, *fd);
    gr_fd_close(fd);
}

void gr_link_set_socket(struct gr_link *link, int socket)
{
    link->socket = watch(socket, &link->on_message);
}

void gr_link_hang_up(struct gr_link *link)
{
    unwatch(&link->socket);
}

void gr_link_offer_pidfd(struct gr_link *link, int *pidfd)
{
    if (link->pidfd >= 0)
        return;
    gr_loop_remove(&gr_service_thread, *pidfd); /* it may come from another link */
    link->pidfd = watch(*pidfd, &link->on_exit);
    *pidfd = -1;
}

void gr_link_fetch_pidfd(struct gr_link *link)
{
    int pidfd = -1;
    socklen_t size = sizeof pidfd;

    if (link->pidfd >= 0)
        return;
    gr_fd_begin();
    getsockopt(link->socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size);
    link->pidfd = watch(gr_fd_end(pidfd), &link->on_exit);
}

void gr_link_forget(struct gr_link *link)
{
    unwatch(&link->socket);
    unwatch(&link->pidfd);
    link->id = 0;
}
