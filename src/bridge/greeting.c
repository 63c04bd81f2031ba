#include "bridge/greeting.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define CONNECT_TIMEOUT (2 * SECOND)

/* Trying a local port for long enough, a socket is given that very port, and meets itself. */
static bool is_own_peer(int fd)
{
    union address own = {0}, peer = {0};

    getsockname(fd, &own.any, &(socklen_t){sizeof own});
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    return strcmp(address_text(&own).chars, address_text(&peer).chars) == 0;
}

static enum media_result dial(struct media_context *context, const union address *address, int *fd)
{
    enum media_result result = MEDIA_OK;

    *fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return media_fail(context, "cannot make a socket: %s", strerror(errno));

    int error = connect(*fd, &address->any, sizeof *address) ? errno : 0;
    if (error == EINPROGRESS) {
        result = socket_wait(context, *fd, POLLOUT, now_ns() + CONNECT_TIMEOUT);
        getsockopt(*fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    if (!result && (error || is_own_peer(*fd)))
        result = peer_lost(context, strerror(error ? error : ECONNREFUSED));
    if (result)
        close(*fd);
    return result;
}

enum media_result greeting_connect(struct media_context *context, const union address *address,
                                   struct tls **tls)
{
    int64_t deadline_ns = now_ns() + GREETING_TIMEOUT;
    int fd;
    enum media_result result = dial(context, address, &fd);

    *tls = NULL;
    if (!result)
        result = tls_new(context, fd, false, tls);
    for (short events = POLLOUT; !result && events;) {
        result = socket_wait(context, fd, events, deadline_ns);
        if (!result)
            result = tls_shake(context, *tls, &events);
    }
    return result;
}

enum media_result greeting_send(struct media_context *context, struct tls *tls,
                                struct greeting *greeting)
{
    struct buffer bytes = {0};

    greeting_encode(greeting, &bytes);
    enum media_result result =
        bytes.failed ? media_fail(context, "out of memory")
                     : tls_send(context, tls, buffer_slice(&bytes), now_ns() + GREETING_TIMEOUT);
    buffer_free(&bytes);
    return result;
}

enum media_result greeting_receive(struct media_context *context, struct tls *tls,
                                   uint8_t body[WIRE_MAX_SIZE], struct greeting *greeting)
{
    int64_t deadline_ns = now_ns() + GREETING_TIMEOUT;
    enum media_result result = tls_receive(context, tls, body, WIRE_HEADER_SIZE, deadline_ns);
    uint32_t size;

    if (result)
        return result;

    const char *fault = greeting_decode_header((struct slice){body, WIRE_HEADER_SIZE}, &size);
    if (!fault)
        result = tls_receive(context, tls, body, size, deadline_ns);
    if (!fault && !result)
        fault = greeting_decode((struct slice){body, size}, greeting);
    return fault ? media_fail(context, "%s", fault) : result;
}
