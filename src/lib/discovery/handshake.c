#include "discovery/handshake.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork_safe.h"

union ancillary {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(GR_MESSAGE_FDS * sizeof(int))];
};

int gr_handshake_send(int socket, struct gr_message message, const int *fds, int fd_count)
{
    union ancillary ancillary = {.bytes = {0}};
    struct iovec body = {.iov_base = &message, .iov_len = sizeof message};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};

    message.magic = GR_MAGIC;
    message.version = GR_HANDSHAKE_VERSION;
    if (fd_count > 0) {
        packet.msg_control = ancillary.bytes;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        memcpy(CMSG_DATA(rights), fds, fd_count * sizeof *fds);
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? gr_negative(errno) : 0;
}

/* Gives false if any descriptor was lost on the way. */
static bool adopt_rights(struct msghdr *packet, int fds[GR_MESSAGE_FDS])
{
    struct cmsghdr *rights = CMSG_FIRSTHDR(packet);
    bool whole = !(packet->msg_flags & MSG_CTRUNC);

    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return whole;
    /* Padding gives the buffer room for one more than we take. */
    size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
        if (i < GR_MESSAGE_FDS)
            whole &= (fds[i] = gr_fd_adopt(fd)) >= 0;
        else
            close(fd);
    }
    return whole;
}

static int check(const struct gr_message *message, ssize_t size, const int fds[GR_MESSAGE_FDS],
                 bool has_all_fds)
{
    if (size < (ssize_t)offsetof(struct gr_message, kind) || message->magic != GR_MAGIC)
        return gr_fail(EPROTO, "a socket in the ring's directory does not speak gpuring");
    if (message->version != GR_HANDSHAKE_VERSION)
        return gr_fail(EPROTO,
                       "a member has handshake version %u and this library has version "
                       "%d: " GR_UPGRADE_TOGETHER,
                       message->version, GR_HANDSHAKE_VERSION);
    if (size != sizeof *message || message->kind < GR_ASK || message->kind > GR_GROWN ||
        message->generations > UINT32_MAX)
        return gr_fail(EPROTO, "a member sent a malformed handshake");
    if (message->kind != GR_WELCOME && message->kind != GR_GROWN)
        return 0; /* a link works without its pidfd */
    if (!has_all_fds)
        return gr_fail_errno(EMFILE, "cannot receive the ring's descriptors");
    if (fds[1 + __builtin_popcountll(message->generations)] < 0 ||
        (message->kind == GR_WELCOME && !message->generations))
        return gr_fail(EPROTO, "a member's handshake lacks the ring's descriptors");
    return 0;
}

void gr_handshake_close(int fds[GR_MESSAGE_FDS])
{
    for (int i = 0; i < GR_MESSAGE_FDS; i++)
        gr_fd_close(&fds[i]);
}

int gr_handshake_receive(int socket, int flags, struct gr_message *message, int fds[GR_MESSAGE_FDS])
{
    union ancillary ancillary;
    struct iovec body = {.iov_base = message, .iov_len = sizeof *message};
    struct msghdr packet = {.msg_iov = &body,
                            .msg_iovlen = 1,
                            .msg_control = ancillary.bytes,
                            .msg_controllen = sizeof ancillary.bytes};

    flags |= MSG_CMSG_CLOEXEC | MSG_DONTWAIT | MSG_TRUNC;
    *message = (struct gr_message){0};
    for (int i = 0; i < GR_MESSAGE_FDS; i++)
        fds[i] = -1;
    gr_fd_begin();
    ssize_t size = recvmsg(socket, &packet, flags);
    /* A peer that closes with our message unread reports that once, ahead of its own last word. */
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(socket, &packet, flags);
    int error = size < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
    bool has_all_fds = size >= 0 && adopt_rights(&packet, fds);
    gr_fd_end(-1);

    if (size > 0)
        error = check(message, size, fds, has_all_fds);
    if (error)
        gr_handshake_close(fds);
    return error;
}
