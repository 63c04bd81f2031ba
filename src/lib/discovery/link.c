#include "discovery/link.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/fork_safe.h"
#include "discovery/service_thread.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* on x86-64 and aarch64 */
#endif

void gr_link_set_socket(struct gr_link *link, int socket)
{
    if (socket >= 0 && gr_loop_add(&gr_service_thread, socket, EPOLLIN, &link->on_message))
        gr_fd_close(&socket);
    link->socket = socket;
}

void gr_link_hang_up(struct gr_link *link)
{
    gr_loop_remove(&gr_service_thread, link->socket);
    gr_fd_close(&link->socket);
}

void gr_link_identify(struct gr_link *link, uint64_t token, int *pidfd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    gr_exit_watch_start(&link->exit, pidfd);
    gr_link_fetch_pidfd(link);
    if (getsockopt(link->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
        gr_exit_watch_identify(&link->exit, peer.uid, token);
}

void gr_link_fetch_pidfd(struct gr_link *link)
{
    int pidfd = -1;
    socklen_t size = sizeof pidfd;

    if (link->exit.process)
        return;
    gr_fd_begin();
    getsockopt(link->socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size);
    pidfd = gr_fd_end(pidfd);
    gr_exit_watch_start(&link->exit, &pidfd);
    gr_fd_close(&pidfd);
}

void gr_link_forget(struct gr_link *link)
{
    gr_link_hang_up(link);
    gr_exit_watch_stop(&link->exit);
    link->id = 0;
}
