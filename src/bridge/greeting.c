#include "bridge/greeting.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_TIMEOUT (2 * SECOND)

enum media_result peer_lost(struct media_context *context, const char *reason)
{
    media_fail(context, "%s", reason);
    return MEDIA_TIMEOUT;
}

static enum media_result wait_until(struct media_context *context, int fd, short events,
                                    int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - now_ns();
    enum media_result result = media_wait(context, fd, events, left_ns > 0 ? left_ns : 0);

    return result == MEDIA_TIMEOUT ? peer_lost(context, "the other end does not answer") : result;
}

/* Trying a local port for long enough, a socket is given that very port, and meets itself. */
static bool is_own_peer(int fd)
{
    union address own = {0}, peer = {0};

    getsockname(fd, &own.any, &(socklen_t){sizeof own});
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    return strcmp(address_text(&own).chars, address_text(&peer).chars) == 0;
}

enum media_result greeting_connect(struct media_context *context, const union address *address,
                                   int *fd)
{
    enum media_result result = MEDIA_OK;

    *fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return media_fail(context, "cannot make a socket: %s", strerror(errno));

    int error = connect(*fd, &address->any, sizeof *address) ? errno : 0;
    if (error == EINPROGRESS) {
        result = wait_until(context, *fd, POLLOUT, now_ns() + CONNECT_TIMEOUT);
        getsockopt(*fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (!result && (error || is_own_peer(*fd)))
        result = peer_lost(context, strerror(error ? error : ECONNREFUSED));
    if (result)
        close(*fd);
    return result;
}

static enum media_result move_bytes(struct media_context *context, int fd, short direction,
                                    uint8_t *bytes, size_t size)
{
    int64_t deadline_ns = now_ns() + GREETING_TIMEOUT;

    while (size) {
        enum media_result result = wait_until(context, fd, direction, deadline_ns);
        if (result)
            return result;

        ssize_t count =
            direction == POLLIN ? recv(fd, bytes, size, 0) : send(fd, bytes, size, MSG_NOSIGNAL);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (count <= 0)
            return peer_lost(context, count ? strerror(errno) : "the other end hung up");
        bytes += count;
        size -= (size_t)count;
    }
    return MEDIA_OK;
}

enum media_result greeting_send(struct media_context *context, int fd, struct greeting *greeting)
{
    struct buffer bytes = {0};

    greeting_encode(greeting, &bytes);
    enum media_result result = bytes.failed
                                   ? media_fail(context, "out of memory")
                                   : move_bytes(context, fd, POLLOUT, bytes.data, bytes.size);
    buffer_free(&bytes);
    return result;
}

enum media_result greeting_receive(struct media_context *context, int fd,
                                   uint8_t body[WIRE_MAX_SIZE], struct greeting *greeting)
{
    enum media_result result = move_bytes(context, fd, POLLIN, body, WIRE_HEADER_SIZE);
    uint32_t size;

    if (result)
        return result;

    const char *fault = greeting_decode_header((struct slice){body, WIRE_HEADER_SIZE}, &size);
    if (!fault)
        result = move_bytes(context, fd, POLLIN, body, size);
    if (!fault && !result)
        fault = greeting_decode((struct slice){body, size}, greeting);
    return fault ? media_fail(context, "%s", fault) : result;
}
